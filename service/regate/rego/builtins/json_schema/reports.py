"""jsonschema's errors as the objects that `json.match_schema` returns. Policies match on them."""

from decimal import Decimal
from typing import Any

from regate.rego.values import NUMBER_TYPES, Number, Object, number_text, parse_number
from regate.rego.values.json_text import json_text

# For keywords whose only detail is their number: OPA's type, and the description.
_BOUNDS = {
    "minItems": ("array_min_items", "Array must have at least {} items"),
    "maxItems": ("array_max_items", "Array must have at most {} items"),
    "minProperties": ("array_min_properties", "Must have at least {} properties"),
    "maxProperties": ("array_max_properties", "Must have at most {} properties"),
    "minLength": ("string_gte", "String length must be greater than or equal to {}"),
    "maxLength": ("string_lte", "String length must be less than or equal to {}"),
    "minimum": ("number_gte", "Must be greater than or equal to {}"),
    "maximum": ("number_lte", "Must be less than or equal to {}"),
    "exclusiveMinimum": ("number_gt", "Must be greater than {}"),
    "exclusiveMaximum": ("number_lt", "Must be less than {}"),
    "multipleOf": ("multiple_of", "Must be a multiple of {}"),
}
_DESCRIPTIONS = {
    "false": "False always fails validation",
    "invalid_type": "Invalid type. Expected: {expected}, given: {given}",
    "number_any_of": "Must validate at least one schema (anyOf)",
    "number_one_of": "Must validate one and only one schema (oneOf)",
    "number_all_of": "Must validate all the schemas (allOf)",
    "number_not": "Must not validate the schema (not)",
    "condition_then": 'Must validate "then" as "if" was valid',
    "condition_else": 'Must validate "else" as "if" was not valid',
    "missing_dependency": "Has a dependency on {name}",
    "array_no_additional_items": "No additional items allowed on array",
    "unique": "array items[{first},{second}] must be unique",
    "contains": "At least one of the items must match",
    "required": "{name} is required",
    "additional_property_not_allowed": "Additional property {name} is not allowed",
    "invalid_property_name": 'Property name of "{name}" does not match',
    "const": "{field} does not match: {allowed}",
    "enum": "{field} must be one of the following: {allowed}",
    "format": "Does not match format '{name}'",
    "pattern": "Does not match pattern '{pattern}'",
}


def report(error: Any) -> Object:
    field = ".".join(map(str, error.path)) if error.path else "(Root)"
    kind, details = error.validator, error.validator_value
    if kind in _BOUNDS:
        kind, template = _BOUNDS[kind]
        is_size = kind.startswith(("array", "string"))
        description = template.format(number_text(details) if is_size else _shortest(details))
    else:
        allowed = ", ".join(json_text(_as_floats(each)) for each in details.get("allowed", ()))
        description = _DESCRIPTIONS[kind].format_map(details | {"field": field, "allowed": allowed})
    return {"type": kind, "field": field, "desc": description, "error": f"{field}: {description}"}


def _shortest(number: Number, plain_exponents: range = range(-4, 6)) -> str:
    """Go's `%g`: no spare zeros, and an exponent for a very large or small number."""
    exact = Decimal(number_text(number))
    if not exact:
        return "0"
    mantissa, _, exponent = format(exact, "e").partition("e")
    plain = int(exponent) in plain_exponents
    digits = format(exact, "f") if plain else mantissa
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return digits if plain else f"{digits}e{int(exponent):+03d}"


def _as_floats(value: Any) -> Any:
    """The value with its numbers respelled, as Go's JSON writes a float."""
    if type(value) is list:
        return list(map(_as_floats, value))
    if type(value) is dict:
        return {key: _as_floats(item) for key, item in value.items()}
    if type(value) in NUMBER_TYPES:
        return parse_number(_shortest(value, range(-6, 21)).replace("e-0", "e-"))
    return value
