"""The decision log."""

from __future__ import annotations

import asyncio
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from uuid import uuid4

from regate.fronts.errors import StartError
from regate.server.feature import Feature, Server
from regate.server.features.admission import Admission
from regate.server.features.metrics import Monitoring
from regate.server.options import repeated, switch, value
from regate.server.parsers import parse_count, parse_pause, parse_size

if TYPE_CHECKING:
    from regate.net.services import Service
    from regate.telemetry.log.outbox import Outbox

_SHORTEST_FLUSH_SECONDS = 2.0


def parse_label(text: str) -> tuple[str, str]:
    name, has_value, label = text.partition("=")
    if not (name and has_value):
        raise ValueError(f"{text!r} is not NAME=VALUE")
    return name, label


@dataclass(kw_only=True)
class DecisionLogging(Feature):
    decision_log: str | None = value(
        None, str, "FILE", "Append a JSON line for each decision. With -, to standard output."
    )
    decision_log_url: str | None = value(
        None, str, "URL", "Upload decisions to this endpoint of OPA's decision log API."
    )
    decision_log_token_file: str | None = value(
        None, str, "FILE", "A bearer token for the uploads."
    )
    decision_log_ca_cert: str | None = value(
        None, str, "FILE", "The authority that signed the collector's certificate."
    )
    decision_log_upload_size: int = value(
        "32KiB", parse_size, "SIZE", "The largest upload, after compression."
    )
    decision_log_min_delay: float = value(
        "1s", parse_pause, "DURATION", "The shortest pause between rounds of uploads."
    )
    decision_log_max_delay: float = value(
        "5s", parse_pause, "DURATION", "The longest pause between rounds of uploads."
    )
    decision_log_buffer_size: int = value(
        "64MiB", parse_size, "SIZE", "How much may wait in a buffer before records are dropped."
    )
    decision_log_max_rate: int | None = value(
        None, parse_count, "N", "Log at most this many decisions a second, and drop the rest."
    )
    decision_log_mask: str = value(
        "system/log/mask", str, "PATH", "The rule that says what to remove from a record."
    )
    decision_log_drop: str = value(
        "system/log/drop", str, "PATH", "The rule that says which decisions to leave out."
    )
    decision_log_default_masks: bool = switch(
        True, "Mask authorization headers, cookies and the data of Secrets."
    )
    decision_log_builtins: bool = switch(
        False, "Record the results of non-deterministic built-ins, for regate replay."
    )
    decision_log_label: tuple[tuple[str, str], ...] = repeated(
        "NAME=VALUE", "A label for every record.", parse_label
    )
    # Made with the settings, so that every worker of one server has the same.
    server_id: str = field(init=False, default_factory=lambda: str(uuid4()))

    async def start(self, server: Server) -> None:
        if not (self.decision_log or self.decision_log_url):
            return
        from importlib.metadata import version

        from regate.rego.paths import path_keys
        from regate.telemetry.log.formatting import Formatter
        from regate.telemetry.log.pipeline import DecisionLog

        for rule in (self.decision_log_mask, self.decision_log_drop):
            path_keys(rule)  # a malformed path ends the command
        settings, decider = server.settings, server.backend.decider
        labels = dict(self.decision_log_label) | {
            "id": self.server_id,
            "version": version("regate"),
        }
        formatter = Formatter(
            evaluator=decider.evaluator,
            labels=labels,
            mask_rule=self.decision_log_mask,
            drop_rule=self.decision_log_drop,
            masks_by_default=self.decision_log_default_masks,
            has_live_inventory=bool(settings.feature(Admission).kubeconfig),
        )
        outboxes = [self._to_file(self.decision_log)] if self.decision_log else []
        if self.decision_log_url:
            outboxes.append(self._to_collector(self.decision_log_url, settings.log_service))
        decisions = DecisionLog(
            formatter,
            outboxes,
            max_bytes=self.decision_log_buffer_size,
            max_rate=self.decision_log_max_rate,
        )
        seconds = max(settings.shutdown_grace, _SHORTEST_FLUSH_SECONDS)
        server.cleanup.push_async_callback(asyncio.to_thread, decisions.close, seconds)
        server.observers.append(decisions.observe)
        settings.feature(Monitoring).sources.append(decisions.metrics)
        decider.is_logged = True
        decider.records_builtins |= self.decision_log_builtins

    def _to_file(self, path: str) -> Outbox:
        from regate.telemetry.log.files import FileSink
        from regate.telemetry.log.outbox import Outbox, SinkError

        try:
            return Outbox(FileSink(path), max_bytes=self.decision_log_buffer_size)
        except SinkError as error:
            raise StartError(f"--decision-log {path}: {error}") from None

    def _to_collector(self, url: str, service: Service | None) -> Outbox:
        from regate.net.services import Service, ServiceError, origin_of
        from regate.telemetry.log.outbox import Outbox
        from regate.telemetry.log.uploads import UploadSink

        service = service or Service(
            token_file=self.decision_log_token_file, ca_cert=self.decision_log_ca_cert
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
        longest = self.decision_log_max_delay
        return Outbox(
            UploadSink(url, service, max_bytes=self.decision_log_upload_size),
            max_bytes=self.decision_log_buffer_size,
            pause=(min(self.decision_log_min_delay, longest), longest),
        )
