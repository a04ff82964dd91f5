"""Built-ins that only Rego v0 has."""

from regate.compat.limits import paced
from regate.rego.builtins.operands import elements
from regate.rego.builtins.registry import builtin, wrong_type
from regate.rego.values import Array, Object, Set, Value, make_set, type_name


@builtin("any", deprecated=True)
def any_true(collection: Array | Set) -> bool:
    return any(item is True for item in elements(collection))


@builtin("all", deprecated=True)
def all_true(collection: Array | Set) -> bool:
    return all(item is True for item in elements(collection))


@builtin("set_diff", deprecated=True)
def set_diff(left: Set, right: Set) -> Set:
    return left - right


@builtin("cast_array", deprecated=True)
def cast_array(value: Value) -> Array:
    _require(value, "array", "set")
    return elements(value)


@builtin("cast_set", deprecated=True)
def cast_set(value: Value) -> Set:
    _require(value, "array", "set")
    return make_set(paced(elements(value)))


@builtin("cast_string", deprecated=True)
def cast_string(value: Value) -> str:
    _require(value, "string")
    return str(value)


@builtin("cast_boolean", deprecated=True)
def cast_boolean(value: Value) -> bool:
    _require(value, "boolean")
    return bool(value)


@builtin("cast_null", deprecated=True)
def cast_null(value: Value) -> None:
    _require(value, "null")


@builtin("cast_object", deprecated=True)
def cast_object(value: Value) -> Object:
    _require(value, "object")
    return dict(value)


def _require(value: Value, *kinds: str) -> None:
    if type_name(value) not in kinds:
        raise wrong_type(1, value, *kinds)
