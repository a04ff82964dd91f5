"""Matching a document against a loaded schema, on jsonschema's validator.

Where no branch of a choice fits, OPA reports the errors of the branch with the best score: a
point for each check passed, less two for each error. The keywords here keep that score.
"""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

from jsonschema import Draft7Validator, ValidationError, validators  # type: ignore[import-untyped, unused-ignore]

from regate.compat.limits import check_time, paced
from regate.compat.regex import compile_matcher
from regate.rego.builtins.json_schema.formats import FORMATS
from regate.rego.builtins.json_schema.loading import Schema
from regate.rego.values import (
    NUMBER_TYPES,
    Array,
    Number,
    Object,
    equal,
    number_text,
    order_key,
    parse_number,
    sorted_keys,
    to_ratio,
    type_name,
    whole_number,
)
from regate.rego.values.json_text import json_text

Errors: TypeAlias = Iterator[ValidationError]

_LIBRARY_KEYWORDS = """
    items properties minItems maxItems minProperties maxProperties minLength maxLength
    minimum maximum exclusiveMinimum exclusiveMaximum
"""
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


@dataclass
class _Run:
    points: int = 0


_run: ContextVar[_Run] = ContextVar("run")


def match(document: Any, schema: Schema) -> Array:
    """The errors of the document, as OPA's error objects."""
    token = _run.set(_Run())
    try:
        errors = []
        for error in _Validator(schema).iter_errors(document):
            errors.append(_report(error))
            check_time()
        return errors
    finally:
        _run.reset(token)


class _Attempt:
    """A match whose errors and points count only if it is kept."""

    def __init__(self, validator: Any, instance: Any, schema: Schema, path: Any = None) -> None:
        run = _run.get()
        before = run.points
        self.errors: list[ValidationError] = list(validator.descend(instance, schema, path=path))
        self._points, run.points = run.points - before, before

    def score(self) -> int:
        return self._points - 2 * len(self.errors)

    def keep(self) -> list[ValidationError]:
        _run.get().points += self._points
        return self.errors


def _error(kind: str, **details: Any) -> ValidationError:
    return ValidationError(kind, validator=kind, validator_value=details)


def _at_least_one(kind: str, attempts: Iterable[_Attempt]) -> Errors:
    failed = []
    for attempt in attempts:
        if not attempt.errors:
            return
        failed.append(attempt)
    yield _error(kind)
    if failed:
        yield from max(failed, key=_Attempt.score).keep()


def _typed(validator: Any, typed: tuple[list[str], Schema], instance: Any, _: Schema) -> Errors:
    run, (types, keywords) = _run.get(), typed
    check_time()
    given = type_name(instance)
    exact = "integer" if given == "number" and whole_number(instance) is not None else given
    if types and given not in types and exact not in types:
        expected = types[0] if len(types) == 1 else f"[{','.join(types)}]"
        yield _error("invalid_type", expected=expected, given=exact)
        return
    run.points += 3 if given in ("null", "boolean") else 4
    if keywords:
        yield from validator.descend(instance, keywords)


def _false(*_: Any) -> Errors:
    yield _error("false")


def _ref(validator: Any, target: Schema, instance: Any, _: Schema) -> Errors:
    yield from validator.descend(instance, target)


def _any_of(validator: Any, branches: list[Schema], instance: Any, _: Schema) -> Errors:
    return _at_least_one("number_any_of", (_Attempt(validator, instance, b) for b in branches))


def _one_of(validator: Any, branches: list[Schema], instance: Any, _: Schema) -> Errors:
    attempts = [_Attempt(validator, instance, branch) for branch in branches]
    if sum(not attempt.errors for attempt in attempts) > 1:
        yield _error("number_one_of")
    yield from _at_least_one("number_one_of", attempts)


def _all_of(validator: Any, branches: list[Schema], instance: Any, _: Schema) -> Errors:
    if errors := [error for each in branches for error in validator.descend(instance, each)]:
        yield from (*errors, _error("number_all_of"))


def _not(validator: Any, schema: Schema, instance: Any, _: Schema) -> Errors:
    if not _Attempt(validator, instance, schema).errors:
        yield _error("number_not")


def _if(validator: Any, parts: tuple[Schema, Schema, Schema], instance: Any, _: Schema) -> Errors:
    condition, then, otherwise = parts
    holds = not _Attempt(validator, instance, condition).errors
    outcome = _Attempt(validator, instance, then if holds else otherwise)
    if outcome.errors:
        yield from (_error("condition_then" if holds else "condition_else"), *outcome.keep())


def _dependencies(validator: Any, needs: Schema, instance: Any, _: Schema) -> Errors:
    for name in filter(instance.__contains__, needs) if type(instance) is dict else ():
        if type(needs[name]) is dict:
            yield from validator.descend(instance, needs[name])
        else:
            missing = [other for other in needs[name] if other not in instance]
            yield from (_error("missing_dependency", name=other) for other in missing)


def _additional_items(validator: Any, others: Any, instance: Any, schema: Schema) -> Errors:
    extra = range(len(schema["items"]), len(instance) if type(instance) is list else 0)
    if others is not False:
        for index in extra:
            yield from validator.descend(instance[index], others, path=index)
    elif extra:
        yield _error("array_no_additional_items")


def _unique_items(_validator: Any, _value: Any, instance: Any, _: Schema) -> Errors:
    seen: dict[Any, int] = {}
    for index, key in enumerate(map(order_key, paced(instance)) if type(instance) is list else ()):
        if key in seen:
            yield _error("unique", first=seen[key], second=index)
        seen[key] = index


def _contains(validator: Any, schema: Schema, instance: Any, _: Schema) -> Errors:
    if type(instance) is list:
        attempts = (_Attempt(validator, item, schema, i) for i, item in enumerate(instance))
        yield from _at_least_one("contains", attempts)


def _required(_validator: Any, names: list[str], instance: Any, _: Schema) -> Errors:
    if type(instance) is dict:
        missing = [name for name in names if name not in instance]
        _run.get().points += len(names) - len(missing)
        yield from (_error("required", name=name) for name in missing)


def _other_properties(validator: Any, rules: Any, instance: Any, schema: Schema) -> Errors:
    patterns, others = rules
    for name in paced(sorted_keys(instance)) if type(instance) is dict else ():
        fitting = [each for pattern, each in patterns if compile_matcher(pattern)(name)]
        _run.get().points += bool(fitting)
        if not fitting and name not in schema.get("properties", ()):
            if others is False:
                yield _error("additional_property_not_allowed", name=name)
            elif others is not True:
                fitting = [others]
        for each in fitting:
            yield from validator.descend(instance[name], each, path=name)


def _property_names(validator: Any, schema: Schema, instance: Any, _: Schema) -> Errors:
    for name in paced(sorted_keys(instance)) if type(instance) is dict else ():
        attempt = _Attempt(validator, name, schema)
        if attempt.errors:
            yield from (_error("invalid_property_name", name=name), *attempt.keep())


def _multiple_of(_validator: Any, factor: Any, instance: Any, _: Schema) -> Errors:
    if type(instance) in NUMBER_TYPES and Fraction(to_ratio(instance)) % to_ratio(factor):
        yield ValidationError("multipleOf")


def _const(_validator: Any, allowed: Any, instance: Any, _: Schema) -> Errors:
    if not equal(instance, allowed):
        yield _error("const", allowed=[allowed])


def _enum(_validator: Any, allowed: dict[Any, Any], instance: Any, _: Schema) -> Errors:
    if order_key(instance) not in allowed:
        yield _error("enum", allowed=list(allowed.values()))


def _format(_validator: Any, name: str, instance: Any, _: Schema) -> Errors:
    if type(instance) is str and name in FORMATS and not FORMATS[name](instance):
        yield _error("format", name=name)


def _pattern(_validator: Any, pattern: str, instance: Any, _: Schema) -> Errors:
    if type(instance) is str and not compile_matcher(pattern)(instance):
        yield _error("pattern", pattern=pattern)


_Validator: Any = validators.create(
    meta_schema={},
    id_of=lambda _: None,
    validators={key: Draft7Validator.VALIDATORS[key] for key in _LIBRARY_KEYWORDS.split()}
    | {
        "typed": _typed,
        "false": _false,
        "$ref": _ref,
        "anyOf": _any_of,
        "oneOf": _one_of,
        "allOf": _all_of,
        "not": _not,
        "if": _if,
        "dependencies": _dependencies,
        "additionalItems": _additional_items,
        "uniqueItems": _unique_items,
        "contains": _contains,
        "required": _required,
        "otherProperties": _other_properties,
        "propertyNames": _property_names,
        "multipleOf": _multiple_of,
        "const": _const,
        "enum": _enum,
        "format": _format,
        "pattern": _pattern,
    },
)


def _report(error: Any) -> Object:
    """An error as the object that `json.match_schema` returns. Policies match on its fields."""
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
