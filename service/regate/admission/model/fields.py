"""Reads Gatekeeper's objects strictly: a misspelt field is an error, never a default."""

import re
from functools import cache
from typing import Annotated, Any, TypeVar

import msgspec

from regate.bundles.resources import FieldPath, Resource
from regate.kube.objects import object_at
from regate.rego.errors import suggestion
from regate.rego.values import Value

Shape = TypeVar("Shape")
NonEmpty = Annotated[str, msgspec.Meta(min_length=1)]

_type_info: Any = cache(msgspec.inspect.type_info)
_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")
_METADATA = (
    *("name", "generateName", "namespace", "labels", "annotations", "uid", "selfLink"),
    *("resourceVersion", "generation", "creationTimestamp", "managedFields", "ownerReferences"),
    *("finalizers", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")
_UNKNOWN = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)


class Fields(msgspec.Struct, rename="camel", forbid_unknown_fields=True, frozen=True):
    """The base of the classes that list what a part of an object may hold."""


def read_spec(resource: Resource, shape: type[Shape]) -> Shape:
    if resource.flaw:
        raise resource.fault((), resource.flaw)
    # One level of indentation too many puts `spec` under `metadata`.
    for path, known in (((), _TOP_LEVEL), (("metadata",), _METADATA)):
        for key in object_at(resource.value, *path):
            if key not in known:
                raise resource.fault((*path, key), "unknown field", suggestion(key, known))
    if not resource.name:
        is_written = object_at(resource.value, "metadata").get("name") not in (None, "")
        hint = "quote it: YAML reads this one as something other than text" if is_written else None
        raise resource.fault(("metadata", "name"), "a name is required", hint)
    spec = resource.value.get("spec")
    return read_fields(resource, ("spec",), {} if spec is None else spec, shape)


def read_fields(resource: Resource, path: FieldPath, value: Value, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(_as_read(value, _type_info(shape)), shape)
    except msgspec.ValidationError as error:
        complaint, _, place = str(error).partition(" - at `$")
    below = tuple(name or int(index) for name, index in _STEP.findall(place))
    kind = _type_at(_type_info(shape), below)
    if unknown := _UNKNOWN.fullmatch(complaint):
        hint = suggestion(unknown[1], _members(kind))
        raise resource.fault((*path, *below, unknown[1]), "unknown field", hint)
    hint = None
    if complaint.startswith("Expected `str` matching regex"):
        complaint = "no name or label can match this"
        hint = "a namespace is in lower case, and `*` stands only at the start or end of a name"
    if isinstance(kind, msgspec.inspect.LiteralType):
        hint = f"use one of: {', '.join(filter(None, map(str, kind.values)))}"
    raise resource.fault((*path, *below), complaint[0].lower() + complaint[1:], hint)


def _as_read(value: Value, kind: Any) -> Value:
    """As the API server does, take a known field that is null for one that is absent."""
    kind = _unwrapped(kind)
    if isinstance(value, float) and isinstance(kind, msgspec.inspect.FloatType):
        return float(value)  # msgspec refuses a number that keeps its spelling, such as 0.00001
    if type(value) is list and hasattr(kind, "item_type"):
        return [_as_read(item, kind.item_type) for item in value]
    if type(value) is not dict or not (members := _members(kind)):
        return value
    return {
        key: _as_read(item, members.get(key))
        for key, item in value.items()
        if item is not None or key not in members
    }


def _type_at(kind: Any, path: FieldPath) -> Any:
    for step in path:
        kind = _unwrapped(kind)
        kind = _members(kind).get(step) if type(step) is str else getattr(kind, "item_type", None)
    return _unwrapped(kind)


def _unwrapped(kind: Any) -> Any:
    return kind.types[0] if isinstance(kind, msgspec.inspect.UnionType) else kind


def _members(kind: Any) -> dict[str, Any]:
    return {each.encode_name: each.type for each in getattr(kind, "fields", ())}
