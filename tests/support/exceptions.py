"""Exceptions, and the objects that each must waive wherever it is enforced."""

from tests.support.cluster import manifest

_LEGACY = {"legacy": "yes"}
NAMESPACES = [
    manifest("v1", "Namespace", "shop", labels={"stage": "old"}),
    manifest("v1", "Namespace", "bank"),
]
OBJECTS = {
    "old": manifest("v1", "ConfigMap", "old-settings", namespace="shop", labels=_LEGACY),
    "new": manifest("v1", "Secret", "settings", namespace="shop"),
    "bank": manifest("v1", "ConfigMap", "old-settings", namespace="bank"),
    "role": manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "old-role"),
    "namespace": manifest("v1", "Namespace", "shop-2", labels={"stage": "old"}),
    "disguised": manifest("v1", "ConfigMap", "other", namespace="bank"),
}
OBJECTS["disguised"]["metadata"]["generateName"] = "old-"


def _lacks(key):
    return {"matchExpressions": [{"key": key, "operator": "NotIn", "values": ["old", "yes"]}]}


UNLESS_PROD = {"labelSelector": {"matchExpressions": [{"key": "prod", "operator": "DoesNotExist"}]}}
WAIVERS = [
    ({"namespaces": ["shop"], "name": "old-*"}, {"old"}),
    ({"namespaces": ["shop*"]}, {"old", "new", "namespace"}),
    ({"name": "old-*"}, {"old", "bank", "role"}),
    ({"name": "old-*", "excludedNamespaces": ["shop"]}, {"bank", "role"}),
    ({"name": "*", "scope": "Cluster"}, {"role", "namespace"}),
    ({"name": "*", "operations": ["UPDATE"]}, set()),
    ({"kinds": [{"apiGroups": [""], "kinds": ["Secret"]}]}, {"new"}),
    ({"labelSelector": {"matchLabels": _LEGACY}}, {"old"}),
    ({"labelSelector": _lacks("legacy"), "namespaces": ["shop"]}, {"new"}),
    ({"namespaceSelector": {"matchLabels": {"stage": "old"}}}, {"old", "new", "namespace"}),
    ({"namespaceSelector": _lacks("stage")}, {"bank", "disguised"}),
]


def exception(match=WAIVERS[0][0], name="legacy", **spec):
    named = [{"kind": "NeedsLabel", "name": "needs-owner"}]
    spec = {"constraints": named, "match": match, "reason": "being moved", **spec}
    return manifest("regate.dev/v1", "Exception", name, spec=spec)
