"""Translates constraints, and says what each one's policy leaves for the webhook to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from regate.admission import AdmissionPolicy
from regate.admission.export.catalogue import Catalogue
from regate.admission.export.cel import ANY_OBJECT, literal, strings
from regate.admission.export.reach import Need, constraint_needs, includes, unselected
from regate.admission.export.vap import ConstraintExport, export_constraint
from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.admission.review.vetting import DEFINITION, EVENT, OWN_GROUPS, OWN_KINDS
from regate.controller.jobs.sources import PolicySources
from regate.controller.kinds import POLICIES
from regate.controller.vap.objects import Key, of_constraint, resource_of
from regate.rego.values import Object

_NAMESPACE_UPDATES = Need("", "namespaces", "UPDATE")
# The API server keeps the resources of these groups from admission policies.
_REVIEW_GROUPS = ("authentication.k8s.io", "authorization.k8s.io")


@dataclass(frozen=True, slots=True)
class Translation:
    objects: tuple[Object, ...] = ()  # each policy, and then its binding
    spares: frozenset[Need] = frozenset()  # the requests that the webhook then need not see
    keeps: frozenset[Need] = frozenset()  # those among them that it must see all the same
    reason: str = ""  # why there are no objects, or why they leave it requests


@dataclass(frozen=True, slots=True, kw_only=True)
class TranslationJob:
    sources: PolicySources  # whose exceptions are all in force
    owner: str
    account: str  # the controller's own user
    excluded_namespaces: Sequence[str]

    def run(self) -> dict[Key, Translation]:
        """Raises `RegoError`."""
        policy = self.sources.compile(lazy=True)
        return {(x.kind, x.name): self._or_reason(policy, x) for x in policy.constraints}

    def _or_reason(self, policy: AdmissionPolicy, constraint: Constraint) -> Translation:
        try:
            return self._translate(policy, constraint)
        except Exception as error:  # one constraint must not keep the others with the webhook
            return Translation(reason=f"its translation failed: {error!r}")

    def _translate(self, policy: AdmissionPolicy, constraint: Constraint) -> Translation:
        key = constraint.kind, constraint.name
        if constraint.fault:
            return Translation(reason=constraint.fault)
        export = export_constraint(
            policy,
            constraint,
            from_rego=True,
            excluded_namespaces=self.excluded_namespaces,
            exceptions=policy.exceptions.of(*key),
        )
        if not export.objects:
            return Translation(reason=export.reason)
        exported = (self._with_own_writes(each, constraint) for each in export.objects)
        objects = tuple(of_constraint(exported, key, self.owner))
        if reason := _why_all_is_kept(policy, constraint, export):
            return Translation(objects, reason=reason)
        needs = constraint_needs(constraint, Catalogue(policy.seeds))
        kept = dict(_kept(constraint, needs))
        return Translation(objects, needs, frozenset(kept), min(kept.values(), default=""))

    def _with_own_writes(self, obj: Object, constraint: Constraint) -> Object:
        """As `Vetting.is_own_write` lets them pass the webhook."""
        is_met = any(constraint.match.covers_kind(*x) for x in (*OWN_KINDS, DEFINITION, EVENT))
        if not (self.account and is_met and resource_of(obj) is POLICIES):
            return obj
        kind, written = "request.kind.group + '/' + request.kind.kind", f"dyn({ANY_OBJECT})"
        expression = f"""\
request.userInfo.?username.orValue('') != {literal(self.account)} || ![{kind}].all(kind,
  kind in {strings(map("/".join, OWN_KINDS))} ||
  kind == {literal("/".join(DEFINITION))} &&
    {written}.?spec.?group.orValue('') in {strings(OWN_GROUPS)} ||
  kind == {literal("/".join(EVENT))} && {written}.?reportingComponent.orValue('') == 'regate')"""
        own = {"name": "regate.dev/own-writes", "expression": expression}
        conditions = [*obj["spec"].get("matchConditions", ()), own]
        return obj | {"spec": obj["spec"] | {"matchConditions": conditions}}


def _why_all_is_kept(
    policy: AdmissionPolicy, constraint: Constraint, export: ConstraintExport
) -> str:
    actions, rules = constraint.actions, constraint.template.rules
    if not {*actions[EnforcementPoint.WEBHOOK]} <= {*actions[EnforcementPoint.VAP]}:
        return f"some of its actions are not scoped to {EnforcementPoint.VAP}"
    # A policy would go on waiving if Regate were down when the time came.
    for each in policy.exceptions.of(constraint.kind, constraint.name):
        if each.expires:
            return f"the exception {each.name} expires at {each.expires}, and a policy has no clock"
    # A template's own CEL stands for its `violation` rule alone.
    if not export.is_whole or (constraint.template.cel and rules and rules.admit):
        return "its template has rules besides `violation`, which only the webhook evaluates"
    return ""


def _kept(constraint: Constraint, needs: frozenset[Need]) -> Iterator[tuple[Need, str]]:
    match = constraint.match
    selects = match.namespace_selector and match.covers_kind("", "Namespace")
    for need in unselected(constraint, needs):
        yield need, f"a policy with a labelSelector is not shown {need}"
    for need in needs:
        if need.group in _REVIEW_GROUPS or need.resource.endswith("reviews"):
            yield need, f"no policy is shown {need}"
        elif selects and includes(need, _NAMESPACE_UPDATES):
            yield _NAMESPACE_UPDATES, "a policy's namespaceSelector does not see old labels"
