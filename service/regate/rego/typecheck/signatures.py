"""The types of functions. A built-in's come from its Python annotations."""

from dataclasses import dataclass
from types import UnionType
from typing import Any, Union, get_args, get_origin

from regate.rego.builtins import Builtin
from regate.rego.typecheck.types import ANY, SCALARS, Type, array_of, object_of, set_of, union
from regate.rego.values import Undefined
from regate.rego.values.model import TYPE_NAMES

# OPA declares that these may return anything, so it loads `upper(object.union(a, b))`.
_UNTYPED_RESULTS = frozenset(
    {"json.filter", "json.remove"}
    | {f"object.{name}" for name in ("filter", "remove", "subset", "union", "union_n")}
)


@dataclass(frozen=True, slots=True)
class Signature:
    operands: tuple[Type, ...]
    result: Type


def signature_of(builtin: Builtin) -> Signature:
    operands = tuple(map(_annotated_type, builtin.operand_annotations))
    if builtin.relation or builtin.name in _UNTYPED_RESULTS:
        return Signature(operands, ANY)
    return Signature(operands, _annotated_type(builtin.result_annotation))


def _annotated_type(annotation: Any) -> Type:
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        return union(_annotated_type(part) for part in parts if part is not Undefined)
    name = "null" if origin is None else TYPE_NAMES.get(origin, "")
    first, second, *_ = (*map(_annotated_type, parts), ANY, ANY)
    if name == "array":
        return array_of(first)
    if name == "set":
        return set_of(first)
    if name == "object":
        return object_of(first, second)
    return SCALARS.get(name, ANY)
