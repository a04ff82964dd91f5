"""A call whose requests come as a stream. Each is answered in turn.

Requests that have already arrived are decided together, and their answers go out in one write.
"""

from collections import deque
from time import monotonic

from google.protobuf.message import Message

from regate.fronts.grpc.calls import Call, Handler
from regate.fronts.grpc.core import MORE_FOLLOWS, Event, Operation, SendMessage
from regate.fronts.grpc.poller import Poller
from regate.fronts.lifecycle import Shutdown, ShuttingDownError

# After this much, reading pauses until all is written. So a client that takes no answers is given
# no more, and one that never stops asking still gets them soon.
_BURST_BYTES, _BURST_SECONDS = 4096, 0.005
_FRAMING_BYTES = 5


class Exchange(Call):
    __slots__ = ("_burst_bytes", "_burst_ends", "_ending", "_is_paused", "_shutdown", "_unsent")

    def __init__(self, opening: Event, poller: Poller, shutdown: Shutdown) -> None:
        super().__init__(opening, poller)
        self._shutdown = shutdown
        self._unsent: deque[bytes] = deque()
        self._burst_bytes = 0  # 0 once all is written
        self._burst_ends = 0.0
        self._is_paused = False
        self._ending: list[Operation] | None = None  # the status, which follows the last answer

    def serve(self, handler: Handler) -> None:
        self._shutdown.at_end.add(self._end_if_idle)
        self._watch()
        super().serve(handler)

    def _read(self) -> None:
        if self._shutdown.has_ended:
            self.fail(ShuttingDownError())
        else:
            super()._read()

    def _on_request(self, event: Event) -> None:
        if not self._ending:
            super()._on_request(event)

    def _on_end_of_requests(self) -> None:
        super()._answer(None)

    def _answer(self, answer: Message | None) -> None:
        assert answer is not None
        self._unsent.append(wire := answer.SerializeToString())
        if not self._burst_bytes:
            self._burst_ends = monotonic() + _BURST_SECONDS
            self._poller.loop.call_soon(self._write)
        self._burst_bytes += _FRAMING_BYTES + len(wire)
        self._is_paused = self._burst_bytes > _BURST_BYTES or monotonic() > self._burst_ends
        if not self._is_paused:
            self._read()

    def _write(self) -> None:
        wire = self._unsent.popleft()
        # The first write has the headers, and would never end if gRPC held those back.
        flags = MORE_FOLLOWS if self._unsent and self._has_headers else 0
        self._send([SendMessage(wire, flags)], self._on_written)

    def _on_written(self, _event: Event) -> None:
        if len(self._unsent) > 1:
            self._write()
        elif self._unsent:
            self._poller.loop.call_soon(self._write)  # more may yet join it
        else:
            self._burst_bytes = 0
            if self._ending:
                super()._end(self._ending)
            elif self._is_paused:
                self._is_paused = False
                self._read()

    def _end(self, operations: list[Operation]) -> None:
        if not self._ending:
            self._ending = operations
            if not self._burst_bytes:
                super()._end(operations)

    def _end_if_idle(self) -> None:
        if not self._task:
            self.fail(ShuttingDownError())

    def _on_close(self, event: Event) -> None:
        self._shutdown.at_end.discard(self._end_if_idle)
        super()._on_close(event)
