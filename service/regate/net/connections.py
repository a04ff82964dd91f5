"""Connections, and the pool that keeps idle ones. httpcore speaks HTTP over the sockets made here.

Two parts of httpcore are replaced:

- Its timeouts apply to each read, so a server that sends a byte now and then would never meet
  them. Here all waiting on a connection ends at one deadline.
- When threads share its pool, one can close a connection that another has just taken, which then
  fails with "Bad file descriptor". Here a connection belongs to one thread until it is given back.
"""

import select
import socket
import ssl
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from threading import TIMEOUT_MAX, Event, Lock, Thread
from time import monotonic
from typing import Any, TypeVar

import httpcore

from regate.compat.forks import call_after_fork
from regate.compat.ip import unmapped_address

_IDLE_SECONDS = 4.0  # under the 5 s after which many servers close a connection
_MAX_IDLE = 128
_LONGEST_WAIT = 86_400.0  # a socket takes no infinite timeout
_READ_BYTES = 2**16
_SAFE_METHODS = (b"GET", b"HEAD", b"OPTIONS", b"TRACE")
# With these, a peer that vanishes without closing the connection is noticed within a minute.
_TCP_OPTIONS = {"TCP_NODELAY": 1, "TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}

_Result = TypeVar("_Result")


class Deadline:
    """Shared by a connection and its sockets, and moved for each request."""

    at = 0.0

    def left(self) -> float:
        if (seconds := self.at - monotonic()) <= 0:
            raise TimeoutError
        return min(seconds, _LONGEST_WAIT)


class Connection:
    """To one server, for one thread at a time. It connects when it first sends."""

    def __init__(
        self, context: ssl.SSLContext, proxy: httpcore.Proxy | None, socket_path: str | None
    ) -> None:
        self.deadline = Deadline()
        # With one user and one server, this holds at most one connection.
        self._http = httpcore.ConnectionPool(
            ssl_context=context,
            proxy=proxy,
            network_backend=_Dialer(self.deadline, socket_path),
            keepalive_expiry=_IDLE_SECONDS,
        )

    def send(self, request: httpcore.Request) -> httpcore.Response:
        """A server may close an idle connection just as it is reused. A safe request goes again."""
        if request.method in _SAFE_METHODS and self.is_open():
            with suppress(ConnectionError, httpcore.RemoteProtocolError):
                return self._http.handle_request(request)
        return self._http.handle_request(request)

    def is_open(self) -> bool:
        return any(each.is_idle() and not each.has_expired() for each in self._http.connections)

    def close(self) -> None:
        self._http.close()


class Pool:
    """Idle connections, each under a key that says which requests may use it."""

    def __init__(self) -> None:
        self.closed = Event()
        self._idle: list[tuple[Hashable, Connection]] = []  # oldest first
        self._lock = Lock()
        call_after_fork(self._forget)

    def _forget(self) -> None:
        """Two processes on one connection would read each other's responses."""
        self._idle, self._lock = [], Lock()

    def take(self, key: Hashable) -> Connection | None:
        with self._lock:
            for index in reversed(range(len(self._idle))):
                if self._idle[index][0] == key:
                    return self._idle.pop(index)[1]
        return None

    def give_back(self, key: Hashable, connection: Connection) -> None:
        with self._lock:
            if self.closed.is_set() or not connection.is_open():
                connection.close()
            else:
                self._idle.append((key, connection))
            while self._idle and (len(self._idle) > _MAX_IDLE or not self._idle[0][1].is_open()):
                self._idle.pop(0)[1].close()

    def close(self) -> None:
        """A connection that is in use is closed when it is given back."""
        with self._lock:
            self.closed.set()
            while self._idle:
                self._idle.pop()[1].close()


class _Dialer(httpcore.NetworkBackend):
    """Failures are `OSError`s."""

    def __init__(self, deadline: Deadline, socket_path: str | None) -> None:
        self._deadline = deadline
        self._socket_path = socket_path

    def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, *_: Any, **__: Any
    ) -> httpcore.NetworkStream:
        def left() -> float:
            return min(self._deadline.left(), timeout or _LONGEST_WAIT)

        if (path := self._socket_path) is not None:
            return self._connect(socket.AF_UNIX, path, f"unix {path}", left())
        *others, last = resolve(host, left())
        for address in others:
            # One address that drops packets must leave time for the rest.
            with suppress(OSError):
                return self._connect_ip(address, port, left() / 2)
        return self._connect_ip(last, port, left())

    def _connect_ip(self, ip: str, port: int, seconds: float) -> "_Socket":
        family, host = (socket.AF_INET6, f"[{ip}]") if ":" in ip else (socket.AF_INET, ip)
        return self._connect(family, (ip, port), f"tcp {host}:{port}", seconds)

    def _connect(
        self, family: int, address: str | tuple[str, int], shown: str, seconds: float
    ) -> "_Socket":
        connection = socket.socket(family)
        try:
            connection.settimeout(seconds)
            connection.connect(address)
        except (OSError, ValueError) as error:
            connection.close()
            if isinstance(error, TimeoutError):
                raise
            reason = getattr(error, "strerror", None) or str(error)
            raise OSError(f"dial {shown}: connect: {reason.lower()}") from None
        if family != socket.AF_UNIX:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in _TCP_OPTIONS.items():
                if hasattr(socket, name):
                    connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        return _Socket(connection, self._deadline)


class _Stream(httpcore.NetworkStream):
    deadline: Deadline

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        whole = self.deadline.at
        self.deadline.at = min(whole, monotonic() + (timeout or _LONGEST_WAIT))
        try:
            return _Tls(self, ssl_context, server_hostname or "")
        except BaseException:
            self.close()
            raise
        finally:
            self.deadline.at = whole


class _Socket(_Stream):
    def __init__(self, connection: socket.socket, deadline: Deadline) -> None:
        self.deadline = deadline
        self._socket = connection
        self._closing = Lock()  # keeps `_interrupt` off a descriptor that has been reused

    def __del__(self) -> None:
        self.close()  # an idle connection goes with the client that pooled it

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        self._socket.settimeout(self.deadline.left())
        return self._socket.recv(max_bytes)

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if buffer:
            self._socket.settimeout(self.deadline.left())
            try:
                self._socket.sendall(buffer)
            except ConnectionError as error:
                # With this error, httpcore still reads a response that was sent early.
                raise httpcore.WriteError(str(error)) from None

    def close(self) -> None:
        with self._closing:
            self._socket.close()

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":  # asked of an idle connection: has the server closed it?
            poller = select.poll()
            poller.register(self._socket, select.POLLIN)
            return bool(poller.poll(0))
        return self._interrupt if info == "interrupt" else None

    def _interrupt(self) -> None:
        with self._closing, suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)


class _Tls(_Stream):
    """TLS over another stream. `ssl`'s sockets cannot nest, which an `https://` proxy needs."""

    def __init__(self, below: _Stream, context: ssl.SSLContext, hostname: str) -> None:
        self.deadline = below.deadline
        self._below = below
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        name = (getattr(context, "server_name", "") or hostname).removesuffix(".")
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=name)
        self._complete(self._tls.do_handshake)

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        try:
            return self._complete(partial(self._tls.read, max_bytes))
        except ssl.SSLEOFError:  # many servers close without a close_notify alert
            return b""

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        rest = memoryview(buffer)
        while rest:
            rest = rest[self._complete(partial(self._tls.write, rest)) :]

    def close(self) -> None:
        self._below.close()

    def get_extra_info(self, info: str) -> Any:
        return self._below.get_extra_info(info)

    def _complete(self, operation: Callable[[], _Result]) -> _Result:
        """Moves bytes between OpenSSL and the stream below until the operation succeeds."""
        while True:
            try:
                with suppress(ssl.SSLWantReadError):
                    return operation()
            finally:  # after a failure too, to tell the server why
                self._below.write(self._outgoing.read())
            if received := self._below.read(_READ_BYTES):
                self._incoming.write(received)
            else:
                self._incoming.write_eof()


def resolve(name: str, timeout: float) -> list[str]:
    """A name's addresses, best first. Raises `OSError`, or `TimeoutError` in particular."""
    with suppress(ValueError):
        return [str(unmapped_address(name))]
    answer: Future[list[str]] = Future()
    # The system's resolver cannot be interrupted, so a slow one is left behind on its thread.
    Thread(target=_look_up, args=(name, answer), name="regate-resolver", daemon=True).start()
    return answer.result(min(timeout, TIMEOUT_MAX))


def _look_up(name: str, answer: Future[list[str]]) -> None:
    try:
        if not name or "\0" in name:
            raise ValueError(name)
        found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
        addresses = (unmapped_address(str(entry[4][0])) for entry in found)
        answer.set_result(list(dict.fromkeys(map(str, addresses))))
    except (OSError, ValueError):
        answer.set_exception(OSError(f"lookup {name}: no such host"))
