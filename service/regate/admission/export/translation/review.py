"""Where CEL finds each part of `input.review`."""

from collections.abc import Sequence
from dataclasses import replace

from regate.admission.export.cel import IS_NAMESPACE
from regate.admission.export.translation.expressions import NULL, all_of, code, operator
from regate.admission.export.translation.operands import (
    JSON,
    Operand,
    fields_of,
    typed,
    unavailable,
)
from regate.rego.location import Location
from regate.rego.values import Value

_OBJECTS = {"object": "variables.anyObject", "oldObject": "dyn(oldObject)"}
_ALWAYS_TEXT = (["operation"], *(["kind", part] for part in ("group", "version", "kind")))
_OF_THE_REQUEST = (
    "dryRun name namespace operation options requestKind requestResource requestSubResource "
    "resource subResource userInfo"
)
# The API server shows CEL a copy of the Namespace without these.
_NOT_IN_A_NAMESPACE = (
    ("apiVersion",),
    ("kind",),
    ("metadata", "managedFields"),
    ("metadata", "ownerReferences"),
)
FIELDS = (*_OBJECTS, *_OF_THE_REQUEST.split(), "uid")
NAMESPACE_FIELDS = ("namespaceObject", "_unstable")  # only for a template that names one of them


def review_part(keys: Sequence[Value], at: Location) -> tuple[Operand, int]:
    """The value at the first keys of a path below `input.review`, and how many keys those are."""
    field, request = keys[0], Operand(code("dyn(request)"), frozenset({"object", "null"}), at)
    if field in _OBJECTS:
        return Operand(code(_OBJECTS[field]), frozenset({"object", "null"}), at), 1
    for path in _ALWAYS_TEXT:
        if keys[: len(path)] == path:
            return typed("string", code(f"request.{'.'.join(path)}"), at), len(path)
    if field == "namespaceObject":
        return _namespace(at), 1
    if keys[:2] == ["_unstable", "namespace"]:
        found = _namespace(at)
        return replace(found, defined=all_of(found.defined, operator(found.value, "!=", NULL))), 2
    if field in ("uid", "_unstable"):
        return unavailable(f"CEL is not given input.review.{field}", at), 1
    found = fields_of(request, [field], at, is_typed=True)
    if field == "namespace":
        return replace(found, defined=all_of(code(f"!({IS_NAMESPACE})"), found.defined)), 1
    return found, 1


def _namespace(at: Location) -> Operand:
    found = Operand(code("dyn(namespaceObject)"), JSON & {"object", "null"}, at)
    return replace(found, unseen=_NOT_IN_A_NAMESPACE)
