"""Finds out whether formulas can be true together, so that most rules need no test of conflict.

The search is short and knows only logic and comparisons with constants. In doubt it says they can.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from regate.rego.partial.residual import And, Call, Constant, Equal, Formula, Holds, Not, Or
from regate.rego.values import from_key, order_key, to_key

_MOST_STEPS = 400
# The orders, of a term beside a constant, in which each comparison is true.
_ORDERS = {"lt": {-1}, "lte": {-1, 0}, "gt": {1}, "gte": {0, 1}, "neq": {-1, 1}}
_ANY_ORDER = {-1, 0, 1}


class _Comparison(NamedTuple):
    subject: Hashable
    bound: tuple[Any, ...]  # an `order_key`
    orders: set[int]


def are_exclusive(formulas: Sequence[Formula]) -> bool:
    """Whether each demands other values of one term, as those for the entries of a table do."""
    demands = list(map(_demands, formulas))
    for subject in demands[0]:
        if all(subject in each for each in demands):
            wanted = [each[subject] for each in demands]
            if len(set[Any]().union(*wanted)) == sum(map(len, wanted)):
                return True
    return False


def _demands(formula: Formula) -> dict[Hashable, set[Any]]:
    """For some terms, the only values with which the formula can be true, as keys."""
    if type(formula) is Equal and type(formula.right) is Constant:
        return {formula.left.identity: {to_key(formula.right.value)}}
    if type(formula) is Holds and type(call := formula.term) is Call:
        among = call.args[1] if call.name == "internal.member_2" else None
        if type(among) is Constant and type(among.value) in (list, frozenset):
            members = among.value if type(among.value) is list else map(from_key, among.value)
            return {call.args[0].identity: set(map(to_key, members))}
    if type(formula) is And:
        return {term: values for part in formula.parts for term, values in _demands(part).items()}
    if type(formula) is Or and formula.parts:
        first, *others = map(_demands, formula.parts)
        shared = [term for term in first if all(term in each for each in others)]
        return {term: first[term].union(*(each[term] for each in others)) for term in shared}
    return {}


def can_overlap(first: Formula, second: Formula) -> bool:
    if are_exclusive([first, second]):
        return False
    return _can_hold([(first, True), (second, True)], {}, [], iter(range(_MOST_STEPS)))


def _can_hold(
    pending: list[tuple[Formula, bool]],
    facts: dict[Hashable, bool],
    comparisons: list[tuple[_Comparison, bool]],
    steps: Iterator[int],
) -> bool:
    """Takes in all that is certain, and then tries each part of one alternative."""
    alternatives: list[tuple[And | Or, bool]] = []
    while pending:
        formula, truth = pending.pop()
        if next(steps, None) is None:
            return True
        if facts.setdefault(formula.identity, truth) is not truth:
            return False
        if type(formula) is Not:
            pending.append((formula.part, not truth))
        elif type(formula) is And or type(formula) is Or:
            if (type(formula) is And) is truth:
                pending += [(part, truth) for part in formula.parts]
            else:
                alternatives.append((formula, truth))
        elif comparison := _comparison(formula):
            comparisons.append((comparison, truth))
    if not _are_consistent(comparisons):
        return False
    if not alternatives:
        return True
    (formula, truth), *others = sorted(alternatives, key=lambda each: len(each[0].parts))
    return any(
        _can_hold([*others, (part, truth)], dict(facts), list(comparisons), steps)
        for part in formula.parts
    )


def _comparison(atom: Formula) -> _Comparison | None:
    if type(atom) is Equal and type(atom.right) is Constant and not atom.as_index:
        return _Comparison(atom.left.identity, order_key(atom.right.value), {0})
    if type(atom) is Holds and type(atom.term) is Call and atom.term.name in _ORDERS:
        (left, right), orders = atom.term.args, _ORDERS[atom.term.name]
        if type(right) is Constant:
            return _Comparison(left.identity, order_key(right.value), orders)
        if type(left) is Constant:
            return _Comparison(right.identity, order_key(left.value), {-each for each in orders})
    return None


def _are_consistent(comparisons: list[tuple[_Comparison, bool]]) -> bool:
    """A false comparison says nothing of a term, unless a true one shows that it is defined."""
    for subject in {each.subject for each, truth in comparisons if truth}:
        tests = [
            (each.bound, each.orders if truth else _ANY_ORDER - each.orders)
            for each, truth in comparisons
            if each.subject == subject
        ]
        # A value is at a bound, or just to one side of it.
        places = [(bound, side) for bound, _ in tests for side in _ANY_ORDER]
        if not any(all(_order(p, (bound, 0)) in orders for bound, orders in tests) for p in places):
            return False
    return True


def _order(left: tuple[Any, int], right: tuple[Any, int]) -> int:
    return (left > right) - (left < right)
