"""Checks of operands that several families of built-ins share.

An operand that only Regate cannot handle ends the decision. Were the call just undefined, a deny
rule that holds in OPA would silently not hold.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from regate.compat.limits import MANY_ITEMS, before_long_work
from regate.rego.builtins.registry import wrong_element
from regate.rego.errors import EVAL_LIMIT_ERROR, BuiltinError, OperandError, RegoError, unsupported
from regate.rego.values import Array, Number, Set, Value, sorted_members, type_name
from regate.rego.values.json_codec import DecodeError, LimitError
from regate.rego.values.yaml_codec import UnsupportedYamlError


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


def raise_unless_malformed(error: DecodeError, subject: str) -> None:
    """Returns only if the document is malformed, so that OPA cannot read it either."""
    if isinstance(error, UnsupportedYamlError):
        raise unsupported(f"YAML that OPA may read otherwise: {error}") from None
    if isinstance(error, LimitError):
        reason = str(error).removeprefix("invalid JSON: ")
        raise RegoError(EVAL_LIMIT_ERROR, f"{subject}: {reason}") from None


@contextmanager
def bounded_nesting(subject: str) -> Iterator[None]:
    """For work on an operand that may be nested deeper than Python can follow."""
    try:
        yield
    except RecursionError:
        raise RegoError(EVAL_LIMIT_ERROR, f"{subject} is nested too deeply") from None
