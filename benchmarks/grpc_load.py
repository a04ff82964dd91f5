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
from tests.support.http2 import (
    ACK,
    DATA,
    END_HEADERS,
    END_STREAM,
    FRAME_HEAD,
    GOAWAY,
    HEADERS,
    PING,
    PREFACE,
    RESET,
    SETTINGS,
    WINDOW,
    call_headers,
    frame,
)

_MESSAGE_HEAD = struct.Struct(">BI")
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
            client = _Client(link, call_headers(server.grpc, method), questions, answers, pipelined)
            selector.register(link, selectors.EVENT_READ, client)
        while (elapsed := perf_counter() - started) < seconds:
            for key, _ in selector.select(0.1):
                key.data.receive()
        spent = server.cpu_seconds() - before
        if not all(key.data.is_answered for key in selector.get_map().values()):
            raise click.ClickException(f"{method} left a connection with no answer")
    return Round(answers=len(answers), seconds=elapsed, cpu_seconds=spent), answers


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
            PREFACE,
            frame(SETTINGS, 0, 0, struct.pack(">HI", _INITIAL_WINDOW_SETTING, _WINDOW_BYTES)),
            frame(WINDOW, 0, 0, _WINDOW_BYTES.to_bytes(4)),
        ]
        self._flush()

    def receive(self):
        if not (received := self._link.recv(1 << 16)):
            raise click.ClickException("the server closed a connection")
        data, at = self._frames + received, 0
        while (start := at + FRAME_HEAD.size) <= len(data):
            size_and_kind, flags, stream = FRAME_HEAD.unpack_from(data, at)
            if (end := start + (size_and_kind >> 8)) > len(data):
                break
            self._on_frame(size_and_kind & 0xFF, flags, stream, data[start:end])
            at = end
        self._frames = data[at:]
        self._flush()

    def _on_frame(self, kind, flags, stream, payload):
        if kind == DATA:
            self._on_data(payload)
        elif kind == HEADERS and flags & END_STREAM and not self._asked:
            self._call()
        elif kind in (SETTINGS, PING) and not flags & ACK:
            self._out.append(frame(kind, ACK, 0, payload if kind == PING else b""))
            if kind == SETTINGS and self._stream < 0:  # the server's window is open from here on
                self._call()
        elif (
            kind == GOAWAY
            or (kind == RESET and stream == self._stream)
            or (kind == HEADERS and flags & END_STREAM)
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
        self._out.append(frame(HEADERS, END_HEADERS, self._stream, self._headers))
        for _ in range(self._pipelined or 1):
            self._ask(0 if self._pipelined else END_STREAM)

    def _ask(self, flags):
        index, message = next(self._questions)
        self._asked.append(index)
        while len(message) > _MAX_FRAME:
            self._out.append(frame(DATA, 0, self._stream, message[:_MAX_FRAME]))
            message = message[_MAX_FRAME:]
        self._out.append(frame(DATA, flags, self._stream, message))

    def _flush(self):
        if self._out:
            self._link.sendall(b"".join(self._out))
            self._out.clear()
