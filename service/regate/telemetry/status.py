"""OPA's status API: the report, the thread that sends it, and the metrics made from it."""

from collections.abc import Callable, Iterable, Mapping
from itertools import accumulate
from threading import Event
from typing import Any

from regate.logs import Logger
from regate.net import OPA_VERSION
from regate.net.services import Service, ServiceError, public_url, request
from regate.rego.values import Object
from regate.rego.values.json_codec import encode_json
from regate.store.sources import Source
from regate.tasks import Backoff, start_thread
from regate.telemetry.log.records import format_timestamp
from regate.telemetry.metrics import Family, Metrics

_NEVER = "0001-01-01T00:00:00Z"
_REQUEST_SECONDS = 30
_LEAST_PAUSE_SECONDS = 0.1  # so that a burst of news makes one report
_BY_NAME = ("name",)

_INFO = Family("opa_info", "The version of OPA that Regate follows.", "gauge", ("version",))
_PLUGINS = Family("plugin_status_gauge", "Each plugin's state.", "gauge", ("name", "status"))
_LOADS = Family("bundle_loaded_counter", "Bundles that went live.", "untyped", _BY_NAME)
_FAILURES = Family(
    "bundle_failed_load_counter", "Downloads and loads that failed.", "untyped", ("name", "code")
)
_ACTIVATED = Family(
    "last_success_bundle_activation",
    "When it went live, in ns.",
    "gauge",
    ("name", "active_revision"),
)
_TIMES = {
    "requested_at": Family(
        "last_bundle_request", "When it was asked for, in ns.", "gauge", _BY_NAME
    ),
    "answered_at": Family("last_success_bundle_request", "When that worked.", "gauge", _BY_NAME),
    "downloaded_at": Family("last_success_bundle_download", "When it came.", "gauge", _BY_NAME),
}

log = Logger()


def plugin_state(is_ready: bool) -> str:
    return "OK" if is_ready else "NOT_READY"


def status_report(
    labels: Mapping[str, str],
    sources: Iterable[Source],
    discovery: Source | None,
    plugins: Mapping[str, bool],
    metrics: Metrics,
) -> Object:
    report: Object = {"labels": dict(labels)}
    if bundles := {each.name: _bundle_status(each) for each in sources if each.name}:
        report["bundles"] = bundles
    if discovery:
        report["discovery"] = _bundle_status(discovery)
    if "decision_logs" in plugins:
        report["decision_logs"] = {}
    families = {each.name: _family_json(each, series) for each, series in metrics.items() if series}
    report["metrics"] = {"prometheus": families}
    report["plugins"] = {name: {"state": plugin_state(each)} for name, each in plugins.items()}
    return report


def status_metrics(sources: Iterable[Source], plugins: Mapping[str, bool]) -> Metrics:
    named = {each.name: each.history for each in sources if each.name}.items()
    return {
        _INFO: {(OPA_VERSION,): 1},
        _PLUGINS: {(name, plugin_state(each)): 1 for name, each in plugins.items()},
        _LOADS: {(name,): each.loads for name, each in named},
        _FAILURES: {(name, "bundle_error"): each.failures for name, each in named},
        _ACTIVATED: {(name, each.revision): each.activated_at for name, each in named},
        **{
            family: {(name,): getattr(each, field) for name, each in named}
            for field, family in _TIMES.items()
        },
    }


def _bundle_status(source: Source) -> Object:
    history, rejection = source.history, source.rejection
    times = {
        "last_successful_activation": history.activated_at,
        "last_successful_download": history.downloaded_at,
        "last_successful_request": history.answered_at,
        "last_request": history.requested_at,
    }
    message = source.problem or (rejection and rejection.summary())
    optional = {
        "active_revision": history.revision,
        "type": history.downloaded_at and ("delta" if history.is_delta else "snapshot"),
        "size": history.size,
        "code": message and "bundle_error",
        "message": message,
        "errors": rejection and [each.as_json() for each in rejection.errors],
        "http_code": history.http_status,
    }
    return {
        "name": source.name,
        **{name: format_timestamp(ns) if ns else _NEVER for name, ns in times.items()},
        **{name: value for name, value in optional.items() if value},
        "metrics": {"timer_bundle_request_ns": round(history.request_seconds * 1e9)},
    }


def _family_json(family: Family, series: Mapping[tuple[str, ...], Any]) -> Object:
    """As protobuf's JSON has Prometheus's `MetricFamily`."""
    samples = []
    for labels, value in series.items():
        content: Object = {"value": value}
        if family.kind == "histogram":
            counts = list(map(str, accumulate(value[:-1])))
            pairs = zip(counts, family.bounds, strict=False)
            buckets = [{"cumulativeCount": count, "upperBound": bound} for count, bound in pairs]
            content = {"sampleCount": counts[-1], "sampleSum": value[-1], "bucket": buckets}
        named = [{"name": n, "value": text} for n, text in zip(family.labels, labels, strict=True)]
        samples.append({"label": named, family.kind: content})
    return {
        "name": family.name,
        "help": family.help,
        "type": family.kind.upper(),
        "metric": samples,
    }


class StatusReporter:
    """Sends the latest report whenever it is told of news. One that fails is tried again."""

    def __init__(
        self, report: Callable[[], Object], url: str | None, service: Service, *, to_console: bool
    ) -> None:
        self._report, self._url, self._service, self._to_console = report, url, service, to_console
        self._has_news, self._closed = Event(), Event()
        self._problem: str | None = None
        self._has_news.set()
        start_thread("status", self._run, self._closed)

    def notify(self) -> None:
        self._has_news.set()

    def close(self) -> None:
        self._closed.set()
        self._has_news.set()

    def _run(self) -> None:
        backoff = Backoff(60)
        while self._has_news.wait() and not self._closed.is_set():
            self._has_news.clear()
            report = self._report()
            if self._to_console:
                log.info("Status Log", type="openpolicyagent.org/status", **report)
            while self._url and (error := self._send(self._url, report)):
                if self._closed.wait(max(backoff.next_pause(), error.retry_after)):
                    return
                report = self._report()
            backoff.reset()
            self._closed.wait(_LEAST_PAUSE_SECONDS)

    def _send(self, url: str, report: Object) -> ServiceError | None:
        headers, body = {"Content-Type": "application/json"}, encode_json(report)
        try:
            reply = request(
                self._service,
                url,
                method="POST",
                headers=headers,
                body=body,
                seconds=_REQUEST_SECONDS,
            )
            if reply.status // 100 != 2:
                raise reply.refusal()
        except ServiceError as error:
            if str(error) != self._problem:
                log.error("a status report failed", url=public_url(url), error=str(error))
            self._problem = str(error)
            return error
        self._problem = None
        return None
