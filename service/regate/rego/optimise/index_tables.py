"""Sorts a rule's definitions into the tables of its index.

Those that ask the same questions share a table, so one lookup for each finds all that can hold.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

from regate.rego import ir
from regate.rego.optimise.guards import Guards

_FEW = 3  # definitions that are quicker to run than to tell apart
# Alternatives file a definition more than once, which must not multiply question by question.
_MOST_ENTRIES = 32
# Every decision consults every table. If there would be more, each asks fewer questions.
_MOST_TABLES = 128
_DEPTHS = (4, 2, 1)


def index_tables(guards: Sequence[Guards]) -> list[ir.Table]:
    """`guards` has those of each definition. One that is in no table always runs."""
    for depth in _DEPTHS:
        tables = list(_tables(range(len(guards)), (), depth, guards))
        if len(tables) <= _MOST_TABLES:
            break
    return tables[:_MOST_TABLES]


def _tables(
    numbers: Sequence[int], asked: tuple[ir.Question, ...], depth: int, guards: Sequence[Guards]
) -> Iterator[ir.Table]:
    if asked:
        table = _table(numbers, asked, guards)
        if len(asked) == depth or max(map(len, table.entries.values()), default=0) <= _FEW:
            yield table
            return
    unfiled = set(numbers)
    for question, askers in _most_telling_first(numbers, asked, guards):
        if len(group := [number for number in askers if number in unfiled]) > _FEW:
            unfiled.difference_update(group)
            yield from _tables(group, (*asked, question), depth, guards)
    if asked and unfiled:
        yield _table(sorted(unfiled), asked, guards)


def _most_telling_first(
    numbers: Sequence[int], asked: tuple[ir.Question, ...], guards: Sequence[Guards]
) -> list[tuple[ir.Question, list[int]]]:
    """The further questions, and the definitions that ask each."""
    askers: dict[ir.Question, list[int]] = defaultdict(list)
    answers: dict[ir.Question, set[object]] = defaultdict(set)
    for number in numbers:
        entries = prod(len(guards[number][question]) for question in asked)
        for question, keys in guards[number].items():
            if question not in asked and entries * len(keys) <= _MOST_ENTRIES:
                askers[question].append(number)
                answers[question].update(keys)
    telling = [question for question in askers if not asked or len(answers[question]) > 1]
    return [(each, askers[each]) for each in sorted(telling, key=lambda q: -len(answers[q]))]


def _table(
    numbers: Sequence[int], asked: tuple[ir.Question, ...], guards: Sequence[Guards]
) -> ir.Table:
    entries = defaultdict(list)
    for number in numbers:
        for answers in product(*(guards[number][question] for question in asked)):
            entries[answers].append(number)
    return ir.Table(asked, {answers: tuple(found) for answers, found in entries.items()})
