"""The gRPC port, served on the server's event loop."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from grpc import StatusCode

from regate.fronts.addresses import Address, ListenError, TcpAddress, check_available
from regate.fronts.grpc.calls import Call, Handler
from regate.fronts.grpc.core import CoreServer, Event
from regate.fronts.grpc.errors import CallError
from regate.fronts.grpc.exchanges import Exchange
from regate.fronts.grpc.methods import Methods, descriptor_of, takes_a_stream
from regate.fronts.grpc.poller import Poller
from regate.fronts.grpc.security import has_token, server_credentials
from regate.fronts.grpc.standard import health_methods, reflection_methods
from regate.fronts.lifecycle import Shutdown
from regate.fronts.tls import ServerCertificate
from regate.fronts.tokens import BearerTokens

# gRPC refuses calls beyond 1,000 that wait to be picked up, which a burst of clients can pass.
_PENDING_CALLS = 50_000
# Calls that gRPC may hand over while the loop is busy.
_OPEN_ACCEPTS = 16
# Shutting down cancels the calls that gRPC has not handed over, so this many are taken first.
_LAST_ACCEPTS = 1024
# For connections to close once their calls are cancelled. One whose client reads nothing will not.
_CLOSING_SECONDS = 1.0


class _Route(NamedTuple):
    handler: Handler
    takes_a_stream: bool
    tokens: BearerTokens | None


class GrpcListener:
    protocol = "grpc"

    def __init__(
        self,
        address: Address,
        methods: Methods,
        shutdown: Shutdown,
        *,
        max_request_bytes: int,
        certificate: ServerCertificate | None = None,
        tokens: BearerTokens | None = None,
    ) -> None:
        services = {name.partition("/")[0] for name in methods if descriptor_of(name)}
        self._routes = {
            **_routes({**methods, **reflection_methods(services)}, tokens),
            **_routes(health_methods(services, shutdown), None),
        }
        self._options = {
            # By default, a second server would bind a busy port without an error.
            "grpc.so_reuseport": int(isinstance(address, TcpAddress) and address.shared),
            "grpc.max_receive_message_length": min(max_request_bytes, 2**31 - 1),
            "grpc.server.max_pending_requests": _PENDING_CALLS,
            "grpc.server.max_pending_requests_hard_limit": _PENDING_CALLS,
            # By default, a client that pings more often than every five minutes is cut off.
            "grpc.http2.min_ping_interval_without_data_ms": 5000,
            "grpc.keepalive_permit_without_calls": 1,
        }
        self._certificate = certificate
        self._address = address
        self._shutdown = shutdown
        self._is_accepting = True

    async def start(self) -> Address:
        address = self._address
        check_available(address)
        self._server = CoreServer(self._options)
        credentials = server_credentials(self._certificate) if self._certificate else None
        if not (port := self._server.bind(str(address), credentials)):
            raise ListenError(address, "the address could not be bound")
        self._server.start()
        self._poller = Poller(self._server.queue)
        for _ in range(_OPEN_ACCEPTS):
            self._server.accept(self._on_call)
        return replace(address, port=port) if isinstance(address, TcpAddress) else address

    async def stop(self, grace_seconds: float) -> None:
        stopped = asyncio.Event()

        def on_stopped(_event: Event) -> None:
            self._poller.stop()
            stopped.set()

        async def wait(seconds: float) -> None:
            with suppress(TimeoutError):
                await asyncio.wait_for(stopped.wait(), seconds)

        self._is_accepting = False
        for _ in range(_LAST_ACCEPTS):
            self._server.accept(self._on_call)
        self._server.shut_down(on_stopped)
        await wait(grace_seconds)
        self._server.cancel_calls()
        await wait(_CLOSING_SECONDS)

    def _on_call(self, opening: Event) -> None:
        if self._is_accepting:
            self._server.accept(self._on_call)
        if not opening.success:
            return
        route, poller = self._routes.get(opening.call_details.method), self._poller
        if route is None:
            Call(opening, poller).fail(CallError(StatusCode.UNIMPLEMENTED, "", "Method not found!"))
        elif route.tokens and not has_token(opening.invocation_metadata, route.tokens):
            message = "a valid bearer token is required"
            Call(opening, poller).fail(
                CallError(StatusCode.UNAUTHENTICATED, "unauthorized", message)
            )
        elif route.takes_a_stream:
            Exchange(opening, poller, self._shutdown).serve(route.handler)
        else:
            Call(opening, poller).serve(route.handler)


def _routes(methods: Methods, tokens: BearerTokens | None) -> dict[bytes, _Route]:
    return {
        f"/{name}".encode(): _Route(handler, takes_a_stream(name), tokens)
        for name, handler in methods.items()
    }
