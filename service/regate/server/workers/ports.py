"""The ports that workers share. The supervisor holds each for as long as it runs.

Over TCP, every worker listens on a socket of its own with SO_REUSEPORT, and the kernel spreads
connections among those that listen. A Unix socket has no such option, so workers inherit one.
"""

import os
import socket
from contextlib import ExitStack, suppress
from dataclasses import replace

from regate.fronts.addresses import (
    ABSENT,
    BACKLOG,
    Address,
    TcpAddress,
    UnixAddress,
    check_available,
    listen_errors,
)


def hold_port(address: Address, cleanup: ExitStack) -> Address:
    """The address for workers. Raises `ListenError` if it is in use, even by one who shares it."""
    check_available(address)
    with listen_errors(address):
        if isinstance(address, UnixAddress):
            return replace(address, descriptor=_listen(address.path, cleanup))
        return replace(_reserve(address, cleanup), shared=True)


def _reserve(address: TcpAddress, cleanup: ExitStack) -> TcpAddress:
    found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    for family, host in dict.fromkeys((each[0], each[4][0]) for each in found):
        try:
            holder = cleanup.enter_context(socket.socket(family))
            _bind_alone(holder, str(host), address.port)
        except OSError as error:
            if error.errno not in ABSENT:
                raise
        else:
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            address = replace(address, port=holder.getsockname()[1])
    return address


def _bind_alone(holder: socket.socket, host: str, port: int) -> None:
    """Keep the port from others while no worker is up, and yet take no connections."""
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, bool(port))
    holder.bind((host, port))
    if port:
        # Linux lets sockets with SO_REUSEADDR bind together, until one of them has listened.
        holder.listen()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, False)
        holder.shutdown(socket.SHUT_RD)


def _listen(path: str, cleanup: ExitStack) -> int:
    _remove(path)  # left behind by a process that was killed
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(path)
    cleanup.callback(_remove, path)
    listener.listen(BACKLOG)
    return listener.fileno()


def _remove(path: str) -> None:
    with suppress(FileNotFoundError, ValueError):  # an abstract socket has no file
        os.unlink(path)
