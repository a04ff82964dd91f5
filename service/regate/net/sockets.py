"""Sockets for httpcore that share one deadline for a whole exchange.

Its own time limits apply to each read, so a server that drips bytes would never meet them.
"""

import select
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import Any

import httpcore

from regate.net.resolver import resolve

_LONGEST_WAIT = 86_400.0

_deadline: ContextVar[float] = ContextVar("deadline")


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Within this, waiting on any of these sockets past the limit raises `TimeoutError`."""
    token = _deadline.set(monotonic() + min(seconds, _LONGEST_WAIT))
    try:
        yield
    finally:
        _deadline.reset(token)


def _seconds_left() -> float:
    left = _deadline.get() - monotonic()
    if left <= 0:
        raise TimeoutError
    return left


class Dialer(httpcore.NetworkBackend):
    """Failures are `OSError`s."""

    def __init__(self, server_name: str, socket_path: str | None) -> None:
        self._server_name = server_name
        self._socket_path = socket_path

    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.NetworkStream:
        if self._socket_path is not None:
            return self._connect(socket.AF_UNIX, self._socket_path, f"unix {self._socket_path}")
        *others, last = resolve(host, _seconds_left())
        for address in others:
            try:
                # One address that drops packets must leave time for the rest.
                with time_limit(_seconds_left() / 2):
                    return self._connect_ip(address, port)
            except OSError:
                continue
        return self._connect_ip(last, port)

    def _connect_ip(self, address: str, port: int) -> "_Stream":
        if ":" in address:
            return self._connect(socket.AF_INET6, (address, port), f"tcp [{address}]:{port}")
        return self._connect(socket.AF_INET, (address, port), f"tcp {address}:{port}")

    def _connect(self, family: int, address: str | tuple[str, int], shown: str) -> "_Stream":
        connection = socket.socket(family)
        stream = _Stream(connection, self._server_name)
        try:
            connection.settimeout(_seconds_left())
            connection.connect(address)
        except (OSError, ValueError) as error:
            stream.close()
            if isinstance(error, TimeoutError):
                raise
            reason = getattr(error, "strerror", None) or str(error)
            raise OSError(f"dial {shown}: connect: {reason.lower()}") from None
        if family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return stream


class _Stream(httpcore.NetworkStream):
    def __init__(self, connection: socket.socket, server_name: str) -> None:
        self._socket = connection
        self._server_name = server_name

    def __del__(self) -> None:
        self.close()  # an idle connection goes with the host that pooled it

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        self._socket.settimeout(_seconds_left())
        return self._socket.recv(max_bytes)

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        rest = memoryview(buffer)
        while rest:
            self._socket.settimeout(_seconds_left())
            try:
                rest = rest[self._socket.send(rest) :]
            except ConnectionError as error:
                # With this error, httpcore still reads a response that was sent early.
                raise httpcore.WriteError(str(error)) from None

    def close(self) -> None:
        self._socket.close()

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        name = (self._server_name or server_hostname or "").removesuffix(".")
        self._socket.settimeout(_seconds_left())
        self._socket = ssl_context.wrap_socket(self._socket, server_hostname=name)
        return self

    def get_extra_info(self, info: str) -> Any:
        if info != "is_readable":
            return None
        # Asked of an idle connection, to learn whether the server has closed it.
        if self._socket.fileno() < 0:
            return True
        poller = select.poll()
        poller.register(self._socket, select.POLLIN)
        return bool(poller.poll(0))
