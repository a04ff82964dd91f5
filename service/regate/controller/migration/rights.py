"""What the chart's account must read, for the inventory and for the audit."""

from collections.abc import Iterable

from regate.admission import AdmissionPolicy
from regate.admission.export.catalogue import regular_plural
from regate.admission.export.reach import judged_kinds
from regate.admission.export.webhooks import rbac_rules
from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.admission.model.stored import is_policy
from regate.controller.migration.findings import Findings
from regate.controller.migration.routes import Served
from regate.kube.discovery import SECRETS
from regate.rego.values import Object

_SECRETS = SECRETS.kind[::2]


def rights(policy: AdmissionPolicy, served: Served, found: Findings) -> Object:
    """The chart's `rbac`. Secrets are in it only if the policy names them."""
    synced = {kind[::2] for alternatives in policy.sync for kind in alternatives}
    audited = set()
    for each in (each for each in policy.constraints if each.actions[EnforcementPoint.AUDIT]):
        kinds = {key for key in served.resources if _audits(policy, each, key)}
        if _SECRETS in kinds and all(kind != "Secret" for _, kind in judged_kinds(each)):
            kinds.remove(_SECRETS)
            found.others.append(
                f"{each.kind} {each.name} matches any kind, and its audit would report that it "
                "may not list Secrets, unless they are in rbac.audit"
            )
        audited |= kinds
    if _SECRETS in synced | audited:
        found.others.append("the policy names Secrets, so the values let Regate read them all")
    unreadable = (key for key in audited - synced if not is_policy(*key))
    return {"inventory": _rules(synced, served), "audit": _rules(unreadable, served)}


def _audits(policy: AdmissionPolicy, constraint: Constraint, key: tuple[str, str]) -> bool:
    match = constraint.match
    return match.covers_kind(*key) or any(key == each[::2] for each in policy.generators(match))


def _rules(kinds: Iterable[tuple[str, str]], served: Served) -> list[Object]:
    plurals = {key: resource.name for key, resource in served.resources.items()}
    return rbac_rules((key[0], plurals.get(key) or regular_plural(key[1])) for key in kinds)
