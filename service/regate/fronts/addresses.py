"""Addresses to listen on: `HOST:PORT` or `unix:PATH`."""

import errno
import os
import re
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeAlias

from regate.fronts.errors import StartError

BACKLOG = 4096
# `localhost` names an IPv6 address even where IPv6 is off. Binding it fails with one of these.
ABSENT = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)


class ListenError(StartError):
    def __init__(self, address: "Address", reason: str) -> None:
        super().__init__(f"cannot listen on {address}: {reason}")


@dataclass(frozen=True, slots=True)
class TcpAddress:
    host: str
    port: int  # 0 asks for any free one
    shared: bool = False  # the supervisor holds it, for all its workers to listen on
    is_plain: bool = False  # without TLS, even if the server has a certificate
    is_dual_stack: bool = False  # 0.0.0.0 stands for IPv6's addresses too

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class UnixAddress:
    path: str  # an abstract socket's starts with NUL
    descriptor: int | None = None  # the supervisor's socket, if it already listens there
    is_plain: bool = False

    @property
    def is_file(self) -> bool:
        return not self.path.startswith("\0")

    def __str__(self) -> str:
        return f"unix:{self.path}" if self.is_file else f"unix-abstract:{self.path[1:]}"


Address: TypeAlias = TcpAddress | UnixAddress


def parse_address(text: str) -> Address:
    """`:PORT` means every interface, as it does to OPA. Raises `ValueError`."""
    if text.startswith("unix:") and (path := text.removeprefix("unix:").removeprefix("//")):
        return UnixAddress(path)
    host, colon, port = text.removeprefix("http://").rpartition(":")
    if host.startswith("[") and host.endswith("]"):
        host = host[1:-1]
    elif ":" in host or "/" in host:
        colon = ""
    if not (colon and port.isdecimal() and int(port) < 1 << 16):
        raise ValueError(f"{text!r} is not HOST:PORT, [IPV6]:PORT or unix:PATH")
    return TcpAddress(host or "0.0.0.0", int(port), is_plain=text.startswith("http://"))


def as_opa_listens(address: Address) -> Address:
    if isinstance(address, UnixAddress):
        return replace(address, path=re.sub("^@", "\0", address.path), is_plain=True)
    host = {"localhost": "127.0.0.1", "::": "0.0.0.0"}.get(address.host, address.host)
    return replace(address, host=host, is_dual_stack=host == "0.0.0.0")


def check_available(address: Address) -> None:
    """Raise `ListenError`, with the system's reason, unless the address is free.

    Left to itself, gRPC takes over a Unix socket that is in use, and is content to get just one
    of the IP addresses of a name.
    """
    with listen_errors(address):
        if isinstance(address, UnixAddress):
            if address.descriptor is None and address.is_file:
                _try_unix(address.path)
        elif not address.shared:
            _try_tcp(address)


@contextmanager
def listen_errors(address: Address) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise ListenError(address, reason[0].lower() + reason[1:]) from None


def _try_tcp(address: TcpAddress) -> None:
    found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    absent: list[OSError] = []
    for family, _, _, _, where in found:
        try:
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind(where)
        except OSError as error:
            if error.errno not in ABSENT:
                raise
            absent.append(error)
    if len(absent) == len(found):
        raise absent[0]


def _try_unix(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as probe:
        if not os.path.lexists(path):
            probe.bind(path)
            os.unlink(path)
            return
        if not stat.S_ISSOCK(os.stat(path).st_mode):
            raise OSError("the path exists and is not a socket")
        probe.settimeout(1)
        # A socket that refuses was left behind by a process that was killed.
        if probe.connect_ex(path) != errno.ECONNREFUSED:
            raise OSError("address already in use")
