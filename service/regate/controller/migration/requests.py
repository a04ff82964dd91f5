"""Compares the requests that each constraint and mutator is sent by Gatekeeper and by Regate."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from regate.admission import AdmissionPolicy
from regate.admission.export import Installation, webhook_configurations
from regate.admission.export.gaps import sends
from regate.admission.export.reach import Need, Reach
from regate.admission.export.webhooks import MUTATING, PHASES, Phase
from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.admission.model.matching import Match
from regate.admission.mutation import Mutator
from regate.controller.migration.findings import Findings
from regate.controller.migration.gatekeeper import Gatekeeper
from regate.controller.migration.routes import ServedRoute
from regate.kube.objects import object_at

# Gatekeeper mutates nothing of these groups.
_UNMUTATED = {
    f"{name}.gatekeeper.sh"
    for name in "config constraints expansion externaldata mutations status templates".split()  # noqa: SIM905
}
_OWN_MATCH_FIELDS = ("operations", "exemptUsers", "exemptGroups", "skipTeardown")


def compare_requests(
    policy: AdmissionPolicy, gatekeeper: Gatekeeper, routes: Sequence[ServedRoute], found: Findings
) -> None:
    configurations = webhook_configurations(policy, Installation())
    webhooks = {each["kind"]: each["webhooks"] for each in configurations}

    @cache
    def is_sent_by_regate(phase: Phase, need: Need) -> bool:
        return any(sends(each, need) for each in webhooks.get(phase.kind, ()))

    @cache
    def is_sent_by_gatekeeper(phase: Phase, route: ServedRoute) -> bool:
        is_skipped = phase is MUTATING and route.kind.group in _UNMUTATED
        return not is_skipped and gatekeeper.sends(phase, route)

    for phase in PHASES:
        for reach in phase.reach(policy):
            versions: defaultdict[Need, dict[str, bool]] = defaultdict(dict)
            for route in _matched(policy, phase, reach, routes):
                versions[route.need][route.version] = is_sent_by_gatekeeper(phase, route)
            lost, gained = [], []
            for need, is_sent in versions.items():
                if not is_sent_by_regate(phase, need):
                    lost += [(need, "")] if any(is_sent.values()) else []
                elif not any(is_sent.values()):
                    gained.append((need, ""))
                else:
                    gained += [(need, f" in {each}") for each in is_sent if not is_sent[each]]
            _note(reach.owner, _listed(lost), _listed(gained), found)


def _matched(
    policy: AdmissionPolicy, phase: Phase, reach: Reach, routes: Iterable[ServedRoute]
) -> Iterator[ServedRoute]:
    """The requests that it would act on, if it were sent them."""
    owner, match = reach.owner, reach.owner.match
    if isinstance(owner, Mutator):
        operations = {need.operation for need in reach.needs}
        yield from (
            each
            for each in routes
            if each.need.operation in operations
            and owner.covers_kind(each.kind)
            and _is_in_scope(match, each)
        )
    elif phase is not MUTATING:  # Gatekeeper has no `patch` rules
        heeded, generators = Match(operations=owner.template.operations), policy.generators(match)
        for each in routes:
            is_original = match.source != "Generated" and match.covers_kind(*each.kind[::2])
            is_matched = (is_original and _is_in_scope(match, each)) or each.kind in generators
            if is_matched and heeded.covers_operation(each.need.operation):
                yield each


def _is_in_scope(match: Match, route: ServedRoute) -> bool:
    return match.scope != ("Cluster" if route.namespaced else "Namespaced")


def _listed(requests: Iterable[tuple[Need, str]]) -> str:
    """Such as `CREATE, UPDATE of nodes, pods; DELETE of pods`."""
    operations = defaultdict(list)
    for need, version in requests:
        operation, _, resource = str(need).partition(" ")
        operations[resource + version].append(operation)
    resources = defaultdict(list)
    for resource, listed in sorted(operations.items()):
        resources[", ".join(listed)].append(resource)
    return "; ".join(f"{listed} of {', '.join(names)}" for listed, names in resources.items())


def _note(owner: Constraint | Mutator, lost: str, gained: str, found: Findings) -> None:
    name = f"{owner.kind} {owner.name}"
    is_binding = isinstance(owner, Mutator) or "deny" in owner.actions[EnforcementPoint.WEBHOOK]
    losses = found.unjudged if is_binding else found.others
    if lost and is_binding:
        losses.append(f"{name}: {lost}")
    elif lost:
        losses.append(f"{name}, which denies nothing, would not see {lost}")
    if gained:
        found.stricter.append(f"{name}: {gained}")
    written = object_at(owner.resource.value, "spec", "match")
    if fields := ", ".join(each for each in _OWN_MATCH_FIELDS if written.get(each)):
        losses.append(f"{name}: what its match leaves out by {fields}, which Gatekeeper ignores")
