"""The kinds that the controller reads and writes."""

from dataclasses import dataclass

from regate.admission.model.stored import CONSTRAINTS
from regate.kube.discovery import APIResource
from regate.kube.objects import DEFINITION, GroupVersionKind

DEFINITIONS = APIResource(DEFINITION, "customresourcedefinitions", namespaced=False)
EVENTS = APIResource.of("v1", "Event", "events", namespaced=True)
LEASES = APIResource.of("coordination.k8s.io/v1", "Lease", "leases", namespaced=True)
LAST_GOOD = APIResource.of("regate.dev/v1", "LastGoodVersion", "lastgoodversions")
REPORTS = APIResource.of(
    "wgpolicyk8s.io/v1alpha2", "PolicyReport", "policyreports", namespaced=True
)
CLUSTER_REPORTS = APIResource.of(
    "wgpolicyk8s.io/v1alpha2", "ClusterPolicyReport", "clusterpolicyreports"
)
REPORT_OUTCOMES = ("pass", "fail", "warn", "error", "skip")


@dataclass(frozen=True, slots=True)
class PolicyKind:
    """A kind of policy, in the version that its definition stores."""

    resource: APIResource
    other_versions: tuple[str, ...]
    uid_field: str  # in an entry of `status.byPod`
    loaded_field: str = ""  # there too, if it says whether the object is in force


def _kind(group: str, versions: str, kind: str, plural: str, *fields: str) -> PolicyKind:
    stored, *others = versions.split()
    api_version = f"{group}.gatekeeper.sh/{stored}"
    resource = APIResource.of(api_version, kind, plural, namespaced=kind == "Config")
    return PolicyKind(resource, tuple(others), *fields)


_ALL, _MUTATOR = "v1 v1alpha1 v1beta1", ("mutatorUID", "enforced")
TEMPLATES = _kind("templates", _ALL, "ConstraintTemplate", "constrainttemplates", "templateUID")
EXCEPTIONS = PolicyKind(
    APIResource.of("regate.dev/v1", "Exception", "exceptions"), (), "exceptionUID", "enforced"
)
POLICY_KINDS = (
    TEMPLATES,
    EXCEPTIONS,
    _kind("mutations", _ALL, "Assign", "assign", *_MUTATOR),
    _kind("mutations", "v1alpha1", "AssignImage", "assignimage", *_MUTATOR),
    _kind("mutations", _ALL, "AssignMetadata", "assignmetadata", *_MUTATOR),
    _kind("mutations", _ALL, "ModifySet", "modifyset", *_MUTATOR),
    _kind("config", "v1alpha1", "Config", "configs", "configUID"),
    _kind("syncset", "v1alpha1", "SyncSet", "syncsets", "syncSetUID"),
    _kind("expansion", "v1alpha1 v1beta1", "ExpansionTemplate", "expansiontemplate", "templateUID"),
    _kind("externaldata", "v1beta1 v1alpha1", "Provider", "providers", "providerUID", "active"),
)
CONSTRAINT_VERSION = f"{CONSTRAINTS}/v1beta1"


def constraint_kind(kind: str) -> PolicyKind:
    resource = APIResource.of(CONSTRAINT_VERSION, kind, kind.lower())
    return PolicyKind(resource, ("v1alpha1",), "constraintUID", "enforced")


def policy_kind(kind: GroupVersionKind) -> PolicyKind:
    if kind.group == CONSTRAINTS:
        return constraint_kind(kind.kind)
    return next(each for each in POLICY_KINDS if each.resource.kind[::2] == kind[::2])


def definition_name(resource: APIResource) -> str:
    return f"{resource.name}.{resource.kind.group}"
