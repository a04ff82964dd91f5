"""Everything that sees each decision: metrics, the decision log, traces and shadow mode."""

import asyncio
import os
from contextlib import AsyncExitStack

from regate.decisions.decider import Decider, Observer, log_decision
from regate.fronts.errors import StartError
from regate.net.services import Service, ServiceError, origin_of
from regate.rego.runtime.context import Options
from regate.replay.shadow import Shadow
from regate.server.settings.fields import settings_of
from regate.server.settings.groups import DecisionLogSettings, Settings
from regate.telemetry.log.files import ConsoleSink, FileSink
from regate.telemetry.log.formatting import Formatter
from regate.telemetry.log.outbox import Outbox, SinkError
from regate.telemetry.log.pipeline import DecisionLog
from regate.telemetry.metrics import Metrics, merge, without_gauges
from regate.telemetry.metrics.decisions import DecisionMetrics
from regate.telemetry.metrics.process import process_metrics

_SHORTEST_FLUSH_SECONDS = 2.0


class Observers:
    """Those of one process. Raises `StartError`."""

    def __init__(
        self, settings: Settings, decider: Decider, shadow: Shadow | None, cleanup: AsyncExitStack
    ) -> None:
        check_destinations(settings)
        self._decider, self._shadow = decider, shadow
        self._counts = DecisionMetrics()
        # The tracer is first, since a record holds the IDs of its span.
        self._fixed = [_tracer(settings, settings.trace_url, cleanup)] if settings.trace_url else []
        self._fixed.append(self._counts.observe)
        if shadow:
            self._fixed.append(shadow.observe)
            cleanup.enter_context(shadow.running())
        self._events = None
        if settings.writes_events:
            from regate.server.controlling import denial_events  # slow to import

            self._events = denial_events(settings)
            self._fixed.append(self._events.observe)
            cleanup.callback(self._events.close)
        if settings.log_level == "debug":
            self._fixed.append(log_decision)
        self._log: DecisionLog | None = None
        self._log_settings: object = None
        self._replaced: list[DecisionLog] = []  # their counts still count
        self._closing: list[asyncio.Task[None]] = []
        self._flush_seconds = max(settings.shutdown_grace, _SHORTEST_FLUSH_SECONDS)
        cleanup.push_async_callback(self._close)

    def configure(self, settings: Settings) -> None:
        """A decision log whose settings change gets a successor, and delivers what it holds."""
        wanted = [getattr(settings, name) for name in settings_of(DecisionLogSettings)]
        wanted.append(settings.service_for("decision_log_url"))
        if wanted == self._log_settings:
            return
        options, is_on = self._decider.scheduler.options, settings.is_logging_decisions
        self._replace_log(_decision_log(settings, options) if is_on else None)
        self._log_settings = wanted
        self._decider.observers = [*self._fixed, *([self._log.observe] if self._log else [])]
        self._decider.records_builtins = bool(self._shadow) or (
            is_on and settings.decision_log_builtins
        )

    def metrics(self) -> Metrics:
        parts = (self._counts, self._log, self._shadow, self._events)
        counting = (each.metrics() for each in parts if each)
        ended = (without_gauges(each.metrics()) for each in self._replaced)
        return merge([process_metrics(), *counting, *ended])

    def _replace_log(self, successor: DecisionLog | None) -> None:
        if self._log:
            self._replaced.append(self._log)
            self._closing.append(
                asyncio.create_task(asyncio.to_thread(self._log.close, self._flush_seconds))
            )
        self._log = successor

    async def _close(self) -> None:
        self._replace_log(None)
        await asyncio.gather(*self._closing)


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


def _decision_log(settings: Settings, options: Options) -> DecisionLog:
    formatter = Formatter(
        options=options,
        labels=settings.labels,
        mask_rule=settings.decision_log_mask,
        drop_rule=settings.decision_log_drop,
        masks_by_default=settings.decision_log_default_masks,
        omits_empty_bundles=settings.opa_conventions,
        has_live_inventory=bool(settings.kubeconfig),
    )
    outboxes = [_to_file(settings, settings.decision_log)] if settings.decision_log else []
    if settings.decision_log_url:
        outboxes.append(_to_collector(settings, settings.decision_log_url))
    return DecisionLog(
        formatter,
        outboxes,
        max_bytes=settings.decision_log_buffer_size,
        max_rate=settings.decision_log_max_rate,
        headers=settings.decision_log_header,
    )


def _to_file(settings: Settings, path: str) -> Outbox:
    try:
        sink = ConsoleSink() if path == "-" and settings.opa_conventions else FileSink(path)
        return Outbox(sink, max_bytes=settings.decision_log_buffer_size)
    except SinkError as error:
        raise StartError(f"--decision-log {path}: {error}") from None


def _collector(settings: Settings) -> Service:
    return settings.service_for("decision_log_url") or Service(
        token_file=settings.decision_log_token_file, ca_cert=settings.decision_log_ca_cert
    )


def check_destinations(settings: Settings) -> None:
    """Only at the start. Later, records wait while a file is missing, and the uploads say so."""
    for path in filter(None, _trace_files(settings) if settings.trace_url else ()):
        if not os.access(path, os.R_OK):
            raise StartError(f"{path}, which traces need, cannot be read")
    if not (url := settings.decision_log_url):
        return
    service = _collector(settings)
    try:
        if origin_of(url)[0] not in ("http", "https"):
            raise ServiceError("expected an http:// or https:// URL")
        service.authorization()
        if service.ca_cert and not os.access(service.ca_cert, os.R_OK):
            raise ServiceError(f"{service.ca_cert} cannot be read")
    except ServiceError as error:
        raise StartError(f"--decision-log-url: {error}") from None


def _to_collector(settings: Settings, url: str) -> Outbox:
    from regate.telemetry.log.uploads import UploadSink

    # With only the longest pause given, the default for the shortest must give way.
    longest = settings.decision_log_max_delay
    return Outbox(
        UploadSink(url, _collector(settings), max_bytes=settings.decision_log_upload_size),
        max_bytes=settings.decision_log_buffer_size,
        pause=(min(settings.decision_log_min_delay, longest), longest),
    )
