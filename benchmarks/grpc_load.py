"""gRPC load, as HTTP/2 frames written by hand: grpcio's client is no faster than its server.

Headers go out as HPACK literals, and those that come back are not read. A call that fails
answers with no message, which ends the measurement.
"""

import selectors
import socket
import struct
from collections import deque
from contextlib import ExitStack
from itertools import cycle
from time import perf_counter

import click

from benchmarks.load import Round
from benchmarks.servers import client_core

_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _GOAWAY, _WINDOW = 0, 1, 3, 4, 6, 7, 8
_END_STREAM = _ACK = 1
_END_HEADERS = 4
_FRAME_HEAD, _MESSAGE_HEAD = struct.Struct(">IBI"), struct.Struct(">BI")
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_INITIAL_WINDOW_SETTING = 4
# No round receives this much. What is sent ignores the server's window, which is megabytes.
_WINDOW_BYTES = 1 << 30
_MAX_FRAME = 1 << 14


def drive(server, method, messages, *, connections, seconds, pipelined=None):
    """Gives a `Round`, and each answer with the index of the message that asked for it.

    Each connection makes one call at a time or, with `pipelined`, opens one stream and keeps that
    many messages in flight on it.
    """
    framed = [_MESSAGE_HEAD.pack(0, len(message)) + message for message in messages]
    questions, answers = cycle(enumerate(framed)), []
    with client_core(), ExitStack() as cleanup, selectors.DefaultSelector() as selector:
        before, started = server.cpu_seconds(), perf_counter()
        for _ in range(connections):
            host, port = server.grpc.split(":")
            link = cleanup.enter_context(socket.create_connection((host, port)))
            client = _Client(link, _headers(server.grpc, method), questions, answers, pipelined)
            selector.register(link, selectors.EVENT_READ, client)
        while (elapsed := perf_counter() - started) < seconds:
            for key, _ in selector.select(0.1):
                key.data.receive()
        spent = server.cpu_seconds() - before
        if not all(key.data.is_answered for key in selector.get_map().values()):
            raise click.ClickException(f"{method} left a connection with no answer")
    return Round(answers=len(answers), seconds=elapsed, cpu_seconds=spent), answers


def _headers(authority, method):
    fields = {
        ":method": "POST",
        ":scheme": "http",
        ":path": f"/regate.v1.PolicyService/{method}",
        ":authority": authority,
        "content-type": "application/grpc",
        "te": "trailers",
    }
    return b"".join(
        b"\0%c%b%c%b" % (len(name), name.encode(), len(text), text.encode())
        for name, text in fields.items()
    )


def _frame(kind, flags, stream, payload=b""):
    return _FRAME_HEAD.pack(len(payload) << 8 | kind, flags, stream) + payload


class _Client:
    def __init__(self, link, headers, questions, answers, pipelined):
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._link, self._headers, self._pipelined = link, headers, pipelined
        self._questions, self._answers = questions, answers
        self._asked = deque()
        self._stream = -1
        self.is_answered = False
        self._frames = self._messages = b""  # what has come of an incomplete one
        self._out = [
            _PREFACE,
            _frame(_SETTINGS, 0, 0, struct.pack(">HI", _INITIAL_WINDOW_SETTING, _WINDOW_BYTES)),
            _frame(_WINDOW, 0, 0, _WINDOW_BYTES.to_bytes(4)),
        ]
        self._flush()

    def receive(self):
        if not (received := self._link.recv(1 << 16)):
            raise click.ClickException("the server closed a connection")
        data, at = self._frames + received, 0
        while (start := at + _FRAME_HEAD.size) <= len(data):
            size_and_kind, flags, stream = _FRAME_HEAD.unpack_from(data, at)
            if (end := start + (size_and_kind >> 8)) > len(data):
                break
            self._on_frame(size_and_kind & 0xFF, flags, stream, data[start:end])
            at = end
        self._frames = data[at:]
        self._flush()

    def _on_frame(self, kind, flags, stream, payload):
        if kind == _DATA:
            self._on_data(payload)
        elif kind == _HEADERS and flags & _END_STREAM and not self._asked:
            self._call()
        elif kind in (_SETTINGS, _PING) and not flags & _ACK:
            self._out.append(_frame(kind, _ACK, 0, payload if kind == _PING else b""))
            if kind == _SETTINGS and self._stream < 0:  # the server's window is open from here on
                self._call()
        elif (
            kind == _GOAWAY
            or (kind == _RESET and stream == self._stream)
            or (kind == _HEADERS and flags & _END_STREAM)
        ):
            raise click.ClickException(f"a call failed during a measurement: {payload!r}")

    def _on_data(self, payload):
        data, at = self._messages + payload, 0
        while (start := at + _MESSAGE_HEAD.size) <= len(data):
            if (end := start + _MESSAGE_HEAD.unpack_from(data, at)[1]) > len(data):
                break
            self._answers.append((self._asked.popleft(), data[start:end]))
            self.is_answered = True
            if self._pipelined:
                self._ask(0)
            at = end
        self._messages = data[at:]

    def _call(self):
        self._stream += 2
        self._out.append(_frame(_HEADERS, _END_HEADERS, self._stream, self._headers))
        for _ in range(self._pipelined or 1):
            self._ask(0 if self._pipelined else _END_STREAM)

    def _ask(self, flags):
        index, message = next(self._questions)
        self._asked.append(index)
        while len(message) > _MAX_FRAME:
            self._out.append(_frame(_DATA, 0, self._stream, message[:_MAX_FRAME]))
            message = message[_MAX_FRAME:]
        self._out.append(_frame(_DATA, flags, self._stream, message))

    def _flush(self):
        if self._out:
            self._link.sendall(b"".join(self._out))
            self._out.clear()
