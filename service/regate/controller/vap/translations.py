"""Keeps a translation of each constraint, made aside so that no reload or review waits for it."""

from collections.abc import Callable
from dataclasses import replace
from threading import Event
from time import monotonic
from typing import NamedTuple

from regate.admission import AdmissionPolicy
from regate.admission.model.constraints import Constraint
from regate.admission.model.packs import is_shipped
from regate.bundles.resources import Resource
from regate.controller.jobs.process import JobProcess
from regate.controller.vap.job import Translation, TranslationJob
from regate.kube.objects import DEFINITION
from regate.rego.values import Object
from regate.tasks import start_thread

_RETRY_SECONDS = 30.0


class _Inputs(NamedTuple):
    """All that a translation follows from, besides the constraint and its template."""

    exceptions: list[Object]
    excluded_namespaces: tuple[str, ...]
    definitions: list[Object]


class _Made(NamedTuple):
    inputs: _Inputs
    translation: Translation
    retry_at: float | None = None  # if its process failed


class Translations:
    """A reload keeps the `Constraint` of an unchanged object, and with it its translation."""

    def __init__(self, job: TranslationJob) -> None:
        self._job, self._process = job, JobProcess()
        self._made: dict[Constraint, _Made] = {}
        self._wanted: AdmissionPolicy | None = None
        self._due, self._closed = Event(), Event()

    def start(self, finished: Callable[[], object]) -> None:
        start_thread("translation", lambda: self._run(finished), self._closed)

    def close(self) -> None:
        self._closed.set()
        self._due.set()
        self._process.kill()

    def want(self, policy: AdmissionPolicy) -> None:
        self._wanted = policy
        self._due.set()

    def of(self, policy: AdmissionPolicy) -> dict[Constraint, Translation]:
        """Those that are ready, and hold for this revision at this time."""
        made, found = self._made, {}
        for constraint, inputs in _inputs(policy).items():
            if constraint.fault:
                found[constraint] = Translation(reason="it is broken")
            elif (known := made.get(constraint)) and known.inputs == inputs:
                found[constraint] = known.translation
        return found

    def _run(self, finished: Callable[[], object]) -> None:
        while self._due.wait() and not self._closed.is_set():
            self._due.clear()
            policy, self._wanted = self._wanted, None
            if policy and self._translate(policy):
                finished()

    def _translate(self, policy: AdmissionPolicy) -> bool:
        """True if there was anything to do."""
        inputs = {each: given for each, given in _inputs(policy).items() if not each.fault}
        self._made = {each: made for each, made in self._made.items() if each in inputs}
        due = {each: given for each, given in inputs.items() if self._is_due(each, given)}
        if not due:
            return False
        results, made = self._process.run(self._job_for(policy, due)), {}
        for each, given in due.items():
            if not isinstance(results, str) and (result := results.get((each.kind, each.name))):
                made[each] = _Made(given, result)
            else:
                cause = results if isinstance(results, str) else "it did not load"
                failure = Translation(reason=f"its translation failed: {cause}")
                made[each] = _Made(given, failure, monotonic() + _RETRY_SECONDS)
        self._made = self._made | made
        return True

    def _is_due(self, constraint: Constraint, inputs: _Inputs) -> bool:
        if not (made := self._made.get(constraint)) or made.inputs != inputs:
            return True
        return made.retry_at is not None and monotonic() > made.retry_at

    def _job_for(self, policy: AdmissionPolicy, due: dict[Constraint, _Inputs]) -> TranslationJob:
        templates, shared = {each.template for each in due}, next(iter(due.values()))
        waiving = [value for each in due.values() for value in each.exceptions]
        resources = [
            *(each.resource for each in templates if not is_shipped(each.resource)),
            *(each.resource for each in due),
            *(each.resource for each in policy.exceptions.all if each.resource.value in waiving),
            *(Resource(each, "bundle") for each in shared.definitions),
        ]
        return replace(
            self._job,
            sources=self._job.sources.of(resources, templates),
            excluded_namespaces=(*shared.excluded_namespaces, *self._job.excluded_namespaces),
        )


def _inputs(policy: AdmissionPolicy) -> dict[Constraint, _Inputs]:
    expired, excluded = policy.exceptions.expired(), policy.excluded_namespaces["webhook"]
    definitions = [each for each in policy.seeds if each["kind"] == DEFINITION.kind]
    found = {}
    for each in policy.constraints:
        named = policy.exceptions.of(each.kind, each.name)
        waiving = [x.resource.value for x in named if x not in expired]
        found[each] = _Inputs(waiving, excluded, definitions)
    return found
