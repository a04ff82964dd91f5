"""Everything that sees each decision: metrics, the log, traces, shadow mode and the console."""

import asyncio
import os
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from regate.decisions.decider import Decider, Observer, log_decision
from regate.fronts.errors import StartError
from regate.replay.shadow import Shadow
from regate.server.decision_logs import DecisionLogs, check_collector
from regate.server.settings.groups import Settings
from regate.telemetry.metrics import Metrics, merge
from regate.telemetry.metrics.decisions import DecisionMetrics
from regate.telemetry.metrics.process import process_metrics

if TYPE_CHECKING:
    from regate.fronts.console.recent import RecentDecisions


class Observers:
    """Those of one process. Raises `StartError`."""

    def __init__(
        self,
        settings: Settings,
        decider: Decider,
        shadow: Shadow | None,
        recent: "RecentDecisions | None",
        cleanup: AsyncExitStack,
    ) -> None:
        check_destinations(settings)
        self._decider, self._shadow, self._recent = decider, shadow, recent
        self._counts = DecisionMetrics()
        # The tracer is first, since a record holds the IDs of its span.
        self._fixed = [_tracer(settings, settings.trace_url, cleanup)] if settings.trace_url else []
        self._fixed.append(self._counts.observe)
        if shadow:
            self._fixed.append(shadow.observe)
            cleanup.enter_context(shadow.running())
        if recent:
            self._fixed.append(recent.observe)
            if shadow:
                shadow.on_difference = recent.note_difference
        self._events = None
        if settings.writes_events:
            from regate.server.controlling import denial_events  # slow to import

            self._events = denial_events(settings)
            self._fixed.append(self._events.observe)
            cleanup.callback(self._events.close)
        if settings.log_level == "debug":
            self._fixed.append(log_decision)
        self._logs = DecisionLogs(settings, decider.scheduler.options)
        cleanup.push_async_callback(asyncio.to_thread, self._logs.close)

    def configure(self, settings: Settings) -> None:
        self._logs.configure(settings)
        log = self._logs.current
        self._decider.observers = [*self._fixed, *([log.observe] if log else [])]
        self._decider.records_builtins = bool(
            self._shadow or self._recent or (log and settings.decision_log_builtins)
        )

    def metrics(self) -> Metrics:
        parts = (self._counts, self._logs, self._shadow, self._events, self._recent)
        return merge([process_metrics(), *(each.metrics() for each in parts if each)])


def _trace_files(settings: Settings) -> tuple[str | None, str | None, str | None]:
    return settings.trace_ca_cert, settings.trace_client_cert, settings.trace_client_key


def _tracer(settings: Settings, url: str, cleanup: AsyncExitStack) -> Observer:
    try:
        from regate.telemetry.spans import Spans, make_exporter

        exporter = make_exporter(url, *_trace_files(settings))
    except ImportError:
        raise StartError("traces need OpenTelemetry: pip install 'regate[otel]'") from None
    except OSError as error:
        raise StartError(f"{error.filename}: {error.strerror}") from None
    spans = Spans(
        exporter,
        service_name=settings.trace_service_name,
        ratio=settings.trace_ratio,
        attributes=dict(settings.trace_attribute),
    )
    cleanup.push_async_callback(asyncio.to_thread, spans.close)
    return spans.observe


def check_destinations(settings: Settings) -> None:
    for path in filter(None, _trace_files(settings) if settings.trace_url else ()):
        if not os.access(path, os.R_OK):
            raise StartError(f"{path}, which traces need, cannot be read")
    check_collector(settings)
