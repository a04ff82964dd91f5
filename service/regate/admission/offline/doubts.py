"""Warnings of what a review without a cluster had to assume, where that spares an object."""

from collections.abc import Iterator, Sequence

from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.admission.model.inventory import Inventory
from regate.admission.model.requests import Request
from regate.admission.offline.manifests import Scopes, implied_pod
from regate.admission.review.policy import AdmissionPolicy
from regate.bundles.resources import Resource
from regate.kube.objects import metadata_text
from regate.rego.errors import RegoError

_POLICY_GROUPS = tuple(f"{name}.gatekeeper.sh" for name in ("constraints", "mutations"))


def doubts(
    policy: AdmissionPolicy, resource: Resource, request: Request, scopes: Scopes, stored: Inventory
) -> Iterator[RegoError]:
    is_policy = resource.group in _POLICY_GROUPS
    if is_policy and all((o.kind, o.name) != (resource.kind, resource.name) for o in policy.owners):
        yield resource.warning((), "it is judged, but not enforced", "name policy with --policy")
    if policy.excludes("webhook", request.home):
        yield resource.warning((), f"it is not judged: the Config excludes {request.home}")
        return
    kinds = [request.kind[::2], *([("", "Pod")] if implied_pod(request.object) else [])]
    judges = [
        each
        for each in policy.constraints
        if each.actions[EnforcementPoint.OFFLINE] and any(each.match.covers_kind(*k) for k in kinds)
    ]
    home = request.namespace
    if not metadata_text(resource.value, "namespace") and resource.kind == request.kind.kind:
        spared = [each for each in judges if home and not each.match.covers_namespace(home)]
        if spared:
            complaint = f"it names no namespace, and in {home} it is spared by {_names(spared)}"
            yield resource.warning((), complaint, "say where it goes with --namespace")
        other_scope = "Cluster" if home else "Namespaced"
        spared = [each for each in judges if each.match.scope == other_scope]
        if spared and not scopes.is_known(request.kind):
            complaint = f"its scope is a guess, and by that it is spared by {_names(spared)}"
            yield resource.warning((), complaint, "add its CustomResourceDefinition to the files")
    # The shipped packs have defaults of their own for a Namespace with no labels.
    readers = [e for e in judges if e.template.reads_namespace and not e.template.pack]
    if readers and home and stored.namespace(home) is None:
        complaint = f"its namespaceObject is null for {_names(readers)}"
        yield resource.warning((), complaint, "add its Namespace to the files")


def _names(constraints: Sequence[Constraint]) -> str:
    return ", ".join(f"{each.kind} {each.name}" for each in constraints)
