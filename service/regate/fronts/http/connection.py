"""One HTTP/1 connection: requests are answered one at a time, in order."""

import asyncio
import socket
from dataclasses import dataclass, field
from math import inf
from time import monotonic
from typing import cast

import structlog

from regate.fronts.addresses import TcpAddress
from regate.fronts.http.messages import HttpError, Request, Response, error_response
from regate.fronts.http.monitor import RequestMonitor
from regate.fronts.http.reader import RequestReader
from regate.fronts.http.router import Router
from regate.rego.errors import INTERNAL_ERROR

# Longer than Go's and nginx's, so that the client closes first, and loses no request to a race.
IDLE_SECONDS = 120
# Closing with input unread resets the connection, and the client may then miss the last answer.
_LINGER_SECONDS = 2
# TLS waits for the client to close too, which an idle one never does.
_GOODBYE_SECONDS = 0.5
_ANSWER_START = b"HTTP/1.1 "

log = structlog.get_logger()


@dataclass(slots=True, kw_only=True)
class Port:
    """What the connections of one listener share."""

    router: Router
    monitor: RequestMonitor = field(default_factory=RequestMonitor)
    max_body: int
    client_seconds: float  # to send a request, or to take an answer
    date_header: bytes = b""
    draining: bool = False
    connections: "set[Connection]" = field(default_factory=set)
    tasks: set[asyncio.Task[Response]] = field(default_factory=set)


class Connection(asyncio.Protocol):
    def __init__(self, port: Port) -> None:
        self._port = port
        self._loop = asyncio.get_running_loop()
        self._deadline = monotonic() + port.client_seconds
        self._timing_request = False
        self._waiting: asyncio.Task[Response] | None = None  # for a handler
        self._congested = False  # the client is not taking its answers
        self._paused = False
        self._input_ended = False
        self._is_probed = False  # the start of the next answer has been written
        self._finished = False  # the last answer has been written

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        peer = transport.get_extra_info("peername")
        client = str(TcpAddress(*peer[:2])) if isinstance(peer, tuple) else ""
        is_trusted = transport.get_extra_info("peercert")
        certificate = (
            transport.get_extra_info("ssl_object").getpeercert(True) if is_trusted else None
        )
        self._reader = RequestReader(self._port.max_body, client, certificate)
        self._port.connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._finished = True
        self._port.connections.discard(self)
        self._reader.close()
        if self._waiting:
            # After its first step, or a coroutine that it has been given would go unawaited.
            self._loop.call_soon(self._waiting.cancel)

    def data_received(self, data: bytes) -> None:
        if not self._finished:
            self._reader.feed(data)
            self._advance()

    def eof_received(self) -> bool:
        """A client may close its own half and wait for the answer, though not under TLS."""
        self._input_ended = True
        stays_open = bool(self._waiting or self._congested) and self._transport.can_write_eof()
        if stays_open:
            self._advance()
        return stays_open

    def pause_writing(self) -> None:
        self._congested = True

    def resume_writing(self) -> None:
        self._congested = False
        self._loop.call_soon(self._advance)

    def close_if_idle(self) -> None:
        reader = self._reader
        if self._waiting or reader.midway or reader.requests or self._transport.is_closing():
            return
        if not self._transport.get_write_buffer_size():
            self._deadline = monotonic() + _GOODBYE_SECONDS
        self._transport.close()

    def close_if_late(self, now: float) -> None:
        if self._is_probed and self._has_socket_error():
            self.abort()
        if now < self._deadline:
            return
        if self._timing_request and not self._finished:
            self._send_last(error_response(408, "timeout", "the request did not arrive in time"))
        elif self._transport.is_closing() or self._transport.get_write_buffer_size():
            self.abort()
        else:
            self._transport.close()

    def abort(self) -> None:
        self._transport.abort()

    def _advance(self) -> None:
        """Answer what can be answered now, and then decide what to wait for."""
        reader = self._reader
        while reader.requests and not (self._waiting or self._congested or self._finished):
            self._timing_request = False
            self._start(*reader.requests.popleft())
        if self._finished:
            return
        if self._waiting or self._congested:
            self._deadline = inf if self._waiting else monotonic() + self._port.client_seconds
            self._set_paused(bool(reader.requests or reader.refusal or reader.awaits_body))
            if self._input_ended and self._waiting and not self._is_probed:
                # Only a write tells a client that has gone from one that has closed its own half.
                self._write(_ANSWER_START)
                self._is_probed = True
        elif refusal := reader.refusal or (reader.awaits_body and self._admit_body()):
            self._send_last(refusal)
        elif self._input_ended:
            self._transport.close()
        else:
            if self._paused:
                self._set_paused(False)
            if not reader.midway:
                self._deadline = monotonic() + IDLE_SECONDS
            elif not self._timing_request:
                self._timing_request = True
                self._deadline = monotonic() + self._port.client_seconds

    def _start(self, request: Request, keep_alive: bool) -> None:
        self._started = self._port.monitor.begin(request)
        try:
            answer = self._port.router.answer(request)
        except Exception as error:
            answer = _failure(request, error)
        if isinstance(answer, Response):
            self._send(request, answer, keep_alive)
        else:
            self._waiting = task = self._loop.create_task(answer)
            self._port.tasks.add(task)
            task.add_done_callback(lambda _: self._resume(task, request, keep_alive))

    def _resume(self, task: asyncio.Task[Response], request: Request, keep_alive: bool) -> None:
        self._port.tasks.discard(task)
        self._waiting = None
        if task.cancelled():
            self._port.monitor.cancel(request)
            self.abort()
            return
        error = task.exception()
        response = _failure(request, error) if error else task.result()
        if error:
            error.__traceback__ = None  # a cycle, which would hold the request's body
        if not self._finished:
            self._send(request, response, keep_alive)
            self._advance()

    def _send(self, request: Request, response: Response, keep_alive: bool) -> None:
        headers = self._port.date_header
        if self._port.draining and not self._reader.requests:
            keep_alive = False
        if not keep_alive:
            headers += b"Connection: close\r\n"
        elif request.version == "1.0":
            headers += b"Connection: keep-alive\r\n"
        with_body = request.method != "HEAD"
        try:
            wire = response.encode(headers, with_body=with_body)
        except ValueError as error:
            wire = _failure(request, error).encode(headers, with_body=with_body)
        self._write(wire)
        self._port.monitor.end(request, response, self._started)
        if not keep_alive:
            self._finished = True
            self._deadline = monotonic() + self._port.client_seconds
            self._transport.close()

    def _send_last(self, refusal: Response) -> None:
        self._write(refusal.encode(self._port.date_header + b"Connection: close\r\n"))
        self._finished = True
        self._reader.close()
        self._deadline = monotonic() + _LINGER_SECONDS
        self._set_paused(False)
        if self._transport.can_write_eof() and not self._transport.is_closing():
            self._transport.write_eof()

    def _admit_body(self) -> Response | None:
        """Gives the refusal, if the client may not make the server hold a body."""
        head, guard = self._reader.take_head(), self._port.router.guard
        if guard and (refusal := guard(head)):
            return refusal
        if head.version == "1.1" and (head.header("expect") or "").lower() == "100-continue":
            self._write(b"HTTP/1.1 100 Continue\r\n\r\n")
        return None

    def _write(self, wire: bytes) -> None:
        if self._is_probed:
            wire, self._is_probed = wire.removeprefix(_ANSWER_START), False
        if not self._transport.is_closing():
            self._transport.write(wire)

    def _has_socket_error(self) -> bool:
        end = self._transport.get_extra_info("socket")
        return not self._transport.is_closing() and end.getsockopt(
            socket.SOL_SOCKET, socket.SO_ERROR
        )

    def _set_paused(self, paused: bool) -> None:
        if paused != self._paused and not self._transport.is_closing():
            self._paused = paused
            (self._transport.pause_reading if paused else self._transport.resume_reading)()


def _failure(request: Request, error: BaseException) -> Response:
    if isinstance(error, HttpError):
        return error.response
    log.error("a request failed unexpectedly", path=request.path, exc_info=error)
    return error_response(500, INTERNAL_ERROR, "the request failed; see the server's log")
