"""Checks that several families of built-ins share: of elements and of indexes."""

from collections.abc import Callable, Collection

from regate.compat.limits import MANY_ITEMS, before_long_work
from regate.rego.builtins.registry import wrong_element
from regate.rego.errors import BuiltinError, OperandError
from regate.rego.values import Array, Number, Set, Value, sorted_members, type_name


def elements(collection: Array | Set) -> Array:
    if len(collection) > MANY_ITEMS:
        before_long_work()
    return collection if isinstance(collection, list) else sorted_members(collection)


def only_strings(collection: Array | Set, position: int) -> Collection[str]:
    for element in collection:
        if type(element) is not str:
            first = next(each for each in elements(collection) if type(each) is not str)
            raise wrong_element(position, collection, first, "string")
    return collection


def machine_int(number: Number, position: int) -> int:
    """An index or a count. OPA takes no `1.0` for those, and nothing past 64 bits."""
    if type(number) is int and -(2**63) <= number < 2**63:
        return number
    if type(number) is not int and repr(number) == "-0":
        return 0
    raise OperandError(position, "must be integer number but got floating-point number")


def is_valid_text(parse: Callable[[str], object], operand: Value) -> bool:
    """What an `is_valid` built-in answers: whether the operand is a string that can be parsed."""
    if type_name(operand) != "string":
        return False
    try:
        parse(operand)
    except BuiltinError:
        return False
    return True
