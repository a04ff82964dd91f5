"""The controller's metrics. Those that Gatekeeper's dashboards read keep their names."""

from collections import Counter

from regate.admission import AdmissionPolicy
from regate.admission.model.stored import StoredResource
from regate.controller.audit.findings import Outcome
from regate.telemetry.metrics.families import Family, Metrics

_ACTIONS = ("deny", "dryrun", "scoped", "warn")


def _gauge(name: str, help: str, *labels: str) -> Family:
    return Family(name, help, "gauge", labels, is_shared=True)


_LEADER = _gauge("regate_controller_leader", "1 in the replica that writes.")
_TEMPLATES = _gauge("gatekeeper_constraint_templates", "Templates.", "status")
_CONSTRAINTS = _gauge("gatekeeper_constraints", "Constraints.", "enforcement_action", "status")
_BY_ACTION = _gauge("gatekeeper_violations", "Violations at the last audit.", "enforcement_action")
_BY_CONSTRAINT = _gauge(
    "regate_audit_violations", "Violations at the last audit.", "kind", "constraint", "action"
)
_OBJECTS = _gauge("regate_audit_objects", "Objects that the last audit judged.")
_ERRORS = _gauge("regate_audit_errors", "What the last audit could not list or write.")
_DURATION = _gauge("regate_audit_duration_seconds", "How long the last audit took.")
_STARTED = _gauge("gatekeeper_audit_last_run_time", "When the last audit began.")
_ENDED = _gauge("gatekeeper_audit_last_run_end_time", "When the last audit ended.")


def policy_metrics(policy: AdmissionPolicy, *, is_leading: bool) -> Metrics:
    def status(owner: object, fault: str | None) -> str:
        is_broken = fault or (isinstance(owner, StoredResource) and owner.uid in policy.faults)
        return "error" if is_broken else "active"

    templates: Counter[tuple[str, ...]] = Counter({("active",): 0, ("error",): 0})
    templates.update((status(each.resource, each.fault),) for each in policy.templates.values())
    constraints: Counter[tuple[str, ...]] = Counter(
        {(a, *s): 0 for a in _ACTIONS for s in templates}
    )
    constraints.update((x.stated_action, status(x.resource, x.fault)) for x in policy.constraints)
    return {
        _LEADER: {(): int(is_leading)},
        _TEMPLATES: dict(templates),
        _CONSTRAINTS: dict(constraints),
    }


def audit_metrics(outcome: Outcome) -> Metrics:
    tallies = {key: each for key, each in outcome.tallies.items() if not each.is_void}
    totals = dict.fromkeys(_ACTIONS, 0)
    for each in tallies.values():
        totals[each.action] += each.total
    return {
        _BY_ACTION: {(action,): total for action, total in totals.items()},
        _BY_CONSTRAINT: {(*key, each.action): each.total for key, each in tallies.items()},
        _OBJECTS: {(): outcome.count},
        _ERRORS: {(): len(outcome.errors)},
        _DURATION: {(): outcome.ended_at - outcome.started_at},
        _STARTED: {(): outcome.started_at},
        _ENDED: {(): outcome.ended_at},
    }
