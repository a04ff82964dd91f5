"""What the Cluster page shows: each constraint, with what the last audit found."""

from collections.abc import Mapping, Sequence
from time import time_ns
from typing import TYPE_CHECKING

from regate.admission import AdmissionPolicy
from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.admission.model.exceptions import PolicyException
from regate.rego.values import Object
from regate.telemetry.metrics import Metrics
from regate.telemetry.metrics.decisions import FAILED_OPEN

if TYPE_CHECKING:
    from regate.controller.audit.findings import Tally
    from regate.controller.audit.runs import Audits
    from regate.controller.enforcement import Enforcement

_POINTS: Mapping[EnforcementPoint, str] = {
    EnforcementPoint.WEBHOOK: "Webhook",
    EnforcementPoint.VAP: "ValidatingAdmissionPolicy",
    EnforcementPoint.AUDIT: "Audit",
    EnforcementPoint.OFFLINE: "regate review",
}
_MOST_NAMESPACES = 50


def where_enforced(constraint: Constraint, known: "Enforcement | None" = None) -> list[Object]:
    """Each `place`, with the `actions` that a violation has there."""
    # Unless a constraint is scoped, it has actions at the last two points without naming them.
    is_scoped = constraint.stated_action == "scoped"
    unused = set() if is_scoped else {EnforcementPoint.VAP, EnforcementPoint.OFFLINE}
    if known and known.place in ("AdmissionPolicy", "Both"):
        unused.discard(EnforcementPoint.VAP)
    if known and known.place == "AdmissionPolicy":
        unused.add(EnforcementPoint.WEBHOOK)
    return [
        {"place": place, "actions": list(actions)}
        for point, place in _POINTS.items()
        if (actions := constraint.actions[point]) and point not in unused
    ]


def cluster_view(
    policy: AdmissionPolicy,
    audits: "Audits | None",
    metrics: Metrics,
    enforcement: "Mapping[Constraint, Enforcement]",
    warnings: Sequence[str],
) -> Object:
    outcome, let_through = audits and audits.outcome, metrics.get(FAILED_OPEN, {})
    tallies = outcome.tallies if outcome else {}
    constraints = [
        {
            "kind": each.kind,
            "name": each.name,
            "fault": each.fault,
            # Such as that no webhook sends it what it matches.
            "warnings": [x for x in warnings if f" {each.kind} {each.name} " in f" {x}"],
            "enforced": where_enforced(each, known := enforcement.get(each)),
            "enforced_reason": known.reason if known else "",
            "audit": (tally := tallies.get((each.kind, each.name))) and _tally_view(tally),
            "exceptions": list(map(_exception_view, policy.exceptions.of(each.kind, each.name))),
            "failed_open": let_through.get((each.name,), 0),
        }
        for each in policy.constraints
    ]
    view: Object = {"constraints": constraints, "has_audits": bool(audits)}
    view["problems"] = audits.problems() if audits else []
    view["audit"] = outcome and {
        "ended_at": outcome.ended_at * 1e3,
        "objects": outcome.count,
        "failed_open": outcome.failed_open,
        "total_failed_open": outcome.total_failed_open,
    }
    return view


def _tally_view(tally: "Tally") -> Object:
    return {
        "total": None if tally.is_void else tally.total,
        "waived": tally.total_waived,
        "namespaces": tally.by_namespace.most_common(_MOST_NAMESPACES),
        "more_namespaces": max(len(tally.by_namespace) - _MOST_NAMESPACES, 0),
        "violations": tally.listed,
        "errors": tally.errors,
    }


def _exception_view(exception: PolicyException) -> Object:
    return {
        "name": exception.name,
        "reason": exception.reason,
        "expires": exception.expires,
        "has_expired": exception.has_expired(time_ns()),
    }
