"""OPA's REST API."""

import asyncio
from dataclasses import dataclass

from regate.server.feature import Feature, Server
from regate.server.options import switch, value


@dataclass(kw_only=True)
class Rest(Feature):
    allow_writes: bool = switch(
        False, "Let REST clients change data and policies outside the roots of the bundles."
    )
    default_decision: str = value("system/main", str, "PATH", "The decision that POST / asks for.")

    async def start(self, server: Server) -> None:
        from regate.decisions.overlay import Write
        from regate.fronts.rest.documents import Documents
        from regate.fronts.rest.policies import Policies
        from regate.fronts.rest.queries import Queries
        from regate.fronts.rest.writes import Writes

        backend = server.backend

        async def writer(write: Write) -> None:
            await asyncio.to_thread(server.reloader.write, backend.decider.live, write)

        reason = "this server takes no writes: they need --allow-writes"
        server.routes += [
            *Documents(backend, default_decision=self.default_decision).routes(),
            *Queries(backend).routes(),
            *Policies(backend).routes(),
            *Writes(backend.limits, writer if self.allow_writes else None, reason).routes(),
        ]
