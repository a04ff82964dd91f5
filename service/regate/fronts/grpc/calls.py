"""The life of one call: its requests, its handler's answers, and its status.

An answer that is ready at once goes out with no task and no future.
"""

import asyncio
from collections.abc import Callable, Coroutine
from time import time
from typing import Any, TypeAlias

import structlog
from google.protobuf.message import Message
from grpc import StatusCode

from regate.fronts.grpc.core import (
    CoreCall,
    Event,
    Operation,
    ReceiveClose,
    ReceiveMessage,
    SendHeaders,
    SendMessage,
    SendStatus,
)
from regate.fronts.grpc.errors import CallError, invalid_request
from regate.fronts.grpc.poller import Poller
from regate.fronts.lifecycle import ShuttingDownError
from regate.rego.errors import INTERNAL_ERROR

# A handler that streams its answers with `Call.write` ends with None.
Answer: TypeAlias = Message | Coroutine[Any, Any, Message | None]
Handler: TypeAlias = Callable[[bytes, "Call"], Answer]

_OK = StatusCode.OK.value[0]
# gRPC gives a call with no deadline one that is centuries away.
_NO_DEADLINE_SECONDS = 1e9

log = structlog.get_logger()


class Call:
    """A call with one request."""

    __slots__ = ("_core", "_details", "_handler", "_has_headers", "_is_watched", "_poller", "_task")

    def __init__(self, opening: Event, poller: Poller) -> None:
        self._core: CoreCall | None = opening.call  # until the call ends
        self._details = opening.call_details
        self._poller = poller  # a call can outlive its listener
        self._has_headers = self._is_watched = False
        self._task: asyncio.Task[Message | None] | None = None

    def serve(self, handler: Handler) -> None:
        self._handler = handler
        self._read()

    def time_remaining(self) -> float | None:
        seconds: float = self._details.deadline - time()
        return max(seconds, 0) if seconds < _NO_DEADLINE_SECONDS else None

    async def write(self, message: Message) -> None:
        """If the client has gone, the handler is cancelled here."""
        sent = asyncio.Event()
        self._send([SendMessage(message.SerializeToString(), 0)], lambda _: sent.set())
        await sent.wait()

    def fail(self, error: BaseException) -> None:
        if isinstance(error, ShuttingDownError):
            error = CallError(StatusCode.UNAVAILABLE, "", "the server is shutting down")
        elif not isinstance(error, CallError):
            log.error("a gRPC call failed unexpectedly", exc_info=error)
            error = CallError(StatusCode.INTERNAL, INTERNAL_ERROR, "see the server's log")
        self._end([SendStatus(error.trailers(), error.status.value[0], error.message, 0)])

    def _read(self) -> None:
        self._start([ReceiveMessage(0)], self._on_request)

    def _on_request(self, event: Event) -> None:
        if not event.success:  # gRPC has ended the call, as for a message that is too large
            self._core = None
        elif (wire := event.batch_operations[0].message()) is None:
            self._on_end_of_requests()
        elif self._core:
            try:
                answer = self._handler(wire, self)
                if isinstance(answer, Message):
                    self._answer(answer)
                else:
                    self._wait_for(answer)
            except Exception as error:
                self.fail(error)

    def _on_end_of_requests(self) -> None:
        self.fail(invalid_request("the call has no request message"))

    def _answer(self, answer: Message | None) -> None:
        operations = [SendStatus(None, _OK, b"", 0)]
        if answer is not None:
            operations.append(SendMessage(answer.SerializeToString(), 0))
        self._end(operations)

    def _wait_for(self, answer: Coroutine[Any, Any, Message | None]) -> None:
        self._watch()
        self._task = self._poller.loop.create_task(answer)
        self._task.add_done_callback(self._on_answer)

    def _on_answer(self, task: asyncio.Task[Message | None]) -> None:
        self._task = None
        try:
            self._answer(task.result())
        except asyncio.CancelledError:
            self.fail(CallError(StatusCode.CANCELLED, "", "the call was cancelled"))
        except Exception as error:
            self.fail(error)
            error.__traceback__ = None  # a cycle, which would hold a request of up to 16 MiB

    def _watch(self) -> None:
        if not self._is_watched:
            self._is_watched = True
            self._start([ReceiveClose(0)], self._on_close)

    def _on_close(self, _event: Event) -> None:
        """The status has been sent, the client has left, or its deadline has passed."""
        self._core = None
        if self._task:
            # After its first step, or a coroutine that it has been given would go unawaited.
            self._poller.loop.call_soon(self._task.cancel)

    def _end(self, operations: list[Operation]) -> None:
        # A write wakes gRPC's threads, which cool the CPU's caches. Other calls are decided first.
        self._poller.loop.call_soon(self._send_last, operations)

    def _send_last(self, operations: list[Operation]) -> None:
        if not self._is_watched:
            operations.append(ReceiveClose(0))
        self._send(operations, _ignore)
        self._core = None

    def _send(self, operations: list[Operation], then: Callable[[Event], None]) -> None:
        if not self._has_headers:
            self._has_headers = True
            operations.append(SendHeaders(None, 0))
        self._start(operations, then)

    def _start(self, operations: list[Operation], then: Callable[[Event], None]) -> None:
        if self._core and (fault := self._core.start_server_batch(operations, then)):
            # No event will come, so the client must not be left waiting for one.
            log.error("gRPC refused an operation", fault=fault)
            self._core.cancel()


def _ignore(_event: Event) -> None:
    pass
