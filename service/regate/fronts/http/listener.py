"""The HTTP port.

It is an asyncio protocol because the same routes are clearly slower behind uvicorn or granian.
`benchmarks/suites/http.py` measures that.
"""

import asyncio
import os
import socket
from contextlib import suppress
from dataclasses import replace
from email.utils import formatdate
from functools import partial
from time import monotonic
from typing import Any

from regate.fronts.addresses import BACKLOG, Address, ListenError, UnixAddress, check_available
from regate.fronts.http.connection import Connection, Port
from regate.fronts.tls import ServerCertificate

_SWEEP_SECONDS = 0.5
_DRAIN_POLL_SECONDS = 0.02
# Once the port closes, this long is left for requests that are already on their way.
_LINGER_SECONDS = 0.25


class HttpListener:
    def __init__(
        self,
        address: Address,
        port: Port,
        *,
        name: str = "http",
        certificate: ServerCertificate | None = None,
        socket_mode: int | None = None,
    ) -> None:
        self.name, self.address, self.port = name, address, port
        self._certificate = certificate
        self._socket_mode = socket_mode

    async def start(self) -> Address:
        address, loop = self.address, asyncio.get_running_loop()
        check_available(address)
        accept = partial(Connection, self.port)
        options: dict[str, Any] = {"backlog": BACKLOG}
        if self._certificate:
            options["ssl"] = self._certificate.listening_context()
            options["ssl_handshake_timeout"] = self.port.client_seconds
        try:
            if isinstance(address, UnixAddress):
                if address.descriptor is None:
                    options["path"] = address.path
                else:
                    options["sock"] = socket.socket(fileno=address.descriptor)
                    options["sock"].set_inheritable(False)
                    options["cleanup_socket"] = False  # the other workers go on using the path
                self._server = await loop.create_unix_server(accept, **options)
                if self._socket_mode is not None and address.is_file:
                    os.chmod(address.path, self._socket_mode)
            else:
                is_any = address.is_dual_stack and socket.has_dualstack_ipv6()
                hosts = [address.host, "::"] if is_any and address.port else address.host
                self._server = await loop.create_server(
                    accept, hosts, address.port, reuse_port=address.shared, **options
                )
                address = replace(address, port=self._server.sockets[0].getsockname()[1])
        except OSError as error:
            raise ListenError(address, error.strerror or str(error)) from None
        self._sweep()
        return address

    async def stop(self, grace_seconds: float) -> None:
        port, started = self.port, monotonic()
        self._server.close()
        if isinstance(self.address, UnixAddress) and self.address.descriptor is None:
            with suppress(OSError, ValueError):  # an abstract socket has no file
                os.unlink(self.address.path)
        port.draining = True
        while (port.connections or port.tasks) and monotonic() - started < grace_seconds:
            await asyncio.sleep(_DRAIN_POLL_SECONDS)
            if monotonic() - started > _LINGER_SECONDS:
                for connection in list(port.connections):
                    connection.close_if_idle()
        self._sweeper.cancel()
        for connection in list(port.connections):
            connection.abort()
        for task in port.tasks:
            task.cancel()

    def _sweep(self) -> None:
        """One timer for all connections costs far less than one for each request."""
        self._sweeper = asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._sweep)
        self.port.date_header = f"Date: {formatdate(usegmt=True)}\r\n".encode()
        now = monotonic()
        for connection in list(self.port.connections):
            connection.close_if_late(now)
