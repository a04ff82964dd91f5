"""What CEL lacks for lists in Kubernetes 1.33: sorting, flattening, and dropping repeats."""

from collections.abc import Callable
from dataclasses import replace

from regate.admission.export.translation.expressions import (
    NO_ITEMS,
    ZERO,
    Expr,
    all_of,
    choice,
    code,
    dyn,
    exists,
    failure,
    fresh,
    is_of_type,
    let,
    loop,
    map_of,
    negation,
    operator,
    refused,
    size,
    variable,
)
from regate.admission.export.translation.operands import Operand, typed
from regate.rego.location import Location

# Nothing from outside is written inside these loops, so their names can hide nothing.
_ALL, _RANKS, _I, _J, _A, _B = map(variable, ("_all", "_ranks", "_i", "_j", "_a", "_b"))


def kept(items: Expr, index: Expr, item: Expr, test: Expr) -> Expr:
    """As `filter`, with the index."""
    return only_items(
        loop("transformList", items, [index, item], choice(test, one(item), NO_ITEMS))
    )


def one(item: Expr) -> Expr:
    return code("[$]", dyn(item))


def only_items(lists: Expr) -> Expr:
    """Flattens lists that have one item at most."""
    filled = loop("filter", lists, [_A], operator(size(_A), ">", ZERO))
    return loop("map", filled, [_A], code("$[0]", _A))


def flattened(lists: Expr) -> Expr:
    """In any order."""
    key = code("string($) + ' ' + string($)", _I, _J)
    inner = loop("transformMapEntry", _A, [_J, _B], map_of([(code("($)", key), dyn(_B))]))
    return loop("transformList", loop("transformMapEntry", lists, [_I, _A], inner), [_I, _A], _A)


def distinct(items: Expr) -> Expr:
    repeats = exists(_ALL, [_J, _B], all_of(operator(_J, "<", _I), operator(_B, "==", _A)))
    return let(_ALL, items, kept(_ALL, _I, _A, negation(repeats)))


def ordered(items: Expr, key: Callable[[Expr], Expr] = lambda item: item) -> Expr:
    """Their keys must differ, and be all strings or all numbers."""
    rank = size(loop("filter", _ALL, [_B], operator(key(_B), "<", key(_A))))
    ranks = loop("transformMapEntry", _ALL, [_I, _A], map_of([(rank, _A)]))
    in_order = loop("transformList", _ALL, [_I, _A], code("$[$]", _RANKS, _I))
    return let(_ALL, dyn(items), let(_RANKS, ranks, in_order))


def are_strings(collection: Operand) -> Expr:
    """Of an array or a set."""
    is_listed = collection.members or collection.is_always("set")
    items = collection.members or collection.value if is_listed else collection.as_type("array")
    is_other = negation(is_of_type(each := fresh(), "string"))
    return all_of() if collection.holds_strings else negation(exists(dyn(items), [each], is_other))


def set_of(members: Expr, at: Location, *, holds_strings: bool) -> Operand:
    made = replace(typed("set", refused("", at), at), members=members, holds_strings=holds_strings)
    unsorted = failure("only a set of strings can be put in order", members)
    return replace(made, value=choice(are_strings(made), ordered(distinct(members)), unsorted))
