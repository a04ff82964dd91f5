"""An OpenTelemetry span for each decision. Importing this needs the `otel` extra."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from time import time_ns
from typing import Any

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from regate.decisions.decision import Decision
from regate.telemetry.metrics.labels import outcome_of, path_label

# Where inputs keep a request's headers: the gateways' first.
_HEADERS_AT = (
    ("attributes", "request", "http", "headers"),
    ("headers",),
    ("request", "headers"),
    (),
)
_EXPORT_SECONDS = 5
_PROPAGATOR = TraceContextTextMapPropagator()


class Spans:
    """A span holds nothing of the input or the result, which are not masked here."""

    def __init__(
        self,
        exporter: SpanExporter,
        *,
        service_name: str,
        ratio: float,
        attributes: Mapping[str, str],
    ) -> None:
        service = {"service.name": service_name, "service.version": version("regate"), **attributes}
        self._provider = TracerProvider(
            sampler=ParentBasedTraceIdRatio(ratio),
            resource=Resource.create(service),
            shutdown_on_exit=False,
        )
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("regate")

    def observe(self, decision: Decision) -> None:
        ended = time_ns()
        span = self._tracer.start_span(
            "regate.decide",
            _parent_of(decision),
            SpanKind.SERVER,
            start_time=ended - int(decision.seconds * 1e9),
        )
        if not span.is_recording():
            return
        ids = span.get_span_context()
        decision.trace = f"{ids.trace_id:032x}", f"{ids.span_id:016x}"
        span.set_attributes(
            {
                "opa.decision_id": decision.id,
                "regate.path": path_label(decision),
                "regate.outcome": outcome_of(decision),
                "regate.revision": decision.snapshot.revision,
            }
        )
        if decision.error:
            span.set_status(StatusCode.ERROR, decision.error.code)
        if decision.verdict and decision.verdict.ignored:
            span.set_attribute("regate.failed_open", True)
        span.end(ended)

    def close(self) -> None:
        self._provider.shutdown()


def make_exporter(
    url: str, authority: str | None, chain: str | None, key: str | None
) -> SpanExporter:
    """The last three are files. Raises `OSError`."""
    contents = [Path(each).read_bytes() if each else None for each in (authority, key, chain)]
    scheme, _, address = url.partition("://")
    if not scheme.startswith("grpc"):
        return OTLPSpanExporter(url, authority, key, chain, timeout=_EXPORT_SECONDS)
    from grpc import ssl_channel_credentials
    from opentelemetry.exporter.otlp.proto.grpc import trace_exporter

    credentials = ssl_channel_credentials(*contents) if scheme == "grpcs" else None
    return trace_exporter.OTLPSpanExporter(
        address, not credentials, credentials, timeout=_EXPORT_SECONDS
    )


def _parent_of(decision: Decision) -> Context:
    if decision.origin and (own := decision.origin.header("traceparent")):
        return _PROPAGATOR.extract({"traceparent": own}, Context())
    for keys in _HEADERS_AT:
        headers: Any = decision.input
        for key in keys:
            headers = headers.get(key) if type(headers) is dict else None
        if type(headers) is dict:
            parent = headers.get("traceparent") or headers.get("Traceparent")
            if type(parent) is list:
                parent = parent[0]
            if type(parent) is str:
                return _PROPAGATOR.extract({"traceparent": parent}, Context())
    return Context()
