"""Built-ins that reduce or order a collection."""

from collections.abc import Iterator
from fractions import Fraction

from regate.compat.limits import FEW_ITEMS, paced
from regate.rego.builtins.arithmetic import bounded
from regate.rego.builtins.operands import elements
from regate.rego.builtins.registry import builtin, wrong_element
from regate.rego.values import (
    NUMBER_TYPES,
    UNDEFINED,
    Array,
    Number,
    Object,
    Set,
    Undefined,
    Value,
    from_ratio,
    order_key,
    sorted_members,
    to_ratio,
)
from regate.rego.values.model import sorted_in_steps

_INTEGERS = frozenset({int})
_STRINGS = frozenset({str})


@builtin("count")
def count(collection: Array | Object | Set | str) -> int:
    return len(collection)


@builtin("sum")
def total(numbers: frozenset[Number] | list[Number]) -> Number:
    if _INTEGERS.issuperset(map(type, numbers)):
        return sum(numbers)
    result: Fraction | int = 0
    for term in _ratios(numbers):
        result = bounded(result + term)
    return from_ratio(result)


@builtin("product")
def product(numbers: frozenset[Number] | list[Number]) -> Number:
    result: Fraction | int = 1
    for factor in _ratios(numbers):
        result = bounded(result * factor)
    return from_ratio(result)


def _ratios(numbers: Set | Array) -> Iterator[Fraction | int]:
    for element in paced(elements(numbers)):
        if type(element) not in NUMBER_TYPES:
            raise wrong_element(1, numbers, element, "number")
    return map(to_ratio, paced(numbers))


@builtin("max")
def maximum(collection: Set | Array) -> Value | Undefined:
    items = _last_first(collection)
    return max(paced(items), key=None if _python_orders(items) else order_key, default=UNDEFINED)


@builtin("min")
def minimum(collection: Set | Array) -> Value | Undefined:
    if isinstance(collection, frozenset) and len(collection) > 1:
        collection -= {None}  # OPA overlooks null in a set, though not in an array
    items = _last_first(collection)
    return min(paced(items), key=None if _python_orders(items) else order_key, default=UNDEFINED)


def _last_first(collection: Set | Array) -> Array:
    """Reversed, because between equals such as `1` and `1.0` OPA picks the later."""
    return elements(collection)[::-1]


@builtin("sort")
def sort(collection: Set | Array) -> Array:
    if isinstance(collection, frozenset):
        return sorted_members(collection)
    run = sorted if len(collection) <= FEW_ITEMS else sorted_in_steps
    return run(collection, key=None if _python_orders(collection) else order_key)


def _python_orders(items: Array) -> bool:
    kinds = set(map(type, items))
    return kinds <= _STRINGS or kinds <= NUMBER_TYPES
