"""Credentials in files, which are renewed while the server runs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from time import monotonic
from typing import Generic, TypeVar

import structlog

from regate.fronts.errors import StartError

Loaded = TypeVar("Loaded")

_RECHECK_SECONDS = 0.5

log = structlog.get_logger()


class Renewable(Generic[Loaded]):
    """What `load` makes of the files' contents, as of the last time that they were all usable.

    `load` raises `ValueError` or `OSError`. If it does so the first time, that is a `StartError`.
    """

    def __init__(
        self, what: str, paths: Sequence[str], load: Callable[[Sequence[bytes]], Loaded]
    ) -> None:
        self._what, self._paths, self._load = what, paths, load
        self._checked_at = monotonic()
        self._complaint = ""
        try:
            self._contents = self._read()
            self._loaded = load(self._contents)
        except (OSError, ValueError) as error:
            raise StartError(f"cannot use the {what}: {self._describe(error)}") from None

    def current(self) -> Loaded:
        if (now := monotonic()) - self._checked_at > _RECHECK_SECONDS:
            self._checked_at = now
            self._renew()
        return self._loaded

    def _renew(self) -> None:
        try:
            if (contents := self._read()) != self._contents:
                loaded = self._load(contents)
                if self._read() == contents:  # `load` may have opened the files itself
                    self._contents, self._loaded = contents, loaded
                    log.info(f"{self._what} renewed")
            self._complaint = ""
        except (OSError, ValueError) as error:
            if (complaint := self._describe(error)) != self._complaint:
                self._complaint = complaint
                log.warning(f"{self._what} not renewed; the old one stays", error=complaint)

    def _read(self) -> list[bytes]:
        return [Path(path).read_bytes() for path in self._paths]

    def _describe(self, error: OSError | ValueError) -> str:
        if isinstance(error, OSError):
            return f"{error.filename or ', '.join(self._paths)}: {error.strerror}"
        return str(error)
