"""Which resource carries each kind, as far as can be known without a cluster.

Constraints name kinds, while webhook rules and RBAC name resources.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from regate.admission.model.requests import WRITES
from regate.kube.objects import DEFINITION, SUBRESOURCE_KINDS, object_at
from regate.rego.values import Object

_BUILT_IN_KINDS = {
    "": "Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node "
    "PersistentVolume PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota "
    "Secret Service ServiceAccount",
    "admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
    "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding "
    "ValidatingWebhookConfiguration",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "apps": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "authentication.k8s.io": "SelfSubjectReview TokenReview",
    "authorization.k8s.io": "LocalSubjectAccessReview SelfSubjectAccessReview "
    "SelfSubjectRulesReview SubjectAccessReview",
    "autoscaling": "HorizontalPodAutoscaler",
    "batch": "CronJob Job",
    "certificates.k8s.io": "CertificateSigningRequest",
    "coordination.k8s.io": "Lease",
    "discovery.k8s.io": "EndpointSlice",
    "events.k8s.io": "Event",
    "extensions": "",  # no longer served, but still named in constraints
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io": "IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "policy": "PodDisruptionBudget",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "resource.k8s.io": "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment "
    "VolumeAttributesClass",
}


class Route(NamedTuple):
    """A resource whose requests carry a kind. A `*` is as in a webhook's rule."""

    group: str
    resource: str
    operations: tuple[str, ...] = (*WRITES, "DELETE")
    likely: str = ""  # if `resource` is `*` only because the kind's plural is not known


# Subresources that change an object. A webhook rule for the main resource does not cover them.
_WRITING_SUBRESOURCES = {
    ("", "Pod"): ("pods/ephemeralcontainers", "pods/resize"),
    ("", "Service"): ("services/status",),  # a load balancer's address can capture traffic
}
_SUBRESOURCE_KINDS = {
    kind: [Route(group, resource, (operation,))]
    for kind, (group, resource, operation) in SUBRESOURCE_KINDS.items()
}


def is_built_in(group: str, kind: str) -> bool:
    """Whether no custom resource can have this group and kind. Either may be `*`."""
    is_reserved = group != "*" and "." not in group
    return is_reserved or kind in _BUILT_IN_KINDS.get(group, "").split()


def regular_plural(kind: str) -> str:
    """Right for every built-in kind. A CustomResourceDefinition may choose another."""
    name = kind.lower()
    if name == "endpoints":
        return name
    if name.endswith("y") and name[-2:-1] not in "aeiou":
        return f"{name[:-1]}ies"
    return f"{name}es" if name.endswith(("s", "x", "ch", "sh")) else f"{name}s"


class Catalogue:
    """The built-in kinds, and those of any CustomResourceDefinitions among `objects`."""

    def __init__(self, objects: Iterable[Object] = ()) -> None:
        self._plurals = {
            (group, kind): regular_plural(kind)
            for group, kinds in _BUILT_IN_KINDS.items()
            for kind in kinds.split()
        }
        self._built_in = {kind for _, kind in (*self._plurals, *_SUBRESOURCE_KINDS)}
        for obj in objects:
            names = object_at(obj, "spec", "names")
            found = object_at(obj, "spec").get("group"), names.get("kind"), names.get("plural")
            if obj["kind"] == DEFINITION.kind and all(type(x) is str for x in found):
                self._plurals[str(found[0]), str(found[1])] = str(found[2])

    def plural(self, group: str, kind: str) -> str:
        return self._plurals.get((group, kind)) or regular_plural(kind)

    def routes(self, group: str, kind: str) -> list[Route]:
        """Either may be `*`. In doubt it gives too many, as a miss would disable a constraint."""
        if kind == "*":
            return [Route(group, "*"), *self._wildcard_extras(group)]
        keys = [key for key in (*self._plurals, *_SUBRESOURCE_KINDS) if key[1] == kind]
        keys = list(dict.fromkeys(key for key in keys if group in ("*", key[0])))
        if keys:
            return [route for key in keys for route in self._known_routes(key, group)]
        if group not in _BUILT_IN_KINDS:
            return [Route(group, "*", likely=regular_plural(kind))]
        # `apiGroups: ["", apps]` with `kinds: [Pod, Deployment]` also names pairs that don't exist.
        return [] if kind in self._built_in else [Route(group, regular_plural(kind))]

    def _known_routes(self, key: tuple[str, str], group: str) -> Iterator[Route]:
        if plural := self._plurals.get(key):
            yield Route(group, plural)
        yield from _subresource_routes(key)
        yield from _SUBRESOURCE_KINDS.get(key, ())

    def _wildcard_extras(self, group: str) -> Iterator[Route]:
        if group in ("*", ""):
            yield from (
                route for key in _WRITING_SUBRESOURCES for route in _subresource_routes(key)
            )


def subresources_of(group: str) -> list[str]:
    """The subresources whose requests have a kind of their own in this group. `*` is any group."""
    kinds = (routes for key, routes in _SUBRESOURCE_KINDS.items() if group in ("*", key[0]))
    return [route.resource for routes in kinds for route in routes]


def connect_routes() -> list[Route]:
    routes = (route for routes in _SUBRESOURCE_KINDS.values() for route in routes)
    return [route for route in routes if route.operations == ("CONNECT",)]


def _subresource_routes(key: tuple[str, str]) -> list[Route]:
    return [Route(key[0], resource, ("UPDATE",)) for resource in _WRITING_SUBRESOURCES.get(key, ())]
