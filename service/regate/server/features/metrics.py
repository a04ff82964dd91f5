"""Prometheus metrics, on /metrics."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from regate.server.feature import Feature, Server

if TYPE_CHECKING:
    from regate.decisions.live import LivePolicy
    from regate.decisions.metrics import Metrics


@dataclass(kw_only=True)
class Monitoring(Feature):
    # Other features add theirs. Each is called for every scrape, on the event loop.
    sources: list[Callable[[], Metrics]] = field(init=False, default_factory=list)

    async def start(self, server: Server) -> None:
        from regate.decisions.metrics.decisions import DecisionMetrics
        from regate.decisions.metrics.families import CONTENT_TYPE, render
        from regate.decisions.metrics.process import process_metrics
        from regate.fronts.http import Request, Response, Route

        decisions = DecisionMetrics()
        server.observers.append(decisions.observe)
        self.sources += [decisions.metrics, process_metrics]
        self.count_reloads(server.backend.decider.live, server.cleanup)

        def scrape(_request: Request) -> Response:
            return Response(render(self.snapshot()), 200, CONTENT_TYPE)

        server.routes.append(Route("/metrics", scrape, methods=("GET", "HEAD")))

    def count_reloads(self, live: LivePolicy, cleanup: AsyncExitStack) -> None:
        from regate.decisions.metrics.reloads import ReloadMetrics

        reloads = ReloadMetrics(live.status)
        cleanup.enter_context(live.listening(reloads.observe))
        self.sources.append(reloads.metrics)

    def snapshot(self) -> Metrics:
        """The metrics of this process, as plain values."""
        from regate.decisions.metrics import merge

        return merge(source() for source in self.sources)
