"""Declares Kubernetes' CEL functions. Annotations give their signatures.

A function raises `ValueError` for a result that is an error.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, get_origin, get_type_hints

from regate.admission.cel.values import from_cel, to_cel

Function = TypeVar("Function", bound=Callable[..., Any])


class Overload(NamedTuple):
    function: Callable[..., Any]
    is_method: bool  # its first operand stands before the dot
    operands: tuple[Any, ...]  # each a class, or `Any`
    result: Any


OVERLOADS: defaultdict[str, list[Overload]] = defaultdict(list)


def function(name: str, *, is_method: bool = False) -> Callable[[Function], Function]:
    def declare(declared: Function) -> Function:
        *operands, result = (get_origin(each) or each for each in get_type_hints(declared).values())
        OVERLOADS[name].append(Overload(declared, is_method, tuple(operands), result))
        return declared

    return declare


def method(name: str) -> Callable[[Function], Function]:
    return function(name, is_method=True)


def parser(name: str, test: str) -> Callable[[Function], Function]:
    """Declares a function, and another that tells whether it would succeed."""

    def declare(parse: Function) -> Function:
        def succeeds(*operands: Any) -> bool:
            try:
                parse(*operands)
            except ValueError:
                return False
            return True

        function(name)(parse)
        OVERLOADS[test].append(OVERLOADS[name][-1]._replace(function=succeeds, result=bool))
        return parse

    return declare


def dispatch(call: list[Any]) -> Any:
    """Takes a name and operands. The library itself cannot pass an operand of any type."""
    name, *operands = from_cel(call)
    for each in OVERLOADS[name]:
        if len(each.operands) == len(operands) and all(
            wanted in (Any, type(given))
            for wanted, given in zip(each.operands, operands, strict=True)
        ):
            return to_cel(each.function(*operands))
    raise ValueError(f"no such overload: {name}")
