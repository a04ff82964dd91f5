"""Checks that several families of built-ins share: of elements, indexes and result sizes."""

from collections.abc import Collection

from regate.rego.builtins.registry import wrong_element
from regate.rego.errors import EVAL_LIMIT_ERROR, OperandError, RegoError
from regate.rego.values import Array, Number, Set, sorted_members

MAX_STRING_LENGTH = 100_000_000


def elements(collection: Array | Set) -> Array:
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


def check_length(characters: int) -> None:
    """A limit ends the decision. Were the call just undefined, a deny rule would pass."""
    if characters > MAX_STRING_LENGTH:
        message = f"a string passed the limit of {MAX_STRING_LENGTH:,} characters"
        raise RegoError(EVAL_LIMIT_ERROR, message)
