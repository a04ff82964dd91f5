"""What a controller's webhook does first: it refuses policy that would not load."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from regate.admission.model.exceptions import OWN_GROUP
from regate.admission.model.requests import WRITES, Request
from regate.admission.model.stored import CONSTRAINTS, StoredResource, essentials
from regate.admission.model.verdicts import Violation
from regate.bundles.resources import Resource
from regate.kube.objects import metadata_text, object_at
from regate.rego.errors import OverBudgetError
from regate.rego.runtime.context import Options
from regate.rego.values import Object, equal

# What the controller writes. Of the last two kinds, only some objects are its own.
OWN_KINDS = (
    (OWN_GROUP, "LastGoodVersion"),
    ("wgpolicyk8s.io", "ClusterPolicyReport"),
    ("wgpolicyk8s.io", "PolicyReport"),
)
DEFINITION, EVENT = ("apiextensions.k8s.io", "CustomResourceDefinition"), ("", "Event")
OWN_GROUPS = (CONSTRAINTS, OWN_GROUP)  # of its definitions

_CANDIDATE = "candidate"


@dataclass(frozen=True, slots=True)
class Vetting:
    resources: Sequence[Resource]  # of the policy in force
    load: Callable[[Iterable[Resource], Any], Any]  # takes and gives an `AdmissionPolicy`
    account: str

    def is_own_write(self, request: Request) -> bool:
        """A constraint on every kind must not keep the controller from reporting."""
        if not self.account or request.user.get("username") != self.account:
            return False
        kind, obj = request.kind[::2], request.object
        if kind == DEFINITION:
            return object_at(obj, "spec").get("group") in OWN_GROUPS
        if kind == EVENT:
            return obj.get("reportingComponent") == "regate"
        return kind in OWN_KINDS

    def findings(self, request: Request, policy: Any, options: Options) -> list[Violation]:
        """For an object of policy: its own fault, or warnings of the faults that it would cause."""
        if request.operation not in WRITES or request.review.get("subResource"):
            return []
        # A finalizer or a label can be changed even on an object that is broken.
        if request.old_object and equal(_policy_in(request.object), _policy_in(request.old_object)):
            return []
        if options.inline_budget is not None:
            raise OverBudgetError
        metadata = object_at(request.object, "metadata") | {"uid": _CANDIDATE, "name": request.name}
        # It counts as the newest of all, so that it is the one to blame for a clash.
        metadata |= {"generation": 2, "creationTimestamp": None}
        candidate = StoredResource.of(request.object | {"metadata": metadata})
        others = [each for each in self.resources if not _is_version_of(each, candidate)]
        trial = self.load([*others, candidate], policy)
        # Its template may be so new that only another replica has it yet.
        is_early = candidate.group == CONSTRAINTS and candidate.kind not in trial.templates
        if fault := trial.faults.get(_CANDIDATE):
            return [] if is_early else [_finding("deny", str(fault.error))]
        caused = (fault for uid, fault in trial.faults.items() if uid not in policy.faults)
        return [_finding("warn", f"this breaks another object: {fault}") for fault in caused]


def _finding(action: str, message: str) -> Violation:
    return Violation(constraint="regate", kind="", action=action, message=message)


def _policy_in(obj: Object) -> list[Any]:
    policy = essentials(obj)
    return [policy.get("spec"), policy["metadata"]["annotations"]]


def _is_version_of(known: Resource, candidate: Resource) -> bool:
    def identity(each: Resource) -> tuple[str, ...]:
        return each.group, each.kind, each.name, metadata_text(each.value, "namespace")

    return isinstance(known, StoredResource) and identity(known) == identity(candidate)
