"""The type that OPA takes a JSON schema for.

It is not the set of values that the schema admits. An object with `properties` has no other keys,
whatever `additionalProperties` says, and of several types only one counts.
"""

from functools import partial, reduce
from typing import Any, NamedTuple

from regate.rego.builtins.json_schema.loading import Schema, load_for_types
from regate.rego.builtins.json_schema.references import Fetch
from regate.rego.errors import BuiltinError
from regate.rego.typecheck.types import (
    ANY,
    ANY_ARRAY,
    ANY_OBJECT,
    SCALARS,
    ArrayOf,
    Defined,
    Definition,
    Record,
    Tuple,
    Type,
    expanded,
    union,
)

# In the order of precedence.
_SCALAR_NAMES = {"boolean": "boolean", "string": "string", "integer": "number", "number": "number"}


class SchemaError(Exception):
    pass


class _Shape(NamedTuple):
    """What counts of one subschema."""

    types: list[str]
    properties: list[tuple[str, Schema]]  # of a repeated key, the first counts
    items: list[Schema]
    is_tuple: bool  # `items` was a list
    any_of: list[Schema]
    all_of: list[Schema]

    def inferred(self) -> "_Shape":
        implied = "object" if self.properties else "array" if self.items else None
        if implied is None or implied in self.types:
            return self
        return self._replace(types=[*self.types, implied])


def type_of_schema(schema: Any, fetch: Fetch) -> Type:
    """Raises `SchemaError` for a fault anywhere in it, whether or not a policy reads that part."""
    try:
        return _Converter().whole(load_for_types(schema, fetch))
    except BuiltinError as error:
        raise SchemaError(f"unable to compile the schema: {error}") from None
    except RecursionError:
        raise SchemaError("the schema is nested too deeply, or is defined as itself") from None


class _Converter:
    def __init__(self) -> None:
        self._defined: dict[int, Defined] = {}  # by the identity of a subschema
        self._pending: list[Definition] = []

    def whole(self, schema: Schema) -> Type:
        kind = expanded(self._part(schema))
        while self._pending:
            _ = self._pending.pop().kind
        return kind

    def _part(self, schema: Schema) -> Type:
        shape = _shape(schema := _target(schema))
        if not (shape.properties or shape.items or shape.any_of or shape.all_of):
            return self._type(shape)
        if id(schema) not in self._defined:
            self._pending.append(definition := Definition(partial(self._type, shape)))
            self._defined[id(schema)] = Defined(definition)
        return self._defined[id(schema)]

    def _type(self, shape: _Shape) -> Type:
        if shape.any_of:
            core = self._type(shape._replace(any_of=[])) if shape.types else ANY
            branches = [expanded(self._part(each)) for each in shape.any_of]
            return union([core, *branches] if type(core) is Record else branches)
        if shape.all_of:
            return self._type(_intersection(shape))
        for name, scalar in _SCALAR_NAMES.items():
            if name in shape.types:
                return SCALARS[scalar]
        types = shape.types if {"object", "array"} & {*shape.types} else shape.inferred().types
        if "object" in types:
            fields = {key: self._part(each) for key, each in reversed(shape.properties)}
            return Record(fields) if fields else ANY_OBJECT
        if "array" in types:
            items = tuple(map(self._part, shape.items))
            return ANY_ARRAY if not items else Tuple(items) if shape.is_tuple else ArrayOf(items[0])
        return ANY


def _target(schema: Schema) -> Schema:
    return _target(schema["$ref"]) if "$ref" in schema else schema


def _shape(schema: Schema) -> _Shape:
    types, keywords = _target(schema).get("typed", ([], {}))
    items = keywords.get("items", [])
    return _Shape(
        types,
        list(keywords.get("properties", {}).items()),
        items if type(items) is list else [items],
        type(items) is list,
        keywords.get("anyOf", []),
        keywords.get("allOf", []),
    )


def _intersection(shape: _Shape) -> _Shape:
    merged = reduce(_merged, (_shape(each).inferred() for each in shape.all_of))
    if {"object", "array"} & {*shape.types} & {*merged.types}:
        return _merged(merged, shape.inferred())
    if shape.types and shape.types != merged.types:
        raise _mismatch(shape, merged)
    return merged


def _merged(first: _Shape, second: _Shape) -> _Shape:
    if first.types != second.types:
        raise _mismatch(first, second)
    if first.properties and second.properties:
        return first._replace(properties=first.properties + second.properties)
    if first.items and second.items:
        for ours, theirs in zip(map(_shape, first.items), map(_shape, second.items), strict=False):
            if ours.types != theirs.types:
                raise _mismatch(ours, theirs)
        return first._replace(items=first.items + second.items[len(first.items) :])
    return first


def _mismatch(*shapes: _Shape) -> SchemaError:
    types = " and ".join(", ".join(shape.types) or "no type" for shape in shapes)
    return SchemaError(f"unable to merge the schemas of an allOf: type mismatch: {types}")
