"""Limits on the work that one call may do."""

from typing import Protocol

from regate.compat.errors import TooLargeError

MAX_STRING_LENGTH = 100_000_000


class Limits(Protocol):
    """The limits of the caller. Each method raises to stop the work."""

    def check_time(self) -> None: ...

    def reserve(self, items: int) -> None: ...


def check_length(characters: int) -> None:
    if characters > MAX_STRING_LENGTH:
        raise TooLargeError(f"a string passed the limit of {MAX_STRING_LENGTH:,} characters")
