"""Every sort of request that a cluster's API server can send to a webhook."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from regate.admission.export.reach import NEVER_SENT, Need
from regate.kube.client import ClusterClient
from regate.kube.discovery import APIResource, api_versions, root_of
from regate.kube.errors import ClusterError
from regate.kube.objects import GroupVersionKind
from regate.rego.values import Object

_OPERATIONS = {"create": "CREATE", "update": "UPDATE", "delete": "DELETE"}


@dataclass(frozen=True, slots=True)
class ServedRoute:
    """One operation on a resource or a subresource, in one version."""

    need: Need
    version: str
    kind: GroupVersionKind  # of the object that is sent, such as Scale
    namespaced: bool


@dataclass(slots=True)
class Served:
    routes: list[ServedRoute] = field(default_factory=list)
    # Those that can be listed, by group and kind, in the version that the cluster prefers.
    resources: dict[tuple[str, str], APIResource] = field(default_factory=dict)
    unknown: dict[str, ClusterError] = field(default_factory=dict)  # by `apiVersion`


def discover(client: ClusterClient) -> Served:
    served = Served()
    for group, versions in api_versions(client).items():
        for api_version in versions:
            try:
                entries = client.get(root_of(api_version)).get("resources") or ()
            except ClusterError as error:
                served.unknown[api_version] = error
                continue
            version = api_version.rpartition("/")[2]
            for entry in entries:
                served.routes += _routes(group, version, entry)
                resource = APIResource.discovered(api_version, entry)
                if "list" in resource.verbs and "/" not in resource.name:
                    served.resources.setdefault(resource.kind[::2], resource)
    return served


def _routes(group: str, version: str, entry: Object) -> Iterator[ServedRoute]:
    name = entry["name"]
    kind = GroupVersionKind(entry.get("group", group), entry.get("version", version), entry["kind"])
    operations = [each for verb, each in _OPERATIONS.items() if verb in (entry.get("verbs") or ())]
    if "/" in name and kind.kind.endswith("Options"):  # as for `kubectl exec`
        operations = ["CONNECT"]
    for operation in () if name.partition("/")[0] in NEVER_SENT else operations:
        yield ServedRoute(Need(group, name, operation), version, kind, entry["namespaced"])
