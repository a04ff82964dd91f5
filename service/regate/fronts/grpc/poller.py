"""Runs the events of a gRPC completion queue on the event loop.

A queue has no descriptor for the loop to watch. So a thread waits for the first event, and then
rests while the loop takes all the others itself. A busy server switches threads seldom.
"""

import asyncio
from contextlib import suppress
from threading import Lock, Thread
from time import monotonic

from regate.fronts.grpc.core import CompletionQueue, Event

# The loop's other work gets in this often.
_TURN_SECONDS = 0.001
_NO_WAIT = 0


class Poller:
    """The tag of each event is the function to call with it.

    It keeps the queue alive. gRPC aborts the process if work starts on a queue that has been freed.
    """

    def __init__(self, queue: CompletionQueue) -> None:
        self._poll = queue.poll
        self.loop = asyncio.get_running_loop()
        self._drained = Lock()
        self._drained.acquire()
        self._is_running = True
        Thread(target=self._wait_for_events, name="regate-grpc", daemon=True).start()

    def stop(self) -> None:
        self._is_running = False

    def _wait_for_events(self) -> None:
        with suppress(RuntimeError):  # the loop has closed
            while self._is_running:
                self.loop.call_soon_threadsafe(self._drain, self._poll())
                self._drained.acquire()

    def _drain(self, first: Event | None = None) -> None:
        poll, turn_ends = self._poll, monotonic() + _TURN_SECONDS
        if (event := first or poll(_NO_WAIT)).tag is None:
            self._drained.release()
            return
        try:
            event.tag(event)
            while monotonic() < turn_ends and (event := poll(_NO_WAIT)).tag is not None:
                event.tag(event)
        finally:  # the loop logs a fault in one event, and the others must still run
            self.loop.call_soon(self._drain)
