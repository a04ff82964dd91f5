"""Notes for the user on where an export selects more requests than the policy asks, or fewer."""

from collections.abc import Iterable, Iterator, Sequence

from regate.admission.export.catalogue import subresources_of
from regate.admission.export.reach import (
    Need,
    Reach,
    includes,
    judged_kinds,
    left_out,
    validating_reach,
)
from regate.admission.export.webhooks import PHASES, Installation
from regate.admission.model.constraints import Constraint
from regate.admission.model.matching import Match
from regate.admission.review.policy import AdmissionPolicy


def webhook_notes(policy: AdmissionPolicy, installation: Installation) -> Iterator[str]:
    reaches = [reach for phase in PHASES for reach in phase.reach(policy)]
    yield from dict.fromkeys(_widened(reaches))
    yield from _shared_deletions(list(validating_reach(policy)))
    yield from unsent_notes(policy, installation)


def unsent_notes(policy: AdmissionPolicy, installation: Installation) -> Iterator[str]:
    """The notes on requests that the policy matches, and is not sent."""
    reaches = [reach for phase in PHASES for reach in phase.reach(policy)]
    yield from wildcard_notes(reaches)
    is_meant = installation.judges_kube_system or policy.excludes("webhook", "kube-system")
    visitors = (each for each in reaches if each.needs and _visits(each.owner.match, "kube-system"))
    if not is_meant and (names := _names(visitors)):
        yield (
            f"unlike Gatekeeper's, these webhooks leave kube-system out of {names}: pass "
            "--judge-kube-system (in the chart, judgeKubeSystem), or exclude it in a Config"
        )


def wildcard_notes(reaches: Iterable[Reach]) -> Iterator[str]:
    for reach in reaches:
        kinds = judged_kinds(reach.owner) if isinstance(reach.owner, Constraint) else []
        groups = {group for group, kind in kinds if kind == "*"}
        unsent = [resource for _, resource in left_out(reach.needs)] if groups else []
        sent = {need.resource for need in reach.needs}
        unsent += [each for group in groups for each in subresources_of(group) if each not in sent]
        if unsent:
            listed = ", ".join(sorted(set(unsent)))
            yield f"{_names([reach])} matches any kind, but is not sent {listed}: name those"


def _widened(reaches: Iterable[Reach]) -> Iterator[str]:
    for reach in reaches:
        name = _names([reach])
        for need in sorted(reach.needs):
            where = "any group" if need.group == "*" else need.group
            if need.likely:
                advice = "put the kind's CustomResourceDefinition in the bundle to narrow that"
                yield f"{name} is sent every resource of {where}: {advice}"
            elif need.group == need.resource == "*":
                yield f"{name} is sent every resource: name its kinds to narrow that"


def _shared_deletions(reaches: Sequence[Reach]) -> Iterator[str]:
    """All constraints share one webhook, so a DELETE that one asks for is judged by the rest."""
    deletions = {need for reach in reaches for need in reach.needs if need.operation == "DELETE"}
    if names := _names(reach for reach in reaches if _judges_unasked(reach, deletions)):
        yield (
            f"deletions are sent for another constraint, and so are also judged by {names}: "
            "to spare them, set match.operations or match.skipTeardown"
        )


def _judges_unasked(reach: Reach, deletions: Iterable[Need]) -> bool:
    owner = reach.owner
    if not isinstance(owner, Constraint) or owner.match.skip_teardown:
        return False
    if owner.match.operations or owner.template.operations:
        return False
    own = {need._replace(operation="DELETE") for need in reach.needs if not need.annotations}
    return own.isdisjoint(reach.needs) and any(
        includes(one, other) or includes(other, one) for one in own for other in deletions
    )


def _visits(match: Match, namespace: str) -> bool:
    return match.scope != "Cluster" and match.covers_namespace(namespace)


def _names(reaches: Iterable[Reach]) -> str:
    return ", ".join(dict.fromkeys(f"{each.owner.kind} {each.owner.name}" for each in reaches))
