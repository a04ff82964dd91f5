"""Where each constraint is enforced."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from regate.admission import AdmissionPolicy
from regate.admission.export.guards import guarded_annotations
from regate.admission.export.reach import Spared
from regate.admission.model.constraints import Constraint, EnforcementPoint

Place = Literal["Webhook", "AdmissionPolicy", "Both", "None"]


@dataclass(frozen=True, slots=True)
class Enforcement:
    place: Place
    reason: str = ""  # why a policy does not enforce it, or not alone


def enforcement(
    policy: AdmissionPolicy, spared: Mapping[Constraint, Spared], reasons: Mapping[Constraint, str]
) -> dict[Constraint, Enforcement]:
    """`spared` has the constraints whose policies are in force."""
    found = {}
    for each in policy.constraints:
        has_webhook, reason = bool(each.actions[EnforcementPoint.WEBHOOK]), reasons.get(each, "")
        if each not in spared:
            found[each] = Enforcement("Webhook" if has_webhook else "None", reason)
        elif has_webhook and (reason := reason or _other_routes(policy, each)):
            found[each] = Enforcement("Both", reason)
        else:
            found[each] = Enforcement("AdmissionPolicy")
    return found


def _other_routes(policy: AdmissionPolicy, constraint: Constraint) -> str:
    if kinds := sorted({each.kind for each in policy.generators(constraint.match)}):
        return f"only the webhook applies ExpansionTemplates, to {', '.join(kinds)}"
    if guarded_annotations(constraint):
        return "only the webhook sees annotations change through a pod's status or binding"
    return ""
