"""The gRPC port.

It runs `grpc.aio` on the server's event loop. Under uvloop that is faster than threaded grpcio,
where each idle stream would also hold a thread.
"""

from dataclasses import replace

import grpc

from regate.fronts.addresses import Address, ListenError, TcpAddress, check_available
from regate.fronts.grpc.methods import Methods, Router
from regate.fronts.grpc.poller import calm_poller
from regate.fronts.grpc.security import guarded, server_credentials
from regate.fronts.grpc.standard import health_methods, reflection_methods
from regate.fronts.lifecycle import Shutdown
from regate.fronts.tls import ServerCertificate
from regate.fronts.tokens import BearerTokens

# gRPC refuses calls beyond 1,000 that wait to be picked up, which a burst of clients can pass.
_PENDING_CALLS = 50_000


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
        services = {name.partition("/")[0] for name in methods}
        private = {**methods, **reflection_methods(services, shutdown)}
        router = Router({**guarded(private, tokens), **health_methods(services, shutdown)})
        options = {
            # By default, a second server would bind a busy port without an error.
            "grpc.so_reuseport": int(isinstance(address, TcpAddress) and address.shared),
            "grpc.max_receive_message_length": min(max_request_bytes, 2**31 - 1),
            "grpc.server.max_pending_requests": _PENDING_CALLS,
            "grpc.server.max_pending_requests_hard_limit": _PENDING_CALLS,
            # By default, a client that pings more often than every five minutes is cut off.
            "grpc.http2.min_ping_interval_without_data_ms": 5000,
        }
        self._certificate = certificate
        self._address = address
        self._server = grpc.aio.server(handlers=[router], options=list(options.items()))
        calm_poller()

    async def start(self) -> Address:
        address = self._address
        check_available(address)
        try:
            if self._certificate:
                credentials = server_credentials(self._certificate)
                port = self._server.add_secure_port(str(address), credentials)
            else:
                port = self._server.add_insecure_port(str(address))
        except RuntimeError:
            raise ListenError(address, "the address could not be bound") from None
        await self._server.start()
        return replace(address, port=port) if isinstance(address, TcpAddress) else address

    async def stop(self, grace_seconds: float) -> None:
        await self._server.stop(grace_seconds)
