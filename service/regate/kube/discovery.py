"""Which resource serves each kind in a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

from regate.kube.client import ClusterClient, Query
from regate.kube.objects import NAMESPACE, GroupVersionKind
from regate.rego.values import Object

ADMISSION_VERSION = "admissionregistration.k8s.io/v1"


@dataclass(frozen=True, slots=True)
class APIResource:
    """A collection that the API server serves, as its discovery documents describe it."""

    kind: GroupVersionKind
    name: str  # such as `pods`
    namespaced: bool
    verbs: frozenset[str] = frozenset()

    @classmethod
    def of(cls, api_version: str, kind: str, name: str, *, namespaced: bool = False) -> Self:
        return cls(GroupVersionKind.parse(api_version, kind), name, namespaced)

    @classmethod
    def discovered(cls, api_version: str, entry: Object) -> Self:
        kind = GroupVersionKind.parse(api_version, entry["kind"])
        return cls(kind, entry["name"], entry["namespaced"], frozenset(entry.get("verbs") or ()))

    def __str__(self) -> str:
        return f"{self.kind.kind} ({self.kind.api_version})"

    def path(self, namespace: str = "", name: str = "") -> str:
        steps = [*(("namespaces", namespace) if namespace else ()), self.name, name]
        # A name comes from a request, so dots are escaped too: `..` must not change the path.
        escaped = (quote(step, safe="").replace(".", "%2E") for step in steps if step)
        return "/".join([root_of(self.kind.api_version), *escaped])

    def whole(self, item: Object) -> Object:
        """An item of a list, with the `apiVersion` and `kind` that the list leaves out."""
        return {"apiVersion": self.kind.api_version, "kind": self.kind.kind, **item}


NAMESPACES = APIResource(NAMESPACE, "namespaces", namespaced=False)
SECRETS = APIResource.of("v1", "Secret", "secrets", namespaced=True)
POLICIES = APIResource.of(
    ADMISSION_VERSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies"
)
BINDINGS = APIResource.of(
    ADMISSION_VERSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"
)


def list_objects(
    client: ClusterClient, resource: APIResource, query: Query | None = None
) -> list[Object]:
    pages = client.pages(resource.path(), query=query)
    return [resource.whole(item) for page in pages for item in page.items]


def find_resource(client: ClusterClient, kind: GroupVersionKind) -> APIResource | None:
    """The resource to list and watch for a kind."""
    for resource in resources_of(client, kind.api_version):
        if resource.kind == kind and {"list", "watch"} <= resource.verbs:
            return resource
    return None


def resources_of(client: ClusterClient, api_version: str) -> Iterator[APIResource]:
    """Without subresources. There are none if the cluster does not serve this version."""
    for entry in (client.find(root_of(api_version)) or {}).get("resources") or ():
        if "/" not in entry["name"]:
            yield APIResource.discovered(api_version, entry)


def api_versions(client: ClusterClient) -> dict[str, list[str]]:
    """Each group's `apiVersion`s, the preferred one first."""
    found = {"": ["v1"]}
    for group in client.get("/apis").get("groups") or ():
        versions = (group["preferredVersion"], *group["versions"])
        found[group["name"]] = list(dict.fromkeys(each["groupVersion"] for each in versions))
    return found


def root_of(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"
