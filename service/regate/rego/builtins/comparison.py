"""The comparison operators, and `in`."""

from regate.compat.limits import FEW_ITEMS, paced
from regate.rego.builtins.registry import builtin
from regate.rego.values import NUMBER_TYPES, Value, equal, order_key, to_key, type_name

# Python orders two values of one of these types as Rego does.
_SELF_ORDERED = NUMBER_TYPES | {str}


@builtin("equal")
def is_equal(left: Value, right: Value) -> bool:
    return equal(left, right)


@builtin("neq")
def is_unequal(left: Value, right: Value) -> bool:
    return not equal(left, right)


@builtin("lt")
def is_less(left: Value, right: Value) -> bool:
    if type(left) is type(right) and type(left) in _SELF_ORDERED:
        return bool(left < right)
    return order_key(left) < order_key(right)


@builtin("lte")
def is_at_most(left: Value, right: Value) -> bool:
    return not is_less(right, left)


@builtin("gt")
def is_greater(left: Value, right: Value) -> bool:
    return is_less(right, left)


@builtin("gte")
def is_at_least(left: Value, right: Value) -> bool:
    return not is_less(left, right)


@builtin("internal.member_2")
def is_member(item: Value, collection: Value) -> bool:
    kind = type(collection)
    if kind is frozenset:
        return (item if type(item) is str else to_key(item)) in collection
    if kind is dict:
        collection = collection.values()
    elif kind is not list:
        type_name(collection)
        return False
    if type(item) is str:
        return item in collection
    for each in collection if len(collection) <= FEW_ITEMS else paced(collection):
        if equal(item, each):
            return True
    return False


@builtin("internal.member_3")
def is_entry(key: Value, item: Value, collection: Value) -> bool:
    kind = type_name(collection)
    if kind == "object":
        key = to_key(key)
        return key in collection and equal(collection[key], item)
    if kind == "array":
        return type(key) is int and 0 <= key < len(collection) and equal(collection[key], item)
    return False
