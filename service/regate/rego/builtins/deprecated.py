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


def _require(value: Value, *kinds: str) -> None:
    if type_name(value) not in kinds:
        raise wrong_type(1, value, *kinds)


def _declare_cast(kind: str, result: object) -> None:
    """Such a cast converts nothing: it is its operand, if that is of the kind."""

    def cast(value: Value) -> Value:
        _require(value, kind)
        return value

    cast.__annotations__["return"] = result
    builtin(f"cast_{kind}", deprecated=True)(cast)


for _kind, _result in {"string": str, "boolean": bool, "null": None, "object": Object}.items():
    _declare_cast(_kind, _result)
