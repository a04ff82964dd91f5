"""What every front end is given, and how it starts and stops."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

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
        self.has_ended = False
        self.at_end: set[Callable[[], None]] = set()  # for idle streams that hold no task
        self._idle: set[asyncio.Task[Any]] = set()

    async def idle(self, waiting: Coroutine[Any, Any, Result]) -> Result:
        """Wait for something that may never come. Raises `ShuttingDownError` at the end."""
        if self.has_ended:
            waiting.close()
            raise ShuttingDownError
        task = asyncio.current_task()
        assert task
        self._idle.add(task)
        try:
            return await waiting
        except asyncio.CancelledError:
            if self.has_ended and task.uncancel() == 0:
                raise ShuttingDownError from None
            raise
        finally:
            self._idle.remove(task)

    def end_idle_waits(self) -> None:
        asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._end)

    def _end(self) -> None:
        self.has_ended = True
        for task in self._idle:
            task.cancel()
        for end in list(self.at_end):
            end()


@dataclass(frozen=True, slots=True, kw_only=True)
class Backend:
    decider: Decider
    limits: Limits
    shutdown: Shutdown
    is_logged: bool = False  # whether there is a decision log, whose IDs clients are then told


class Listener(Protocol):
    """A port. All listeners share one event loop."""

    name: str  # in the log

    async def start(self) -> Address:
        """Start serving, and tell the address really bound. Raises `ListenError`."""

    async def stop(self, grace_seconds: float) -> None:
        """Take no new calls, and give those in flight this long to finish."""
