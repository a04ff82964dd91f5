"""Notes for the user on where an export selects more requests than the policy asks, or fewer."""

from collections.abc import Container, Iterable, Iterator, Mapping

from regate.admission.export.catalogue import subresources_of
from regate.admission.export.reach import (
    REVIEWS,
    Need,
    Reach,
    judged_kinds,
    left_out,
    overlap,
    validating_reach,
)
from regate.admission.export.webhooks import PHASES, Installation
from regate.admission.model.constraints import Constraint
from regate.admission.model.matching import Match
from regate.admission.review.policy import AdmissionPolicy
from regate.kube.objects import SYSTEM_NAMESPACE


def webhook_notes(policy: AdmissionPolicy, installation: Installation) -> Iterator[str]:
    reaches = [reach for phase in PHASES for reach in phase.reach(policy)]
    yield from dict.fromkeys(_widened(reaches))
    if names := _names(_sent_deletions_unasked(policy)):
        yield (
            f"deletions are sent for another constraint, and so are also judged by {names}: "
            "to spare them, set match.operations or match.skipTeardown"
        )
    yield from unsent_notes(policy, installation)


def unsent_notes(
    policy: AdmissionPolicy, installation: Installation, exported: Container[object] = ()
) -> Iterator[str]:
    """The notes on requests that the policy matches, and is not sent."""
    reaches = [reach for phase in PHASES for reach in phase.reach(policy)]
    yield from wildcard_notes(reaches, exported)
    is_meant = installation.judges_kube_system or policy.excludes("webhook", SYSTEM_NAMESPACE)
    visitors = (
        each for each in reaches if each.needs and _visits(each.owner.match, SYSTEM_NAMESPACE)
    )
    if not is_meant and (names := _names(visitors)):
        yield (
            f"unlike Gatekeeper's, these webhooks leave kube-system out of {names}: pass "
            "--judge-kube-system (in the chart, judgeKubeSystem), or exclude it in a Config"
        )


def wildcard_notes(reaches: Iterable[Reach], exported: Container[object]) -> Iterator[str]:
    """`exported` has the constraints that admission policies enforce."""
    for reach in reaches:
        kinds = judged_kinds(reach.owner) if isinstance(reach.owner, Constraint) else []
        groups = {group for group, kind in kinds if kind == "*"}
        unsent = [resource for _, resource in left_out(reach.needs)] if groups else []
        sent = {need.resource for need in reach.needs}
        unsent += [each for group in groups for each in subresources_of(group) if each not in sent]
        if reach.owner in exported and "*" in groups:
            unsent += [each for listed in REVIEWS.values() for each in listed if each not in sent]
        if unsent:
            listed = ", ".join(sorted(set(unsent)))
            yield f"{_names([reach])} matches any kind, but is not sent {listed}: name those"


def unshown_notes(constraint: Constraint, unshown: Mapping[Need, str]) -> Iterator[str]:
    for reason in dict.fromkeys(unshown.values()):
        listed = ", ".join(sorted(str(need) for need in unshown if unshown[need] == reason))
        yield f"{constraint.kind} {constraint.name} needs the webhook for {listed}: {reason}"


def deletion_notes(policy: AdmissionPolicy, exported: Container[object]) -> Iterator[str]:
    if names := _names(x for x in _sent_deletions_unasked(policy) if x.owner in exported):
        yield (
            f"unlike the webhook, the policies of {names} do not judge the deletions that another "
            "constraint asks for: if they should, set match.operations"
        )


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


def _sent_deletions_unasked(policy: AdmissionPolicy) -> list[Reach]:
    """All constraints share one webhook, so a DELETE that one asks for is judged by the rest."""
    reaches = list(validating_reach(policy))
    deletions = {need for reach in reaches for need in reach.needs if need.operation == "DELETE"}
    return [reach for reach in reaches if _judges_unasked(reach, deletions)]


def _judges_unasked(reach: Reach, deletions: Iterable[Need]) -> bool:
    owner = reach.owner
    if not isinstance(owner, Constraint) or owner.match.skip_teardown:
        return False
    if owner.match.operations or owner.template.operations:
        return False
    own = {need._replace(operation="DELETE") for need in reach.needs if not need.annotations}
    return own.isdisjoint(reach.needs) and any(overlap(x, y) for x in own for y in deletions)


def _visits(match: Match, namespace: str) -> bool:
    return match.scope != "Cluster" and match.covers_namespace(namespace)


def _names(reaches: Iterable[Reach]) -> str:
    return ", ".join(dict.fromkeys(f"{each.owner.kind} {each.owner.name}" for each in reaches))
