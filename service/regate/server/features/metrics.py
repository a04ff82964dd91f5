"""Prometheus metrics, on /metrics."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from regate.server.feature import Feature, Leader, Server

if TYPE_CHECKING:
    from regate.server.workers.totals import Totals
    from regate.telemetry.metrics import Metrics


@dataclass(kw_only=True)
class Monitoring(Feature):
    # Other features add theirs. Each is called for every scrape, on the event loop.
    sources: list[Callable[[], Metrics]] = field(init=False, default_factory=list)

    async def lead(self, leader: Leader) -> None:
        from regate.server.workers.totals import Totals
        from regate.telemetry.metrics.process import process_metrics
        from regate.telemetry.metrics.reloads import ReloadMetrics

        reloads = ReloadMetrics(leader.live.status)
        leader.cleanup.enter_context(leader.live.listening(reloads.observe))
        self.sources.append(reloads.metrics)
        if leader.crew:
            self.sources.append(process_metrics)
            totals = Totals(leader.crew)
            leader.run_in_background(totals.keep_current())
            leader.crew.answer("metrics", partial(self._render_all, totals))

    async def start(self, server: Server) -> None:
        from regate.fronts.http import Request, Response, Route
        from regate.telemetry.metrics.decisions import DecisionMetrics
        from regate.telemetry.metrics.families import CONTENT_TYPE, render
        from regate.telemetry.metrics.process import process_metrics

        decisions = DecisionMetrics()
        server.observers.append(decisions.observe)
        self.sources += [decisions.metrics, process_metrics]
        if supervisor := server.supervisor:
            supervisor.answer("metrics", self.snapshot)

        async def scrape(_request: Request) -> Response:
            text = await supervisor.ask("metrics") if supervisor else render(self.snapshot())
            return Response(text, 200, CONTENT_TYPE)

        server.routes.append(Route("/metrics", scrape, methods=("GET", "HEAD")))

    def snapshot(self) -> Metrics:
        """The metrics of this process, as plain values."""
        from regate.telemetry.metrics import merge

        return merge(source() for source in self.sources)

    async def _render_all(self, totals: Totals) -> bytes:
        from regate.telemetry.metrics import merge, render

        return render(merge([await totals.read(), self.snapshot()]))
