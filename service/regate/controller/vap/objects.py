"""The policies and bindings that the controller writes, and how it knows them for its own."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

from regate.kube.discovery import BINDINGS, POLICIES, APIResource
from regate.kube.objects import MANAGED_BY, labels_of, metadata_text, object_at
from regate.rego.values import Object, Value
from regate.rego.values.json_codec import encode_json

OWNER = "regate.dev/controller"  # a label, with the name of the installation
# The API server enforces a deleted policy until this is removed, so the webhook can take over.
FINALIZER = "regate.dev/webhook-takes-over"
_CONSTRAINT, _DIGEST = "regate.dev/constraint", "regate.dev/digest"  # annotations
_MATCH_DEFAULTS: Object = {
    "matchPolicy": "Equivalent",
    "namespaceSelector": {},
    "objectSelector": {},
}

Key = tuple[str, str]  # a kind and a name


def own_object(resource: APIResource, name: str, owner: str, spec: Object) -> Object:
    """Not labelled as `regate export vap` does, since its users prune by that label."""
    labels = {MANAGED_BY: "regate-controller", OWNER: owner}
    return resource.whole({"metadata": {"name": name, "labels": labels}, "spec": _as_stored(spec)})


def of_constraint(exported: Iterable[Object], constraint: Key, owner: str) -> Iterator[Object]:
    """An export's objects, under names that no other installation or export uses."""
    kind, names = constraint[0].lower(), dict[str, str]()
    for each in exported:
        resource, spec = resource_of(each), each["spec"]
        if resource is BINDINGS:
            spec = spec | {"policyName": names[spec["policyName"]]}
        # A policy and its binding have one name.
        part = f"-{len(names) + 1}" if names else ""
        name = names.setdefault(
            metadata_text(each, "name"), f"{owner}.{kind}{part}.{constraint[1]}"
        )
        made = own_object(resource, name, owner, spec)
        digest = f"sha256:{sha256(encode_json(spec)).hexdigest()}"
        made["metadata"]["annotations"] = {_CONSTRAINT: "/".join(constraint), _DIGEST: digest}
        made["metadata"]["finalizers"] = [FINALIZER]
        yield made


def resource_of(obj: Object) -> APIResource:
    return POLICIES if obj["kind"] == POLICIES.kind.kind else BINDINGS


def key_of(obj: Object) -> Key:
    return obj["kind"], metadata_text(obj, "name")


def owner_of(obj: Object) -> str | None:
    return labels_of(obj).get(OWNER)


def constraint_of(obj: Object) -> Key:
    kind, _, name = object_at(obj, "metadata", "annotations").get(_CONSTRAINT, "").partition("/")
    return kind, name


def digest_of(obj: Object) -> str:
    """Of the spec that the controller wrote, whatever has become of it since."""
    return str(object_at(obj, "metadata", "annotations").get(_DIGEST, ""))


def finalizers_of(obj: Object) -> list[str]:
    return object_at(obj, "metadata").get("finalizers") or []


def essence(obj: Object | None) -> Value:
    """What must be as the controller wants it."""
    if obj is None:
        return None
    return [obj["spec"], constraint_of(obj), digest_of(obj), FINALIZER in finalizers_of(obj)]


def _as_stored(spec: Object) -> Object:
    """With the API server's defaults, so that the two can be compared."""
    spec = {key: each for key, each in spec.items() if each}
    for field in spec.keys() & {"matchConstraints", "matchResources"}:
        match = spec[field] = _MATCH_DEFAULTS | spec[field]
        for rules in match.keys() & {"resourceRules", "excludeResourceRules"}:
            match[rules] = [{"scope": "*"} | rule for rule in match[rules]]
    return spec
