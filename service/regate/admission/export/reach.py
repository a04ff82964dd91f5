"""The requests that each constraint and mutator must be sent, and webhook rules for them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from regate.admission.export.catalogue import Catalogue, connect_routes
from regate.admission.export.guards import GUARD_ROUTES, guarded_annotations
from regate.admission.export.operations import guarded_operations
from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.admission.model.matching import Kinds
from regate.admission.model.requests import WRITES
from regate.admission.mutation import Mutator
from regate.admission.review.policy import AdmissionPolicy
from regate.kube.objects import is_built_in_group
from regate.rego.values import Object

_OPERATIONS = ("CREATE", "UPDATE", "DELETE", "CONNECT")
LEASES = ("coordination.k8s.io", "leases")
# A cluster needs these requests in order to recover, so they must not wait for Regate.
_ESSENTIAL = (
    LEASES,
    ("", "nodes"),
    ("authentication.k8s.io", "tokenreviews"),
    ("authorization.k8s.io", "subjectaccessreviews"),
    ("certificates.k8s.io", "certificatesigningrequests"),
)
# The API server keeps these from admission policies, though not from webhooks.
REVIEWS = {
    "authentication.k8s.io": ("selfsubjectreviews", "tokenreviews"),
    "authorization.k8s.io": (
        "localsubjectaccessreviews",
        "selfsubjectaccessreviews",
        "selfsubjectrulesreviews",
        "subjectaccessreviews",
    ),
}
_OF_POLICIES = {
    f"{phase}admission{resource}"
    for phase in ("mutating", "validating")
    for resource in ("policies", "policybindings")
}
# It keeps these from every webhook, so that a broken one can be repaired.
NEVER_SENT = {*_OF_POLICIES, "mutatingwebhookconfigurations", "validatingwebhookconfigurations"}


class Need(NamedTuple):
    """A sort of request that the API server must send to Regate."""

    group: str
    resource: str
    operation: str
    likely: str = ""  # the guessed plural, if `resource` is `*` because the real one is unknown
    annotations: tuple[str, ...] = ()  # if any, only a request that changes one is needed

    def __str__(self) -> str:
        resource, slash, below = (self.likely or self.resource).partition("/")
        group = "" if self.group in ("", "*") else f".{self.group}"
        return f"{self.operation} {resource}{group}{slash}{below}"


class Reach(NamedTuple):
    owner: Constraint | Mutator
    needs: frozenset[Need]


class Spared(NamedTuple):
    """What the webhook need not be sent for a constraint, since the API server enforces it."""

    needs: frozenset[Need]
    but: frozenset[Need]


def judged_kinds(constraint: Constraint) -> list[tuple[str, str]]:
    """Pairs of group and kind, in which `*` is any."""
    return _pairs(constraint.match.kinds)


def generator_kinds(policy: AdmissionPolicy, constraint: Constraint) -> list[tuple[str, str]]:
    """Pairs of group and kind that are expanded into what it judges."""
    return [(kind.group, kind.kind) for kind in policy.generators(constraint.match)]


def constraint_needs(
    constraint: Constraint, catalogue: Catalogue, kinds: Sequence[tuple[str, str]] | None = None
) -> frozenset[Need]:
    """For the `kinds`, or else for those that it matches."""
    template, match = constraint.template, constraint.match
    named = _named(match.operations or template.operations)
    guarded = () if named else guarded_operations(constraint)
    needs = _needs(judged_kinds(constraint) if kinds is None else kinds, named, catalogue, guarded)
    heeded = _named(template.operations) or _OPERATIONS
    wanted = {*heeded} - {"DELETE"} if match.skip_teardown else {*heeded}
    return frozenset(need for need in needs if need.operation in wanted)


def unshown(constraint: Constraint, needs: Collection[Need]) -> dict[Need, str]:
    """The requests among its needs that no admission policy can judge exactly, each with why."""
    found = dict.fromkeys(_withheld(needs), "the API server shows that to no policy")
    if constraint.match.namespace_selector:
        found.update(_misselected(constraint, needs))
    return found


def _withheld(needs: Collection[Need]) -> Iterator[Need]:
    """A need of every resource in every group is left to `wildcard_notes`."""
    yield from (need for need in needs if need.resource in _OF_POLICIES)
    unsent = left_out(needs)
    for group, resources in REVIEWS.items():
        reviews = [Need(group, each, "CREATE") for each in resources if (group, each) not in unsent]
        for need, review in product(needs, reviews):
            if includes(need, review) and need[:2] != ("*", "*"):
                yield review


def _misselected(constraint: Constraint, needs: Collection[Need]) -> Iterator[tuple[Need, str]]:
    """In a write to any resource named `namespaces`, a `namespaceSelector` reads the new object."""
    groups = {group for group, kind in judged_kinds(constraint) if kind in ("*", "Namespace")}
    scope = constraint.match.scope
    for group, operation in product(sorted(groups), WRITES):
        write = Need(group, "namespaces", operation)
        if not any(includes(need, write) for need in needs):
            continue
        if group in ("", "*") and operation == "UPDATE" and scope != "Namespaced":
            yield write._replace(group=""), "a namespaceSelector does not see their old labels"
        if (group == "*" or not is_built_in_group(group)) and scope != "Cluster":
            yield write, "a namespaceSelector mistakes custom resources of that name for Namespaces"


def validating_reach(
    policy: AdmissionPolicy, spared: Mapping[Constraint, Spared] | None = None
) -> Iterator[Reach]:
    catalogue = Catalogue(policy.seeds)
    for constraint in policy.constraints:
        if constraint.actions[EnforcementPoint.WEBHOOK]:
            needs = constraint_needs(constraint, catalogue, generator_kinds(policy, constraint))
            if constraint.match.source != "Generated":
                own = constraint_needs(constraint, catalogue)
                less = spared.get(constraint) if spared else None
                needs |= (own - less.needs) | less.but if less else own
                if keys := guarded_annotations(constraint):
                    needs |= {Need("", *route, annotations=keys) for route in GUARD_ROUTES}
            yield Reach(constraint, needs)


def mutating_reach(policy: AdmissionPolicy) -> Iterator[Reach]:
    catalogue = Catalogue(policy.seeds)
    # Generated objects are mutated while their generator is validated.
    for mutator in policy.mutators:
        if mutator.match.source != "Generated":
            yield Reach(mutator, _mutable(_mutator_needs(mutator, catalogue)))
    for constraint in policy.constraints:
        acts = constraint.actions[EnforcementPoint.WEBHOOK] not in ((), ("dryrun",))
        if acts and constraint.template.patches and constraint.match.source != "Generated":
            yield Reach(constraint, _mutable(constraint_needs(constraint, catalogue)))


def as_rules(needs: Iterable[Need]) -> list[Object]:
    """The API server refuses a rule that lists a resource beside a wildcard that covers it."""
    wanted = {need._replace(likely="", annotations=()) for need in needs}
    operations = defaultdict(set)
    for need in wanted:
        if not any(other != need and includes(other, need) for other in wanted):
            operations[need.group, need.resource].add(need.operation)
    resources = defaultdict(list)
    for (group, resource), used in sorted(operations.items()):
        resources[group, tuple(each for each in _OPERATIONS if each in used)].append(resource)
    groups = defaultdict(list)
    for (group, names), listed in resources.items():
        groups[names, tuple(listed)].append(group)
    return [
        {"apiGroups": alike, "apiVersions": ["*"], "operations": [*names], "resources": [*listed]}
        for (names, listed), alike in groups.items()
    ]


def left_out(needs: Collection[Need]) -> list[tuple[str, str]]:
    """The essential groups and resources that a wildcard among the needs covers, and none names."""
    wildcards = {need.group for need in needs if need.resource == "*"}
    named = {need.resource for need in needs}
    return [
        (group, resource)
        for group, resource in _ESSENTIAL
        if wildcards & {"*", group} and resource not in named
    ]


def resource_matches(pattern: str, resource: str) -> bool:
    """As the API server reads a rule: `*` is no subresource, but `pods/*` includes `pods`."""
    parts = zip(pattern.partition("/")[::2], resource.partition("/")[::2], strict=True)
    return all(wanted in ("*", found) for wanted, found in parts)


def includes(wide: Need, narrow: Need) -> bool:
    return (
        wide.operation == narrow.operation
        and wide.group in ("*", narrow.group)
        and resource_matches(wide.resource, narrow.resource)
    )


def overlap(one: Need, other: Need) -> bool:
    """Whether some request is of both sorts."""
    if "*" in (one.group, other.group):
        one, other = one._replace(group="*"), other._replace(group="*")
    return includes(one, other) or includes(other, one)


def _mutator_needs(mutator: Mutator, catalogue: Catalogue) -> Iterator[Need]:
    match = mutator.match
    named = _named(match.operations) or WRITES
    if not mutator.apply_to:
        yield from _needs(_pairs(match.kinds), named, catalogue)
    for each in mutator.apply_to:
        kinds = [pair for pair in product(each.groups, each.kinds) if match.covers_kind(*pair)]
        applied = _named(each.operations) or WRITES
        yield from (need for need in _needs(kinds, named, catalogue) if need.operation in applied)


def _mutable(needs: Iterable[Need]) -> frozenset[Need]:
    """Creations and updates, except of a status, where the API server discards other changes."""
    writes = (need for need in needs if need.operation in WRITES)
    return frozenset(need for need in writes if not need.resource.endswith("/status"))


def _needs(
    kinds: Iterable[tuple[str, str]],
    named: Sequence[str],
    catalogue: Catalogue,
    guarded: Sequence[str] = (),
) -> Iterator[Need]:
    """DELETE is included only if `named` has it, or `guarded` says that the Rego tests for it."""
    operations = named or (*WRITES, "CONNECT", *guarded)
    for group, kind in kinds:
        routes = catalogue.routes(group, kind)
        if kind == "*" and group in ("", "*") and "CONNECT" in (*named, *guarded):
            routes += connect_routes()
        for route, operation in product(routes, operations):
            if operation in route.operations:
                yield Need(route.group, route.resource, operation, route.likely)


def _named(operations: Sequence[str]) -> Sequence[str]:
    return _OPERATIONS if "*" in operations else operations


def _pairs(kinds: Sequence[Kinds]) -> list[tuple[str, str]]:
    return [
        pair
        for each in kinds or [Kinds()]
        for pair in product(each.api_groups or ["*"], each.kinds or ["*"])
    ]
