"""What every front end is given, and how it starts and stops."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from regate.decisions.decider import Decider
from regate.decisions.limits import Limits
from regate.fronts.addresses import Address

Result = TypeVar("Result")

# Once the server stops, this long is left to pick up what streams have already sent.
_LINGER_SECONDS = 0.25


class ShuttingDownError(Exception):
    """The server is stopping, and waits for nothing new."""


class Shutdown:
    """Stopping has two steps: first `begun` turns health checks red, then idle streams end."""

    def __init__(self) -> None:
        self.begun = asyncio.Event()
        self._cutoff: float | None = None
        self._waits: set[asyncio.Timeout] = set()

    async def idle(self, waiting: Awaitable[Result]) -> Result:
        """Wait for something that may never come. Raises `ShuttingDownError` at the end."""
        try:
            async with asyncio.timeout_at(self._cutoff) as wait:
                self._waits.add(wait)
                try:
                    return await waiting
                finally:
                    self._waits.remove(wait)
        except TimeoutError:
            raise ShuttingDownError from None

    def end_idle_waits(self) -> None:
        self._cutoff = asyncio.get_running_loop().time() + _LINGER_SECONDS
        for wait in self._waits:
            wait.reschedule(self._cutoff)


@dataclass(frozen=True, slots=True, kw_only=True)
class Backend:
    decider: Decider
    limits: Limits
    shutdown: Shutdown


class Listener(Protocol):
    """A port. All listeners share one event loop."""

    protocol: str

    async def start(self) -> Address:
        """Start serving, and tell the address really bound. Raises `ListenError`."""

    async def stop(self, grace_seconds: float) -> None:
        """Take no new calls, and give those in flight this long to finish."""
