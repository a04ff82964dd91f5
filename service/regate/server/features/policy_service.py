"""The gRPC calls for decisions and status."""

from dataclasses import dataclass

from regate.server.feature import Feature, Server
from regate.server.options import switch


@dataclass(kw_only=True)
class PolicyService(Feature):
    allow_explain: bool = switch(
        False, "Honour the explain flag of Decide, which reveals policy and data to its caller."
    )

    async def start(self, server: Server) -> None:
        from regate.fronts.grpc.decide import decide_methods
        from regate.fronts.grpc.status import status_methods

        server.methods |= decide_methods(server.backend, allow_explain=self.allow_explain)
        server.methods |= status_methods(server.backend)
