"""Translates constraints, and says what each one's policy leaves for the webhook to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from regate.admission import AdmissionPolicy
from regate.admission.export.catalogue import Catalogue
from regate.admission.export.cel import ANY_OBJECT, literal, strings
from regate.admission.export.reach import Need, constraint_needs, unshown
from regate.admission.export.vap import ConstraintExport, export_constraint, unexported_actions
from regate.admission.export.webhooks import PHASES
from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.admission.model.matching import Match
from regate.admission.review.vetting import EVENT, OWN_GROUPS, OWN_KINDS
from regate.controller.jobs.sources import PolicySources
from regate.controller.kinds import LEASES
from regate.controller.vap.objects import Key, of_constraint, resource_of
from regate.kube.discovery import POLICIES
from regate.kube.objects import DEFINITION
from regate.rego.values import Object

_KIND = "request.kind.group + '/' + request.kind.kind"
_CONFIGURATIONS = [phase.resource.kind[::2] for phase in PHASES]
# No webhook is sent a Lease, so only a policy could keep a replica from leading.
_OWN_KINDS = (*OWN_KINDS, LEASES.kind[::2])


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
        kept = unshown(constraint, needs)
        reason = f"it needs the webhook for {min(kept)}: {kept[min(kept)]}" if kept else ""
        return Translation(objects, needs, frozenset(kept), reason)

    def _with_own_writes(self, obj: Object, constraint: Constraint) -> Object:
        if resource_of(obj) is not POLICIES:
            return obj
        conditions = [*obj["spec"]["matchConditions"], *self._own_writes(constraint.match)]
        return obj | {"spec": obj["spec"] | {"matchConditions": conditions}}

    def _own_writes(self, match: Match) -> Iterator[Object]:
        """Match conditions that leave out what the webhook lets the controller write."""
        # A policy that refused these could never be changed or removed. The account may be unknown.
        if any(match.covers_kind(*each) for each in _CONFIGURATIONS):
            expression = f"""\
request.?name.orValue('') != {literal(self.owner)} ||
  !({_KIND} in {strings(map("/".join, _CONFIGURATIONS))})"""
            yield {"name": "regate.dev/own-webhooks", "expression": expression}
        # As `Vetting.is_own_write` does.
        if self.account and any(
            match.covers_kind(*x) for x in (*_OWN_KINDS, DEFINITION[::2], EVENT)
        ):
            written = f"dyn({ANY_OBJECT})"
            expression = f"""\
request.userInfo.?username.orValue('') != {literal(self.account)} || ![{_KIND}].all(kind,
  kind in {strings(map("/".join, _OWN_KINDS))} ||
  kind == {literal("/".join(DEFINITION[::2]))} &&
    {written}.?spec.?group.orValue('') in {strings(OWN_GROUPS)} ||
  kind == {literal("/".join(EVENT))} && {written}.?reportingComponent.orValue('') == 'regate')"""
            yield {"name": "regate.dev/own-writes", "expression": expression}


def _why_all_is_kept(
    policy: AdmissionPolicy, constraint: Constraint, export: ConstraintExport
) -> str:
    rules = constraint.template.rules
    if unexported_actions(constraint):
        return f"some of its actions are not scoped to {EnforcementPoint.VAP}"
    # A policy would go on waiving if Regate were down when the time came.
    for each in policy.exceptions.of(constraint.kind, constraint.name):
        if each.expires:
            return f"the exception {each.name} expires at {each.expires}, and a policy has no clock"
    # A template's own CEL stands for its `violation` rule alone.
    if not export.is_whole or (constraint.template.cel and rules and rules.admit):
        return "its template has rules besides `violation`, which only the webhook evaluates"
    return ""
