"""The limits of the decision that this thread is working for, if any.

Work whose length a client can choose calls the functions here. That lets a decision end at its
deadline, and leave the event loop before it would stall it. Outside a decision they do nothing.
They may also pause the thread to let another decision run, so call them with no lock held.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice
from typing import Any, Protocol, TypeVar

from regate.compat.errors import TooLargeError

Item = TypeVar("Item")

MAX_STRING_LENGTH = 100_000_000
# One pass over this many characters, or items, takes some milliseconds at most.
LONG_TEXT = 65_536
MANY_ITEMS = 8192
FEW_ITEMS = 32  # not worth a look at the clock

_ITEMS_BETWEEN_CHECKS = 256


class OverBudgetError(Exception):
    """A decision outran its inline budget, or would block. Run it again where it may wait."""


class _Options(Protocol):
    @property
    def inline_budget(self) -> float | None: ...  # None unless it runs on the event loop


class Limits(Protocol):
    """What a decision's `Context` offers. Each method raises to stop the work."""

    @property
    def options(self) -> _Options: ...

    def check_time(self) -> None: ...

    def reserve(self, items: int) -> None: ...


class _Current(threading.local):
    def __init__(self) -> None:
        self.limits: list[Limits | None] = [None]  # the innermost last


current = _Current()


def run_within(limits: Limits | None, work: Callable[..., Item], *arguments: Any) -> Item:
    (stack := current.limits).append(limits)
    try:
        return work(*arguments)
    finally:
        stack.pop()


def check_time() -> None:
    if limits := current.limits[-1]:
        limits.check_time()


def reserve(items: int) -> None:
    """Call before building a collection that can be far larger than the operands."""
    if limits := current.limits[-1]:
        limits.reserve(items)


def before_long_work() -> None:
    """Call before a step that cannot look at the clock, so that it runs off the event loop."""
    if limits := current.limits[-1]:
        if limits.options.inline_budget is not None:
            raise OverBudgetError
        limits.check_time()


def before_reading(text: str | bytes) -> None:
    if len(text) > LONG_TEXT:
        before_long_work()


def check_length(characters: int) -> None:
    """Call with the length of a string that is being built."""
    if characters > LONG_TEXT:
        if characters > MAX_STRING_LENGTH:
            raise TooLargeError(f"a string passed the limit of {MAX_STRING_LENGTH:,} characters")
        before_long_work()


def paced(items: Collection[Item]) -> Iterable[Item]:
    """The same items, with a look at the clock every so often."""
    return items if len(items) <= FEW_ITEMS else chain.from_iterable(_batches(items))


def _batches(items: Collection[Item]) -> Iterator[Iterable[Item]]:
    rest = iter(items)
    for _ in range(0, len(items), _ITEMS_BETWEEN_CHECKS):
        check_time()
        yield islice(rest, _ITEMS_BETWEEN_CHECKS)


def in_pieces(text: Any, size: int = LONG_TEXT) -> Iterator[Any]:
    """Slices of a text or a list, so that no one call of C code holds the GIL for long."""
    for start in range(0, len(text), size):
        if len(text) > size:
            before_long_work()
        yield text[start : start + size]
