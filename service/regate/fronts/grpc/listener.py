"""The gRPC port, served on the server's event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from grpc import StatusCode

from regate.fronts.access import AccessPolicy, Denial
from regate.fronts.addresses import Address, ListenError, TcpAddress, check_available
from regate.fronts.errors import UNAUTHORIZED
from regate.fronts.grpc.calls import Call, Handler
from regate.fronts.grpc.core import CoreServer, Event, peer_certificate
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
    access: AccessPolicy | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Services:
    methods: Methods
    gateway_methods: Methods = field(default_factory=dict)  # as in OPA, `access` passes them by
    access: AccessPolicy | None = None
    has_reflection: bool = True
    is_ready: Callable[[], bool] = lambda: True


class GrpcListener:
    name = "grpc"

    def __init__(
        self,
        address: Address,
        services: Services,
        shutdown: Shutdown,
        *,
        max_request_bytes: int,
        certificate: ServerCertificate | None = None,
        tokens: BearerTokens | None = None,
    ) -> None:
        self._shutdown, self._tokens = shutdown, tokens
        self.offer(services)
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
        self._is_accepting = True
        self._authorizing: set[asyncio.Task[None]] = set()

    def offer(self, services: Services) -> None:
        """For the calls that begin from now on."""
        every = (*services.methods, *services.gateway_methods)
        names = {name.partition("/")[0] for name in every if descriptor_of(name)}
        reflection = reflection_methods(names) if services.has_reflection else {}
        self._routes = {
            **_routes(services.methods, self._tokens, services.access),
            **_routes({**services.gateway_methods, **reflection}, self._tokens, None),
            **_routes(health_methods(names, services.is_ready, self._shutdown), None, None),
        }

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
            Call(opening, poller).fail(CallError(StatusCode.UNAUTHENTICATED, UNAUTHORIZED, message))
        elif not route.access:
            self._serve(opening, route, None)
        else:
            self._authorize(opening, route, route.access)

    def _authorize(self, opening: Event, route: _Route, access: AccessPolicy) -> None:
        """A stream is judged once, as it opens."""
        certificate = peer_certificate(opening.call) if self._certificate else None
        texts = (pair for pair in opening.invocation_metadata if type(pair[1]) is str)
        try:
            verdict = access.judge_call(opening.call_details.method.decode(), texts, certificate)
        except Exception as error:
            Call(opening, self._poller).fail(error)
            return
        if not isinstance(verdict, Coroutine):
            self._serve(opening, route, verdict)
            return

        async def serve_later(verdict: Awaitable[Denial | None]) -> None:
            self._serve(opening, route, await verdict)

        self._authorizing.add(task := asyncio.create_task(serve_later(verdict)))
        task.add_done_callback(self._authorizing.discard)

    def _serve(self, opening: Event, route: _Route, denial: Denial | None) -> None:
        if denial:
            status = StatusCode.UNAUTHENTICATED if denial.status == 401 else StatusCode.INTERNAL
            Call(opening, self._poller).fail(CallError(status, denial.code, denial.message))
        elif route.takes_a_stream:
            Exchange(opening, self._poller, self._shutdown).serve(route.handler)
        else:
            Call(opening, self._poller).serve(route.handler)


def _routes(
    methods: Methods, tokens: BearerTokens | None, access: AccessPolicy | None
) -> dict[bytes, _Route]:
    return {
        f"/{name}".encode(): _Route(handler, takes_a_stream(name), tokens, access)
        for name, handler in methods.items()
    }
