"""The status of each policy object: Gatekeeper's fields, and conditions for Flux."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from time import time

from regate.admission import AdmissionPolicy
from regate.admission.model.constraints import Constraint
from regate.admission.model.stored import CONSTRAINTS, StoredResource
from regate.controller.audit.findings import Tally
from regate.controller.definitions import Definitions
from regate.controller.enforcement import Enforcement
from regate.controller.kinds import EXCEPTIONS, TEMPLATES, PolicyKind, policy_kind
from regate.controller.last_good import stored_resources
from regate.controller.writer import Writer
from regate.kube.errors import ClusterError
from regate.kube.objects import (
    GroupVersionKind,
    conditions_of,
    generation_of,
    metadata_text,
    object_at,
    qualified_name,
    timestamp,
)
from regate.rego.values import Object, Value

_LONGEST_MESSAGE = 4096
_RESTAMP_SECONDS = 3600  # how old `auditTimestamp` gets while the violations stay the same
_OPERATIONS = ["audit", "mutation-webhook", "status", "webhook"]


@dataclass(frozen=True, slots=True)
class _Problem:
    code: str  # Gatekeeper's
    reason: str  # of the conditions
    message: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Statuses:
    """What is known of one revision."""

    pod: str
    policy: AdmissionPolicy
    definitions: Definitions
    unsent: Mapping[str, str]  # by API group, why the webhooks may not send what its objects match
    enforcement: Mapping[Constraint, Enforcement]
    tallies: Mapping[str, Tally]  # of the last audit, by the uid of each constraint

    def store(self, objects: list[Object], writer: Writer) -> None:
        stored = {metadata_text(each, "uid"): each for each in objects}
        places = {(x.kind, x.name): each for x, each in self.enforcement.items()}
        for resource in stored_resources(self.policy):
            if obj := stored.get(resource.uid):
                self._store(resource, obj, places.get((resource.kind, resource.name)), writer)

    def _store(
        self, resource: StoredResource, obj: Object, enforced: Enforcement | None, writer: Writer
    ) -> None:
        kind, current = policy_kind(GroupVersionKind.of(obj)), object_at(obj, "status")
        if (wanted := self._status(kind, resource)) is None:
            return
        if resource.group == CONSTRAINTS:
            reason = enforced and enforced.reason[:_LONGEST_MESSAGE]
            wanted |= {
                "enforcedBy": enforced and enforced.place,
                "enforcedByReason": reason or None,
            }
        if tally := self.tallies.get(resource.uid):
            wanted = _with_audit(wanted, tally, current)
        else:  # what an earlier leader found stands until the next audit
            wanted["conditions"] += [_untimed(each) for each in conditions_of(current, "Audited")]
        path = f"{kind.resource.path(metadata_text(obj, 'namespace'), resource.name)}/status"
        subject = f"the status of {resource.kind} {qualified_name(obj)}"
        send = partial(_send, writer, path, resource.uid, wanted, current)
        found = [resource.uid, _view(current, wanted)]
        # Gatekeeper's definitions drop the conditions, until someone replaces them with Regate's.
        writer.ensure(subject, [resource.uid, wanted], found, send, schema_may_change=True)

    def _status(self, kind: PolicyKind, resource: StoredResource) -> Object | None:
        """None while there is nothing to say yet."""
        generation, problem = generation_of(resource.value), self._problem(kind, resource)
        entry: Object = {
            "id": self.pod,
            "observedGeneration": generation,
            "operations": _OPERATIONS,
            kind.uid_field: resource.uid,
        }
        status: Object = {"observedGeneration": generation, "byPod": [entry]}
        if kind is TEMPLATES:
            defined = self._defined_by(resource)
            if not (problem or defined in self.definitions.served):
                return None
            status["created"] = bool(defined) and defined not in self.definitions.problems
        if kind.loaded_field:
            entry[kind.loaded_field] = not problem
        if not problem:
            conditions = [_condition("Ready", True, "Loaded", "", generation)]
            # It stays ready, or its expiry would stop Flux from applying what depends on it.
            if kind is EXCEPTIONS and (expires := self._expiry_of(resource)):
                entry[kind.loaded_field], message = False, f"it expired at {expires}"
                conditions.append(_condition("Expired", True, "Expired", message, generation))
            return status | {"conditions": conditions}
        message = problem.message[:_LONGEST_MESSAGE]
        label = "code" if kind is TEMPLATES or resource.group == CONSTRAINTS else "type"
        entry["errors"] = [{label: problem.code, "message": message}]
        conditions = [_condition("Ready", False, problem.reason, message, generation)]
        if problem.reason == "Invalid":  # Flux then fails at once, and not at its timeout
            conditions.append(_condition("Stalled", True, problem.reason, message, generation))
        return status | {"conditions": conditions}

    def _problem(self, kind: PolicyKind, resource: StoredResource) -> _Problem | None:
        if fault := self.policy.fault_of(resource):
            # A constraint may be fine, and have come a moment before its template was mended.
            reason = "Invalid" if resource.uid in self.policy.faults else "TemplateInvalid"
            return _Problem("ingest_error", reason, fault)
        defined = self._defined_by(resource) if kind is TEMPLATES else ""
        if problem := self.definitions.problems.get(defined):
            return _Problem("create_error", "DefinitionFailed", problem)
        if problem := self.unsent.get(resource.group):
            return _Problem("webhook_error", "WebhookFailed", problem)
        return None

    def _expiry_of(self, exception: StoredResource) -> str | None:
        expired = self.policy.exceptions.expired()
        return next((each.expires for each in expired if each.name == exception.name), None)

    def _defined_by(self, template: StoredResource) -> str:
        """Its kind, if some version of it is in force."""
        for kind, each in self.policy.templates.items():
            if kind.lower() == template.name and not each.fault:
                return kind
        return ""


def _with_audit(status: Object, tally: Tally, current: Object) -> Object:
    found = {"totalViolations": tally.total, "violations": tally.listed or None}
    found |= {"totalWaived": tally.total_waived or None, "waived": tally.waived or None}
    reason, message = ("Incomplete", "\n".join(tally.errors)) if tally.errors else ("Complete", "")
    message = message[:_LONGEST_MESSAGE]
    audited = _condition("Audited", not tally.errors, reason, message, tally.generation)
    status = status | {"conditions": [*status["conditions"], audited]}
    if tally.is_void:
        return status
    stamp = current.get("auditTimestamp")
    is_same = all(current.get(key) == found[key] for key in found)
    is_recent = type(stamp) is str and stamp > timestamp(tally.audited_at - _RESTAMP_SECONDS)
    stamp = stamp if is_same and is_recent else timestamp(tally.audited_at)
    return status | found | {"auditTimestamp": stamp}


def _condition(name: str, holds: bool, reason: str, message: str, generation: int) -> Object:
    fields = {"type": name, "status": str(holds), "reason": reason, "message": message}
    return fields | {"observedGeneration": generation}


def _untimed(condition: Object) -> Object:
    return {key: each for key, each in condition.items() if key != "lastTransitionTime"}


def _view(status: Object, wanted: Object) -> Object:
    """Its values for the wanted fields."""
    conditions = [_untimed(each) for each in conditions_of(status)]
    return {key: status.get(key) for key in wanted} | {"conditions": conditions}


def _send(writer: Writer, path: str, uid: str, wanted: Object, current: Object) -> Value:
    conditions = []
    for each in wanted["conditions"]:
        same = [
            x for x in conditions_of(current, each["type"]) if x.get("status") == each["status"]
        ]
        since = same[0].get("lastTransitionTime") if same else None
        conditions.append(each | {"lastTransitionTime": since or timestamp(time())})
    # With its uid, the patch cannot land on another object of the same name.
    patch = {"metadata": {"uid": uid}, "status": wanted | {"conditions": conditions}}
    try:
        current = object_at(writer.client.merge(path, patch), "status")
    except ClusterError as error:
        # It has just been deleted or, like Gatekeeper's SyncSet, has no status.
        if error.status != HTTPStatus.NOT_FOUND:
            raise
    return [uid, _view(current, wanted)]
