"""The gRPC calls for decisions and status."""

from dataclasses import dataclass

from regate.server.feature import Feature, Server


@dataclass(kw_only=True)
class PolicyService(Feature):
    async def start(self, server: Server) -> None:
        from regate.fronts.grpc.decide import decide_methods
        from regate.fronts.grpc.status import status_methods

        server.methods |= decide_methods(server.backend)
        server.methods |= status_methods(server.backend)
