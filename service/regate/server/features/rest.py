"""OPA's REST API."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from regate.server.feature import Feature, Leader, Server
from regate.server.options import switch, value

if TYPE_CHECKING:
    from regate.fronts.rest.writes import Writer
    from regate.store.writes import Write


@dataclass(kw_only=True)
class Rest(Feature):
    allow_writes: bool = switch(
        False, "Let REST clients change data and policies outside the roots of the bundles."
    )
    default_decision: str = value("system/main", str, "PATH", "The decision that POST / asks for.")
    _writer: Writer | None = field(init=False, default=None)

    async def lead(self, leader: Leader) -> None:
        self._writer = partial(_write, leader)
        if leader.crew:
            leader.crew.answer("write", self._writer)

    async def start(self, server: Server) -> None:
        from regate.fronts.rest.documents import Documents
        from regate.fronts.rest.policies import Policies
        from regate.fronts.rest.queries import Queries
        from regate.fronts.rest.writes import Writes

        backend = server.backend
        writer = partial(server.supervisor.ask, "write") if server.supervisor else self._writer
        reason = "this server takes no writes: they need --allow-writes"
        server.routes += [
            *Documents(backend, default_decision=self.default_decision).routes(),
            *Queries(backend).routes(),
            *Policies(backend).routes(),
            *Writes(backend.limits, writer if self.allow_writes else None, reason).routes(),
        ]


async def _write(leader: Leader, write: Write) -> None:
    await asyncio.to_thread(leader.reloader.write, leader.live, write)
    if leader.crew:
        await leader.crew.caught_up()
