"""Where each constraint is enforced."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from regate.admission import AdmissionPolicy
from regate.admission.export.guards import guarded_annotations
from regate.admission.export.reach import Spared
from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.kube.objects import metadata_text, object_at
from regate.rego.values import Object

Place = Literal["Webhook", "AdmissionPolicy", "Both", "None"]
_OWN_CEL = "its policy runs the template's CEL, while the webhook and the audit run its Rego"


@dataclass(frozen=True, slots=True)
class Enforcement:
    place: Place
    reason: str = ""  # why a policy does not enforce it, or not alone, or not by its Rego


def enforcement(
    policy: AdmissionPolicy, spared: Mapping[Constraint, Spared], reasons: Mapping[Constraint, str]
) -> dict[Constraint, Enforcement]:
    """`spared` has the constraints whose policies are in force."""
    found = {}
    for each in policy.constraints:
        has_webhook, reason = bool(each.actions[EnforcementPoint.WEBHOOK]), reasons.get(each, "")
        caveat = _OWN_CEL if each.template.cel and each.template.rules else ""
        if each not in spared:
            found[each] = Enforcement("Webhook" if has_webhook else "None", reason)
        elif has_webhook and (reason := reason or _other_routes(policy, each)):
            found[each] = Enforcement("Both", f"{reason}; {caveat}" if caveat else reason)
        else:
            found[each] = Enforcement("AdmissionPolicy", caveat)
    return found


def recorded_enforcement(
    policy: AdmissionPolicy, objects: Iterable[Object]
) -> dict[Constraint, Enforcement]:
    """As the leader has written it into the status of the cluster's constraints."""
    statuses = {(x["kind"], metadata_text(x, "name")): object_at(x, "status") for x in objects}
    found = {each: statuses.get((each.kind, each.name), {}) for each in policy.constraints}
    return {
        each: Enforcement(status["enforcedBy"], str(status.get("enforcedByReason", "")))
        for each, status in found.items()
        if status.get("enforcedBy") in get_args(Place)
    }


def _other_routes(policy: AdmissionPolicy, constraint: Constraint) -> str:
    if kinds := sorted({each.kind for each in policy.generators(constraint.match)}):
        return f"only the webhook applies ExpansionTemplates, to {', '.join(kinds)}"
    if guarded_annotations(constraint):
        return "only the webhook sees annotations change through a pod's status or binding"
    return ""
