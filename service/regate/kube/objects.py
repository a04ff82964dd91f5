"""Questions about any Kubernetes object. Some, such as `PodExecOptions`, have no metadata."""

from datetime import UTC, datetime
from typing import NamedTuple, Self

from regate.rego.values import Object, Value


class GroupVersionKind(NamedTuple):
    group: str
    version: str
    kind: str

    @classmethod
    def of(cls, obj: Object) -> Self:
        group, _, version = obj["apiVersion"].rpartition("/")
        return cls(group, version, obj["kind"])

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version


NAMESPACE = GroupVersionKind("", "v1", "Namespace")
POD = GroupVersionKind("", "v1", "Pod")
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"  # an annotation
# Where each built-in workload keeps its pod template, by group and kind.
POD_TEMPLATE_PATHS = {
    ("", "ReplicationController"): ("spec", "template"),
    ("apps", "DaemonSet"): ("spec", "template"),
    ("apps", "Deployment"): ("spec", "template"),
    ("apps", "ReplicaSet"): ("spec", "template"),
    ("apps", "StatefulSet"): ("spec", "template"),
    ("batch", "CronJob"): ("spec", "jobTemplate", "spec", "template"),
    ("batch", "Job"): ("spec", "template"),
}
# What a subresource is sent in place of its object, with its group, its name and its operation.
SUBRESOURCE_KINDS = {
    ("", "Binding"): ("", "pods/binding", "CREATE"),
    ("", "NodeProxyOptions"): ("", "nodes/proxy", "CONNECT"),
    ("", "PodAttachOptions"): ("", "pods/attach", "CONNECT"),
    ("", "PodExecOptions"): ("", "pods/exec", "CONNECT"),
    ("", "PodPortForwardOptions"): ("", "pods/portforward", "CONNECT"),
    ("", "PodProxyOptions"): ("", "pods/proxy", "CONNECT"),
    ("", "ServiceProxyOptions"): ("", "services/proxy", "CONNECT"),
    ("authentication.k8s.io", "TokenRequest"): ("", "serviceaccounts/token", "CREATE"),
    ("autoscaling", "Scale"): ("*", "*/scale", "UPDATE"),
    ("policy", "Eviction"): ("", "pods/eviction", "CREATE"),
}


def is_built_in_group(group: str) -> bool:
    return "." not in group or group.endswith(".k8s.io")


def object_at(value: Value, *keys: str) -> Object:
    """The object at a path, or an empty one."""
    for key in keys:
        value = value.get(key) if type(value) is dict else None
    return value if type(value) is dict else {}


def metadata_text(obj: Value, field: str) -> str:
    text = object_at(obj, "metadata").get(field)
    return text if type(text) is str else ""


def generation_of(obj: Value) -> int:
    generation = object_at(obj, "metadata").get("generation")
    return generation if type(generation) is int else 0


def timestamp(seconds: float, precision: str = "seconds") -> str:
    """A time as objects hold it. Those of one precision sort as text."""
    return datetime.fromtimestamp(seconds, UTC).isoformat("T", precision).replace("+00:00", "Z")


def labels_of(obj: Value) -> Object:
    return object_at(obj, "metadata", "labels")


def as_stored(obj: Object) -> Object:
    """The object as the API server stores it, which labels a Namespace with its own name."""
    if GroupVersionKind.of(obj) != NAMESPACE:
        return obj
    labels = labels_of(obj) | {"kubernetes.io/metadata.name": metadata_text(obj, "name")}
    metadata = {k: v for k, v in object_at(obj, "metadata").items() if k != "namespace"}
    return obj | {"metadata": metadata | {"labels": labels}}
