"""Which resource serves each kind in a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from regate.admission.cluster.client import ClusterClient, Json
from regate.admission.cluster.errors import UnknownKindError


@dataclass(frozen=True, slots=True)
class Resource:
    api_version: str
    kind: str
    name: str  # such as `pods`, or `pods/resize`
    namespaced: bool
    verbs: frozenset[str]

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str = "", name: str = "") -> str:
        steps = [*(("namespaces", namespace) if namespace else ()), self.name, name]
        escaped = (quote(step, safe="").replace(".", "%2E") for step in steps if step)
        return "/".join([_root(self.api_version), *escaped])

    def whole(self, item: Json) -> Json:
        """The items of a list leave out their kind."""
        return {"apiVersion": self.api_version, "kind": self.kind, **item}


def find_resource(client: ClusterClient, api_version: str, kind: str) -> Resource:
    """The resource to list and watch for a kind."""
    for resource in resources_of(client, api_version):
        if resource.kind == kind and {"list", "watch"} <= resource.verbs:
            return resource
    raise UnknownKindError(
        f"the cluster has no kind {kind} in {api_version} that can be listed and watched",
        hint="check the group, version and kind, or install its CustomResourceDefinition",
    )


def resources_of(client: ClusterClient, api_version: str) -> Iterator[Resource]:
    for entry in (client.find(_root(api_version)) or {}).get("resources") or ():
        verbs = frozenset(entry.get("verbs") or ())
        yield Resource(api_version, entry["kind"], entry["name"], entry["namespaced"], verbs)


def api_versions(client: ClusterClient) -> dict[str, list[str]]:
    """Each group's `apiVersion`s, the preferred one first."""
    found = {"": ["v1"]}
    for group in client.get("/apis").get("groups") or ():
        versions = (group["preferredVersion"], *group["versions"])
        found[group["name"]] = list(dict.fromkeys(each["groupVersion"] for each in versions))
    return found


def _root(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"
