"""An OpenTelemetry span for each decision. Importing this needs the `otel` extra."""

from importlib.metadata import version
from time import time_ns
from typing import Any

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from regate.decisions.decision import Decision
from regate.telemetry.metrics.labels import QUERY, outcome_of, path_label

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

    def __init__(self, url: str, *, service_name: str, ratio: float) -> None:
        self._provider = TracerProvider(
            sampler=ParentBasedTraceIdRatio(ratio),
            resource=Resource.create(
                {"service.name": service_name, "service.version": version("regate")}
            ),
            shutdown_on_exit=False,
        )
        exporter = OTLPSpanExporter(endpoint=url, timeout=_EXPORT_SECONDS)
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("regate")

    def observe(self, decision: Decision) -> None:
        ended = time_ns()
        span = self._tracer.start_span(
            "regate.decide",
            _parent_in(decision.input),
            SpanKind.SERVER,
            start_time=ended - int(decision.seconds * 1e9),
        )
        if not span.is_recording():
            return
        snapshot, is_query = decision.snapshot, decision.query is not None
        span.set_attributes(
            {
                "opa.decision_id": decision.id,
                "regate.path": QUERY if is_query else path_label(snapshot.policy, decision.path),
                "regate.outcome": outcome_of(decision),
                "regate.revision": snapshot.revision,
            }
        )
        if decision.error:
            span.set_status(StatusCode.ERROR, decision.error.code)
        if decision.verdict and decision.verdict.ignored:
            span.set_attribute("regate.failed_open", True)
        span.end(ended)

    def close(self) -> None:
        self._provider.shutdown()


def _parent_in(input: Any) -> Context:
    for keys in _HEADERS_AT:
        headers = input
        for key in keys:
            headers = headers.get(key) if type(headers) is dict else None
        if type(headers) is dict:
            parent = headers.get("traceparent") or headers.get("Traceparent")
            if type(parent) is list:
                parent = parent[0]
            if type(parent) is str:
                return _PROPAGATOR.extract({"traceparent": parent}, Context())
    return Context()
