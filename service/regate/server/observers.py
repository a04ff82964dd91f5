"""Everything that sees each decision: metrics, the decision log, traces and shadow mode."""

import asyncio
import os
from contextlib import AsyncExitStack
from importlib.metadata import version

from regate.decisions.decider import Observer, log_decision
from regate.fronts.errors import StartError
from regate.net.services import Service, ServiceError, origin_of
from regate.rego.paths import path_keys
from regate.rego.runtime.context import Options
from regate.replay.shadow import Shadow
from regate.server.settings.groups import Settings
from regate.telemetry.log.files import FileSink
from regate.telemetry.log.formatting import Formatter
from regate.telemetry.log.outbox import Outbox, SinkError
from regate.telemetry.log.pipeline import DecisionLog
from regate.telemetry.metrics import Metrics, merge
from regate.telemetry.metrics.decisions import DecisionMetrics
from regate.telemetry.metrics.process import process_metrics

_SHORTEST_FLUSH_SECONDS = 2.0


class Observers:
    """Those of one process. Raises `StartError` or `RegoError`."""

    def __init__(
        self, settings: Settings, options: Options, shadow: Shadow | None, cleanup: AsyncExitStack
    ) -> None:
        counted: list[DecisionMetrics | DecisionLog | Shadow] = [DecisionMetrics()]
        self.is_logging = bool(settings.decision_log or settings.decision_log_url)
        if self.is_logging:
            counted.append(decision_log := _decision_log(settings, options))
            seconds = max(settings.shutdown_grace, _SHORTEST_FLUSH_SECONDS)
            cleanup.push_async_callback(asyncio.to_thread, decision_log.close, seconds)
        if shadow:
            counted.append(shadow)
            cleanup.enter_context(shadow.running())
        self.need_builtins = bool(shadow) or (self.is_logging and settings.decision_log_builtins)
        self.all: list[Observer] = [each.observe for each in counted]
        self._counted = counted
        if settings.log_level == "debug":
            self.all.append(log_decision)
        if settings.trace_url:
            self.all.append(_tracer(settings, settings.trace_url, cleanup))

    def metrics(self) -> Metrics:
        return merge([process_metrics(), *(each.metrics() for each in self._counted)])


def _tracer(settings: Settings, url: str, cleanup: AsyncExitStack) -> Observer:
    try:
        from regate.telemetry.spans import Spans
    except ImportError:
        raise StartError("--trace-url needs OpenTelemetry: install regate[otel]") from None
    spans = Spans(url, service_name=settings.trace_service_name, ratio=settings.trace_ratio)
    cleanup.push_async_callback(asyncio.to_thread, spans.close)
    return spans.observe


def _decision_log(settings: Settings, options: Options) -> DecisionLog:
    for rule in (settings.decision_log_mask, settings.decision_log_drop):
        path_keys(rule)  # a malformed path ends the command
    own_labels = {"id": settings.server_id, "version": version("regate")}
    formatter = Formatter(
        options=options,
        labels=dict(settings.decision_log_label) | own_labels,
        mask_rule=settings.decision_log_mask,
        drop_rule=settings.decision_log_drop,
        masks_by_default=settings.decision_log_default_masks,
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
    )


def _to_file(settings: Settings, path: str) -> Outbox:
    try:
        return Outbox(FileSink(path), max_bytes=settings.decision_log_buffer_size)
    except SinkError as error:
        raise StartError(f"--decision-log {path}: {error}") from None


def _to_collector(settings: Settings, url: str) -> Outbox:
    from regate.telemetry.log.uploads import UploadSink

    service = settings.service_for("decision_log_url") or Service(
        token_file=settings.decision_log_token_file, ca_cert=settings.decision_log_ca_cert
    )
    try:
        if origin_of(url)[0] not in ("http", "https"):
            raise ServiceError("expected an http:// or https:// URL")
        service.authorization()
        if service.ca_cert and not os.access(service.ca_cert, os.R_OK):
            raise ServiceError(f"{service.ca_cert} cannot be read")
    except ServiceError as error:
        raise StartError(f"--decision-log-url: {error}") from None
    # With only the longest pause given, the default for the shortest must give way.
    longest = settings.decision_log_max_delay
    return Outbox(
        UploadSink(url, service, max_bytes=settings.decision_log_upload_size),
        max_bytes=settings.decision_log_buffer_size,
        pause=(min(settings.decision_log_min_delay, longest), longest),
    )
