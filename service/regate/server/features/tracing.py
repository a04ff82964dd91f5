"""OpenTelemetry traces."""

import asyncio
from dataclasses import dataclass
from urllib.parse import urlsplit

from regate.fronts.errors import StartError
from regate.server.feature import Feature, Server
from regate.server.options import value


def _parse_endpoint(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected an http:// or https:// URL")
    return text if parts.path.strip("/") else parts._replace(path="/v1/traces").geturl()


def _parse_ratio(text: str) -> float:
    if not text.strip().replace(".", "", 1).isdecimal() or float(text) > 1:
        raise ValueError(f"{text!r} is not a number from 0 to 1")
    return float(text)


@dataclass(kw_only=True)
class Tracing(Feature):
    trace_url: str | None = value(
        None, _parse_endpoint, "URL", "Send a span for each decision to this OTLP/HTTP receiver."
    )
    trace_ratio: float = value(
        "1", _parse_ratio, "RATIO", "The share of decisions traced, of those with no traceparent."
    )
    trace_service_name: str = value("regate", str, "NAME", "The service that spans name.")

    async def start(self, server: Server) -> None:
        if not self.trace_url:
            return
        try:
            from regate.telemetry.spans import Spans
        except ImportError:
            raise StartError("--trace-url needs OpenTelemetry: install regate[otel]") from None

        spans = Spans(self.trace_url, service_name=self.trace_service_name, ratio=self.trace_ratio)
        server.observers.append(spans.observe)
        server.cleanup.push_async_callback(asyncio.to_thread, spans.close)
