"""The decision log that the settings describe, which discovery may replace by another."""

import os
from functools import partial
from threading import Event, Thread

from regate.fronts.errors import StartError
from regate.net.services import Service, ServiceError, origin_of
from regate.rego.runtime.context import Options
from regate.server.settings.fields import settings_of
from regate.server.settings.groups import DecisionLogSettings, Settings
from regate.tasks import start_thread
from regate.telemetry.log.files import ConsoleSink, FileSink
from regate.telemetry.log.formatting import Formatter
from regate.telemetry.log.outbox import Outbox, SinkError
from regate.telemetry.log.pipeline import DecisionLog
from regate.telemetry.metrics import Metrics, merge, without_gauges

_SHORTEST_FLUSH_SECONDS = 2.0


class DecisionLogs:
    """Those of one process. `options` are for the mask and drop rules."""

    def __init__(self, settings: Settings, options: Options) -> None:
        self.current: DecisionLog | None = None
        self._options = options
        self._settings: object = None
        self._replaced: dict[DecisionLog, Thread] = {}  # each with what closes it
        self._flush_seconds = max(settings.shutdown_grace, _SHORTEST_FLUSH_SECONDS)

    def configure(self, settings: Settings) -> None:
        """A log whose settings change gets a successor, and delivers what it holds.

        Raises `StartError`.
        """
        wanted = [getattr(settings, name) for name in settings_of(DecisionLogSettings)]
        wanted.append(settings.service_for("decision_log_url"))
        if wanted != self._settings:
            is_on = settings.is_logging_decisions
            self._replace(_decision_log(settings, self._options) if is_on else None)
            self._settings = wanted

    def metrics(self) -> Metrics:
        ended = [without_gauges(each.metrics()) for each in self._replaced.copy()]
        return merge([current.metrics(), *ended] if (current := self.current) else ended)

    def close(self) -> None:
        """Waits until the last records are delivered, or their time is up."""
        current, self.current = self.current, None
        if current:
            current.close(self._flush_seconds)  # not on a thread: none can start at exit
        for closing in self._replaced.values():
            closing.join()

    def _replace(self, successor: DecisionLog | None) -> None:
        if log := self.current:
            close = partial(log.close, self._flush_seconds)
            self._replaced[log] = start_thread("log-close", close, Event())
        self.current = successor


def formatter_for(settings: Settings, options: Options) -> Formatter:
    return Formatter(
        options=options,
        labels=settings.labels,
        mask_rule=settings.decision_log_mask,
        drop_rule=settings.decision_log_drop,
        masks_by_default=settings.decision_log_default_masks,
        omits_empty_bundles=settings.opa_conventions,
        has_live_inventory=bool(settings.kubeconfig),
    )


def _decision_log(settings: Settings, options: Options) -> DecisionLog:
    outboxes = [_to_file(settings, settings.decision_log)] if settings.decision_log else []
    if settings.decision_log_url:
        outboxes.append(_to_collector(settings, settings.decision_log_url))
    return DecisionLog(
        formatter_for(settings, options),
        outboxes,
        max_bytes=settings.decision_log_buffer_size,
        max_rate=settings.decision_log_max_rate,
        headers=settings.decision_log_header,
        with_calls=settings.decision_log_builtins,  # others have them recorded too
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


def check_collector(settings: Settings) -> None:
    """Only at the start. Later, records wait while a file is missing, and the uploads say so."""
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
