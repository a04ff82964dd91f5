"""An Event for each denial, written beside the decisions and never in their way."""

from collections import OrderedDict
from dataclasses import dataclass, field
from http import HTTPStatus
from threading import Event, Lock
from time import time
from typing import NamedTuple
from uuid import uuid4

import structlog

from regate.admission.review.kinds import ADMIT, MUTATE
from regate.controller.kinds import EVENTS
from regate.decisions.decision import Decision
from regate.kube.client import ClusterClient
from regate.kube.errors import ClusterError
from regate.kube.objects import metadata_text, object_at, timestamp
from regate.rego.values import Object
from regate.tasks import start_thread
from regate.telemetry.metrics.families import Family, Metrics

_PAUSE_SECONDS = 0.1  # between writes
_REPEAT_SECONDS = 10.0  # between writes of one Event
_REMEMBERED = 1000
_LONGEST_MESSAGE = 1024
_WRITES = Family("regate_events_total", "Events for denials.", "counter", ("outcome",))

log = structlog.get_logger()


class _Denial(NamedTuple):
    api_version: str
    kind: str
    namespace: str
    name: str
    user: str
    constraint_kind: str
    constraint: str
    message: str


@dataclass(slots=True)
class _Series:
    """A controller that is denied tries again and again, which makes one Event with a count."""

    name: str = field(default_factory=lambda: f"regate.{uuid4().hex}")
    first: float = field(default_factory=time)
    count: int = 0
    written_count: int = 0
    due: float = 0


class Events:
    def __init__(self, client: ClusterClient, pod: str) -> None:
        self._client, self._pod = client, pod
        self._series: OrderedDict[_Denial, _Series] = OrderedDict()
        self._outcomes = dict.fromkeys(("written", "failed", "dropped"), 0)
        self._complaint: int | None = 0  # the status of the last refusal
        self._lock, self._closed, self._news = Lock(), Event(), Event()
        start_thread("events", self._run, self._closed)

    def observe(self, decision: Decision) -> None:
        verdict = decision.verdict
        if not verdict or verdict.allowed or decision.path not in (ADMIT, MUTATE):
            return
        request = object_at(decision.input, "request")
        if request.get("dryRun"):
            return
        subject = _subject(request)
        with self._lock:
            for each in (each for each in verdict.violations if each.action == "deny"):
                denial = _Denial(*subject, each.kind, each.constraint, _cut(each.message))
                self._series.setdefault(denial, _Series()).count += 1
                self._series.move_to_end(denial)
            while len(self._series) > _REMEMBERED:
                self._outcomes["dropped"] += not self._series.popitem(last=False)[1].due
        self._news.set()

    def metrics(self) -> Metrics:
        return {_WRITES: {(outcome,): count for outcome, count in self._outcomes.items()}}

    def close(self) -> None:
        self._closed.set()
        self._news.set()

    def _run(self) -> None:
        while not self._closed.wait(_PAUSE_SECONDS):
            self._news.clear()
            with self._lock:
                behind = [x for x in self._series.items() if x[1].count > x[1].written_count]
            if not behind:
                self._news.wait()
                continue
            denial, series = min(behind, key=lambda each: each[1].due)
            if series.due < time():
                self._write(denial, series)

    def _write(self, denial: _Denial, series: _Series) -> None:
        event, namespace = self._event(denial, series), denial.namespace or "default"
        series.written_count, series.due = event["count"], time() + _REPEAT_SECONDS
        try:
            self._send(namespace, event, is_new=series.written_count == 1)
        except ClusterError as error:
            self._outcomes["failed"] += 1
            if self._complaint != error.status:
                log.warning("an Event could not be written", error=error.message)
            self._complaint = error.status
        else:
            self._outcomes["written"] += 1

    def _send(self, namespace: str, event: Object, *, is_new: bool) -> None:
        if not is_new:
            patch = {key: event[key] for key in ("count", "lastTimestamp")}
            try:
                self._client.merge(EVENTS.path(namespace, event["metadata"]["name"]), patch)
                return
            except ClusterError as error:
                if error.status != HTTPStatus.NOT_FOUND:
                    raise
        self._client.create(EVENTS.path(namespace), event)

    def _event(self, denial: _Denial, series: _Series) -> Object:
        annotations = {  # Gatekeeper's, which its users filter by
            "process": "admission",
            "event_type": "violation",
            "constraint_kind": denial.constraint_kind,
            "constraint_name": denial.constraint,
            "constraint_action": "deny",
            "resource_kind": denial.kind,
            "resource_namespace": denial.namespace,
            "resource_name": denial.name,
            "request_username": denial.user,
        }
        involved = {"apiVersion": denial.api_version, "kind": denial.kind, "name": denial.name}
        fields = {
            "metadata": {"name": series.name, "annotations": annotations},
            "involvedObject": involved | {"namespace": denial.namespace},
            "type": "Warning",
            "reason": "FailedAdmission",
            "message": _cut(f"denied: [{denial.constraint}] {denial.message}"),
            "source": {"component": "regate"},
            "reportingComponent": "regate",
            "reportingInstance": self._pod,
            "count": series.count,
            "firstTimestamp": timestamp(series.first),
            "lastTimestamp": timestamp(time()),
        }
        return EVENTS.whole(fields)


def _subject(request: Object) -> tuple[str, str, str, str, str]:
    kind, obj = object_at(request, "kind"), request.get("object")
    api_version = f"{kind.get('group') or ''}/{kind.get('version')}".lstrip("/")
    is_namespace = (api_version, kind.get("kind")) == ("v1", "Namespace")
    # A generated name differs at each try.
    name = request.get("name") or metadata_text(obj, "name")
    if request.get("operation") == "CREATE":
        name = metadata_text(obj, "generateName") or name
    namespace = "" if is_namespace else request.get("namespace") or ""
    user = object_at(request, "userInfo").get("username") or ""
    return _cut(api_version), _cut(kind.get("kind")), _cut(namespace), _cut(name), _cut(user)


def _cut(text: object) -> str:
    return str(text)[:_LONGEST_MESSAGE]
