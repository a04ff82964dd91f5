"""A template's parameter schema: Kubernetes' dialect of OpenAPI, with defaults."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec

from regate.admission.model.fields import Fields, read_fields
from regate.bundles.resources import FieldPath, Resource
from regate.compat.errors import CompatError
from regate.compat.regex import compile_matcher
from regate.rego.errors import raise_all, suggestion
from regate.rego.values import Object, Value

_PARAMETERS: FieldPath = ("spec", "parameters")
_KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
_TYPES = ("array", "boolean", "integer", "number", "object", "string")
_LONGEST_COMPLAINT = 200


class _Schema(Fields, frozen=True, forbid_unknown_fields=False):
    """The keywords that are enforced. Others, such as `description`, are passed over."""

    type: str = ""
    properties: dict[str, Any] = msgspec.field(default_factory=dict)
    additional_properties: bool | dict[str, Any] = False
    items: Any = None
    required: list[str] = msgspec.field(default_factory=list)
    enum: list[Any] = msgspec.field(default_factory=list)
    pattern: str = ""
    minimum: float = 0
    maximum: float = 0
    multiple_of: float = 1
    min_length: int = 0
    max_length: int = 0
    min_items: int = 0
    max_items: int = 0
    min_properties: int = 0
    max_properties: int = 0
    exclusive_minimum: bool = False
    exclusive_maximum: bool = False
    unique_items: bool = False
    all_of: list[Any] = msgspec.field(default_factory=list)
    any_of: list[Any] = msgspec.field(default_factory=list)
    one_of: list[Any] = msgspec.field(default_factory=list)


_KEYWORDS = {each.encode_name for each in msgspec.structs.fields(_Schema)}
_KEPT = _KEYWORDS | {"default", "not", "nullable", _KEEPS_UNKNOWN}


def read_schema(template: Resource, path: FieldPath, schema: Value, legacy: bool) -> Object:
    """The schema as JSON Schema. A `legacy` one lets any object hold fields that it omits."""
    if legacy and type(schema) is not dict:  # old templates say `items: string`
        return {}
    fields = read_fields(template, path, {} if schema is None else schema, _Schema)
    if fields.type and fields.type not in _TYPES:
        raise template.fault((*path, "type"), "unknown type", f"use one of: {', '.join(_TYPES)}")
    try:
        compile_matcher(fields.pattern)
    except CompatError as error:
        raise template.fault((*path, "pattern"), str(error)) from None

    def below(inner: Value, *steps: str | int) -> Object:
        return read_schema(template, (*path, *steps), inner, legacy)

    written = schema or {}
    result = {k: v for k, v in written.items() if k in _KEPT and v is not None}
    if not fields.type:
        result.pop("type", None)
    result["properties"] = {k: below(v, "properties", k) for k, v in fields.properties.items()}
    for key in result.keys() & {"items", "not", "additionalProperties"}:
        result[key] = result[key] if type(result[key]) is bool else below(result[key], key)
    for key in result.keys() & {"allOf", "anyOf", "oneOf"}:
        result[key] = [below(each, key, index) for index, each in enumerate(result[key])]
    if written.get("x-kubernetes-int-or-string"):
        result["type"] = ["integer", "string"]
    elif fields.type and written.get("nullable"):
        result["type"] = [fields.type, "null"]
    return result | {_KEEPS_UNKNOWN: True} if legacy else result


def read_parameters(constraint: Resource, given: Object | None, schema: Object) -> Value:
    """The parameters with their defaults. Raises every way in which they break the schema."""
    if not schema:
        return given or {}
    faults: list[tuple[FieldPath, str, str | None]] = []
    parameters = _completed(
        schema.get("default", {}) if given is None else given, schema, (), faults
    )
    for error in _validator()(schema).iter_errors(parameters):
        faults.append((tuple(error.absolute_path), error.message[-_LONGEST_COMPLAINT:], None))
    raise_all(constraint.fault((*_PARAMETERS, *path), text, hint) for path, text, hint in faults)
    return parameters


def is_closed(schema: Object) -> bool:
    """Whether it takes no field but its `properties`, though it does not say so."""
    has_others = schema.get("additionalProperties") is not None or schema.get(_KEEPS_UNKNOWN)
    return bool(schema.get("properties")) and not has_others


def _completed(
    value: Value, schema: Value, path: FieldPath, faults: list[tuple[FieldPath, str, str | None]]
) -> Value:
    if type(schema) is not dict:
        return value
    if type(value) is list:
        items = schema.get("items")
        return [_completed(item, items, (*path, i), faults) for i, item in enumerate(value)]
    if type(value) is not dict:
        return value
    known, others = schema.get("properties", {}), schema.get("additionalProperties")
    fields = {key: inner["default"] for key, inner in known.items() if "default" in inner}
    for key, item in value.items():
        if key not in known and is_closed(schema):
            faults.append(((*path, key), "unknown field", suggestion(key, known)))
        elif item is not None or key not in known or known[key].get("nullable"):
            fields[key] = item
    return {
        key: _completed(item, known.get(key, others), (*path, key), faults)
        for key, item in fields.items()
    }


@cache
def _validator() -> Any:
    import jsonschema  # type: ignore[import-untyped, unused-ignore]

    def pattern(_validator: Any, regex: str, value: Value, _schema: Object) -> Iterator[Any]:
        if type(value) is str and not compile_matcher(regex)(value):
            yield jsonschema.ValidationError(f"{value!r} does not match {regex!r}")

    extend: Any = jsonschema.validators.extend
    return extend(jsonschema.Draft4Validator, {"pattern": pattern})
