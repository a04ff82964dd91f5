"""`units.parse` and `units.parse_bytes`, where the result is compared with a constant."""

from bisect import bisect_left
from decimal import Decimal
from itertools import product

from regate.admission.export.translation.expressions import (
    FALSE,
    Expr,
    all_of,
    any_of,
    choice,
    code,
    failure,
    guarded,
    list_of,
    map_of,
    matches,
    negation,
    operator,
    refused,
    scalar,
    size,
)
from regate.admission.export.translation.operands import Operand, typed
from regate.admission.export.translation.rego import call_builtin
from regate.rego.location import Location
from regate.rego.values import Value

_PREFIXES = ["".join(each) for each in product("KMGTPE", ("", "I"))]
# In capitals, as they are looked up. Only `m`, a thousandth, differs from its capital.
UNITS = {
    "units.parse": ["", "m", *_PREFIXES],
    "units.parse_bytes": ["", *_PREFIXES, *(f"{each}B" for each in _PREFIXES)],
}
# Amounts are compared as doubles, which keep apart all numbers of 15 digits.
_AMOUNT = r"^([0-9]{1,15}|[0-9]{0,7}\.[0-9]{1,8}|[0-9]{1,14}\.[0-9]?)"
_PLACES = 8
_NO_QUANTITY = scalar(r'^([^-+."0-9eE]|$)| ')
_UNREAD = "a quantity must be a short decimal number and a unit"


def parse(name: str, at: Location, source: Operand) -> Operand:
    text = source.as_type("string")
    is_unusual = negation(any_of(_is_plain(text), matches(text, _NO_QUANTITY)))
    unread = all_of(is_unusual, failure(_UNREAD, scalar(name), text))
    defined = all_of(source.has_type("string"), any_of(_is_read(name, text), unread))
    reason = f"a number from `{name}` can only be compared with a constant"
    return typed("number", refused(reason, at), at, defined)


def exceeds(name: str, source: Operand, comparison: str, bound: Value) -> Expr:
    """The comparison is `gt` or `gte`. Rego finds the least amount of each unit that passes it."""
    text = source.as_type("string")
    least = map_of([(scalar(u), scalar(_least(name, u, comparison, bound))) for u in UNITS[name]])
    amount = code("double($)", _amount(text), is_partial=True)
    passes = operator(amount, ">=", code("$[$]", least, _unit(name, text), is_partial=True))
    unread = failure(_UNREAD, text, scalar(repr((name, comparison, bound))))
    return guarded(_is_read(name, text), passes, unread)


def _least(name: str, unit: str, comparison: str, bound: Value) -> float:
    """Of the amounts that `_AMOUNT` matches, in three runs with ever fewer decimal places."""
    for places in (_PLACES, 1, 0):

        def passes(digits: int, places: int = places) -> bool:
            parsed = call_builtin(name, f"{Decimal(digits).scaleb(-places):f}{unit}")
            return call_builtin(comparison, parsed, bound) is True

        if passes(10**15 - 1):
            return float(Decimal(bisect_left(range(10**15), True, key=passes)).scaleb(-places))
    return 1e15


def _is_read(name: str, text: Expr) -> Expr:
    names = list_of([scalar(each) for each in UNITS[name]])
    return all_of(_is_plain(text), operator(_unit(name, text), "in", names))


def _is_plain(text: Expr) -> Expr:
    return matches(text, scalar(f"{_AMOUNT}[A-Za-z]*$"))


def _amount(text: Expr) -> Expr:
    return code("$.find('^[0-9.]*')", text)


def _unit(name: str, text: Expr) -> Expr:
    unit = code("$.substring($)", text, size(_amount(text)))
    is_milli = operator(unit, "==", scalar("m")) if "m" in UNITS[name] else FALSE
    return choice(is_milli, unit, code("$.upperAscii()", unit))
