"""Authorization for Envoy, nginx and Traefik."""

from dataclasses import dataclass

import structlog

from regate.fronts.gateway.ambiguities import AMBIGUITIES
from regate.server.feature import Feature, Server
from regate.server.options import repeated, switch, value
from regate.server.parsers import one_of

log = structlog.get_logger()


@dataclass(kw_only=True)
class Gateway(Feature):
    gateway_path: str = value(
        "envoy/authz/allow", str, "PATH", "The decision that Envoy, nginx and Traefik ask for."
    )
    gateway_dry_run: bool = switch(False, "Decide and log, but let every gateway request through.")
    gateway_parse_body: bool = switch(True, "Give a gateway policy input.parsed_body.")
    gateway_allow_ambiguous: tuple[str, ...] = repeated(
        "KIND",
        f"Judge such URLs instead of refusing them: {', '.join(AMBIGUITIES)}, or all.",
        one_of([*AMBIGUITIES, "all"]),
    )

    async def start(self, server: Server) -> None:
        from regate.fronts.gateway.envoy import envoy_methods
        from regate.fronts.gateway.forwarded import forwarded_routes
        from regate.fronts.gateway.gate import Gate
        from regate.fronts.gateway.inputs import InputMaker
        from regate.rego.paths import path_keys

        path_keys(self.gateway_path)  # a malformed path ends the command
        tolerated = self.gateway_allow_ambiguous
        gate = Gate(
            decider=server.backend.decider,
            path=self.gateway_path,
            dry_run=self.gateway_dry_run,
            inputs=InputMaker(
                parse_bodies=self.gateway_parse_body,
                tolerated=AMBIGUITIES if "all" in tolerated else tolerated,
                max_depth=server.backend.limits.depth,
            ),
        )
        server.methods |= envoy_methods(gate)
        server.routes += forwarded_routes(gate)
        if self.gateway_dry_run:
            log.warning("dry run: gateways are told to allow every request")
