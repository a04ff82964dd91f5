"""Intersections and unions. The difference of sets is `minus`."""

from regate.rego.builtins.registry import builtin, wrong_type
from regate.rego.values import Set, sorted_members


@builtin("and")
def intersect(left: Set, right: Set) -> Set:
    return left & right


@builtin("or")
def unite(left: Set, right: Set) -> Set:
    return left | right


@builtin("intersection")
def intersection(sets: frozenset[Set]) -> Set:
    return frozenset.intersection(*_member_sets(sets)) if sets else sets


@builtin("union")
def union(sets: frozenset[Set]) -> Set:
    return frozenset().union(*_member_sets(sets))


def _member_sets(sets: Set) -> list[Set]:
    members = sorted_members(sets)
    for member in members:
        if type(member) is not frozenset:
            raise wrong_type(1, member, "set")
    return members
