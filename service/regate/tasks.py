"""Background work that outlives any one fault, and the pauses between its attempts."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from threading import Event, Thread
from time import monotonic

from regate.logs import Logger

_FIRST_PAUSE_SECONDS = 0.1

log = Logger()


class Backoff:
    """Pauses that double. They are random, so that a fleet does not go on retrying together."""

    def __init__(self, longest_seconds: float = 10.0) -> None:
        self._longest = longest_seconds
        self.reset()

    def reset(self) -> None:
        self._ceiling = min(_FIRST_PAUSE_SECONDS, self._longest)

    def next_pause(self, *, lasted: float = 0) -> float:
        """An attempt that `lasted` longer than any pause went well, so the pauses start over."""
        if lasted > self._longest:
            self.reset()
        ceiling, self._ceiling = self._ceiling, min(2 * self._ceiling, self._longest)
        return random.uniform(ceiling / 2, ceiling)


def start_thread(name: str, work: Callable[[], object], stopped: Event) -> Thread:
    """Runs `work` until it returns. If it raises before `stopped` is set, it starts again."""

    def run() -> None:
        backoff = Backoff()
        while True:
            started = monotonic()
            try:
                work()
                return
            except Exception as error:
                if stopped.wait(_pause_after(error, name, backoff, started)):
                    return

    thread = Thread(target=run, name=f"regate-{name}", daemon=True)
    thread.start()
    return thread


async def keep_running(name: str, work: Callable[[], Awaitable[object]]) -> None:
    """The same on an event loop."""
    backoff = Backoff()
    while True:
        started = monotonic()
        try:
            await work()
            return
        except Exception as error:
            await asyncio.sleep(_pause_after(error, name, backoff, started))


@asynccontextmanager
async def background(name: str, work: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
    """`keep_running`, for as long as this is entered."""
    task = asyncio.create_task(keep_running(name, work))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


def _pause_after(error: Exception, name: str, backoff: Backoff, started: float) -> float:
    # Not the error's text, which might quote a request.
    log.error("a background task failed, and starts again", task=name, error=type(error).__name__)
    return backoff.next_pause(lasted=monotonic() - started)
