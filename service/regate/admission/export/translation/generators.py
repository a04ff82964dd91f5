"""Looks into a residual's generators, and splits them by the values that they give."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from regate.rego.partial.residual import Formula, Generator, Term, When, Yield


def yields_of(generators: Sequence[Generator]) -> list[Yield]:
    return [
        leaf
        for each in generators
        for leaf in ([each] if isinstance(each, Yield) else yields_of(each.then))
    ]


def grouped(
    generators: Sequence[Generator], group_of: Callable[[Yield], Any]
) -> dict[Any, list[Generator]]:
    """The generators of each group of values."""
    groups: dict[Any, list[Generator]] = {}
    for each in generators:
        if isinstance(each, Yield):
            groups.setdefault(group_of(each), []).append(each)
        else:
            for group, then in grouped(each.then, group_of).items():
                groups.setdefault(group, []).append(replace(each, then=(*then,)))
    return groups


def cases_of(generators: Sequence[Generator]) -> list[tuple[list[Formula], Term]]:
    """Each value with its conditions. None at all if there is a loop."""
    cases: list[tuple[list[Formula], Term]] = []
    for each in generators:
        if type(each) is Yield:
            cases.append(([], each.value))
        elif type(each) is When and (inner := cases_of(each.then)):
            cases += [([each.condition, *conditions], value) for conditions, value in inner]
        else:
            return []
    return cases


def gives_one_at_most(generators: Sequence[Generator]) -> bool:
    return len(cases_of(generators)) == 1
