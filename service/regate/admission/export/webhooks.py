"""The webhook configurations that a policy needs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from regate.admission.export.catalogue import Catalogue
from regate.admission.export.cel import outside_namespaces
from regate.admission.export.guards import guard_condition
from regate.admission.export.reach import (
    LEASES,
    Need,
    Reach,
    Spared,
    as_rules,
    includes,
    left_out,
    mutating_reach,
    validating_reach,
)
from regate.admission.model.constraints import Constraint
from regate.admission.model.exceptions import OWN_GROUP
from regate.admission.model.requests import WRITES
from regate.admission.review.policy import AdmissionPolicy
from regate.kube.discovery import ADMISSION_VERSION, APIResource
from regate.kube.objects import APP_LABEL, NAME_LABEL, SYSTEM_NAMESPACE
from regate.rego.values import Object

LEAVE_OUT = "leave-out-"  # starts the name of the match condition that leaves a resource out
EXCLUDED_NAMESPACES = "excluded-namespaces"  # names the match condition for globs


@dataclass(frozen=True, slots=True)
class Phase:
    kind: str
    webhook: str
    path: str

    @property
    def resource(self) -> APIResource:
        return APIResource.of(ADMISSION_VERSION, self.kind, f"{self.kind.lower()}s")

    def configuration(self, name: str, webhooks: list[Object]) -> Object:
        metadata = {"name": name, "labels": {APP_LABEL: "regate"}}
        return self.resource.whole({"metadata": metadata, "webhooks": webhooks})

    def reach(
        self, policy: AdmissionPolicy, spared: Mapping[Constraint, Spared] | None = None
    ) -> Iterator[Reach]:
        return mutating_reach(policy) if self is MUTATING else validating_reach(policy, spared)


VALIDATING = Phase("ValidatingWebhookConfiguration", "validate.regate.dev", "/v1/admit")
MUTATING = Phase("MutatingWebhookConfiguration", "mutate.regate.dev", "/v1/mutate")
PHASES = (VALIDATING, MUTATING)


@dataclass(frozen=True, slots=True, kw_only=True)
class Installation:
    """Where Regate runs, and how the API server is to treat it."""

    name: str = "regate"  # of the Service and of the configurations
    namespace: str = "regate-system"
    url: str = ""  # in place of the Service
    ca_bundle: str = ""  # base64
    excluded_namespaces: tuple[str, ...] = ()  # each with an optional `*` at either end
    judges_kube_system: bool = False
    failure_policy: str = "Fail"
    timeout_seconds: int = 5

    @property
    def unjudged_namespaces(self) -> tuple[str, ...]:
        system = () if self.judges_kube_system else (SYSTEM_NAMESPACE,)
        return (*system, self.namespace, *self.excluded_namespaces)


def webhook_configurations(
    policy: AdmissionPolicy,
    installation: Installation,
    spared: Mapping[Constraint, Spared] | None = None,
) -> list[Object]:
    """A configuration for each phase that has work to do."""
    selections = {phase: _selection(phase.reach(policy, spared)) for phase in PHASES}
    return [
        phase.configuration(installation.name, [_webhook(phase, installation, selection)])
        for phase, selection in selections.items()
        if selection["rules"]
    ]


def policy_webhook(installation: Installation, groups: Sequence[str]) -> Object:
    """For vetting objects of policy. It fails open, so that they can be mended with Regate down."""
    rule = {"apiVersions": ["*"], "operations": [*WRITES], "resources": ["*"]}
    own = rule | {"apiGroups": [OWN_GROUP], "resources": ["exceptions"]}
    selection = {"rules": [{"apiGroups": [x for x in groups if x != OWN_GROUP], **rule}, own]}
    lenient = replace(installation, excluded_namespaces=(), failure_policy="Ignore")
    webhook = _webhook(VALIDATING, lenient, selection)
    return webhook | {"name": "policy.regate.dev", "namespaceSelector": {}}


def chart_values(policy: AdmissionPolicy) -> Object:
    """The values of the Helm chart that follow from the policy."""
    nothing: Object = {"matchConditions": []}
    plural, synced = Catalogue(policy.seeds).plural, chain.from_iterable(policy.sync)
    return {
        "webhooks": {
            "validating": nothing | _selection(VALIDATING.reach(policy)),
            "mutating": nothing | _selection(MUTATING.reach(policy)),
        },
        "rbac": {"inventory": rbac_rules((x.group, plural(x.group, x.kind)) for x in synced)},
    }


def rbac_rules(resources: Iterable[tuple[str, str]]) -> list[Object]:
    """For the chart, from pairs of group and resource."""
    names = defaultdict(list)
    for group, resource in sorted({*resources}):
        names[group].append(resource)
    return [{"apiGroups": [group], "resources": listed} for group, listed in names.items()]


def namespaces_other_than(names: Iterable[str]) -> Object:
    requirement = {"key": NAME_LABEL, "operator": "NotIn", "values": sorted({*names})}
    return {"matchExpressions": [requirement]}


def _selection(reaches: Iterable[Reach]) -> Object:
    needs = {need for reach in reaches for need in reach.needs if not _is_lease(need)}
    conditions = [_leave_out(group, resource) for group, resource in left_out(needs)]
    whole = [need for need in needs if not need.annotations]
    if guarded := [need for need in needs if not any(includes(each, need) for each in whole)]:
        keys = {key for need in guarded for key in need.annotations}
        conditions.append(guard_condition({need.resource for need in guarded}, keys))
    return {"rules": as_rules(needs)} | ({"matchConditions": conditions} if conditions else {})


def _leave_out(group: str, resource: str) -> Object:
    expression = f"request.resource.group != '{group}' || request.resource.resource != '{resource}'"
    if (group, resource) != LEASES:
        expression += " || request.?subResource.orValue('') != ''"
    return {"name": f"{LEAVE_OUT}{resource}", "expression": expression}


def _is_lease(need: Need) -> bool:
    group, resource = LEASES
    return need.group == group or (need.group == "*" and need.resource == resource)


def _webhook(phase: Phase, installation: Installation, selection: Object) -> Object:
    service = {"name": installation.name, "namespace": installation.namespace, "path": phase.path}
    client: Object = {"service": service}
    if installation.url:
        client = {"url": installation.url.rstrip("/") + phase.path}
    if installation.ca_bundle:
        client["caBundle"] = installation.ca_bundle
    excluded = installation.unjudged_namespaces
    # A label's value cannot be a glob.
    if globs := sorted({each for each in excluded if "*" in each}):
        condition = {"name": EXCLUDED_NAMESPACES, "expression": outside_namespaces(globs)}
        conditions = [*selection.get("matchConditions", ()), condition]
        selection = selection | {"matchConditions": conditions}
    webhook = {
        "name": phase.webhook,
        "admissionReviewVersions": ["v1"],
        "clientConfig": client,
        "failurePolicy": installation.failure_policy,
        "matchPolicy": "Equivalent",
        "namespaceSelector": namespaces_other_than(name for name in excluded if "*" not in name),
        "sideEffects": "None",
        "timeoutSeconds": installation.timeout_seconds,
    }
    # Another webhook may add a container after Regate has seen the pod.
    return webhook | ({"reinvocationPolicy": "IfNeeded"} if phase is MUTATING else {}) | selection
