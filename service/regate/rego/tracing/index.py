"""OPA's rule index: which definitions it enters, in what order, and whether one is enough.

OPA walks a trie with a level for each subject. At each level it visits the definitions that ask
nothing of it, then those that want it defined, and then those that want its value. Here each
branch is ranked by where that walk would meet it.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any, TypeAlias

from msgspec import Struct

from regate.rego.analysis.tree import RuleTree
from regate.rego.location import Location
from regate.rego.runtime.access import lookup_path, lookup_stored_path, values_of
from regate.rego.runtime.context import Context
from regate.rego.runtime.documents import conflict
from regate.rego.syntax.nodes import Branch, Constant, Rule
from regate.rego.tracing.index_constraints import (
    Constraints,
    Defined,
    Items,
    Scalar,
    Subject,
    Wanted,
    segments,
)
from regate.rego.values import COLLECTION_TYPES, UNDEFINED, Value, equal, from_key, to_key

_Rank: TypeAlias = tuple[Any, ...]


class _Level(Struct):
    depth: int
    subject: Subject
    alternatives: list[Wanted]
    node: object  # of the trie: the same for all branches that ask the same of the levels above
    delimiters: list[str]  # of its globs


class _Entry(Struct):
    definition: int
    branch: Branch
    levels: list[_Level]


class RuleIndex:
    """Numbers the branches of the definitions. Those in `unindexed` are always entered."""

    def __init__(self, rules: Sequence[Rule], unindexed: Iterable[Rule], tree: RuleTree) -> None:
        skipped = set(unindexed)
        asked = [
            (n, branch, Constraints(rule.args or (), () if rule in skipped else branch.body, tree))
            for n, rule in enumerate(rules)
            for branch in rule.branches
        ]
        subjects = _in_trie_order([m for *_, each in asked for m in each.mentions])
        depths = {subject: depth for depth, subject in enumerate(subjects)}
        self.entries = [_Entry(n, branch, _levels(each, depths)) for n, branch, each in asked]
        self.numbers = {entry.branch: number for number, entry in enumerate(self.entries)}
        # A string is also tried in pieces, for every branch that shares a node with a glob.
        self._delimiters: dict[object, list[str]] = {}
        for level in (level for entry in self.entries for level in entry.levels):
            known = self._delimiters.setdefault(level.node, [])
            known += [each for each in level.delimiters if each not in known]

    def lookup(self, context: Context, *args: Value) -> "Selection":
        may_exit = context.options.early_exit
        if not context.options.indexing:
            return Selection(self, list(range(len(self.entries))), may_exit)
        ranked = []
        for number, entry in enumerate(self.entries):
            if (rank := self._rank(entry, context, args)) is not None:
                ranked.append((rank, number))
        by_definition: dict[int, list[int]] = {}
        for _, number in sorted(ranked):
            by_definition.setdefault(self.entries[number].definition, []).append(number)
        order = [n for numbers in by_definition.values() for n in sorted(numbers)]
        return Selection(self, order, may_exit)

    def _rank(self, entry: _Entry, context: Context, args: Sequence[Value]) -> _Rank | None:
        rank: list[_Rank] = []
        for level in entry.levels:
            if (value := _value_of(level.subject, context, args)) is UNDEFINED:
                return None
            splits = self._delimiters[level.node] if type(value) is str else ()
            found = [
                (attempt, *order)
                for attempt, tried in enumerate([value, *(segments(value, d) for d in splits)])
                for wanted in level.alternatives
                if (order := _match(wanted, tried))
            ]
            if not found:
                return None
            rank.append((-level.depth, min(found)))
            if len(level.alternatives) > 1:  # OPA asks nothing more of such a branch
                return tuple(rank)
        return (*rank, (-inf,)) if rank else ()


class Selection:
    """One evaluation of a rule. Its methods are probes."""

    def __init__(self, index: RuleIndex, numbers: list[int], may_exit: bool) -> None:
        self._entries = index.entries
        self._numbers = numbers
        self._selected = set(numbers)
        self._solved: dict[int, int] = {}  # the branch that held, by definition
        self._value: Value = UNDEFINED
        values = [self._entries[number].branch.value for number in numbers]
        constants = [value.value for value in values if type(value) is Constant]
        self._exits_early = (
            may_exit
            and len(constants) == len(values)
            and all(equal(constant, constants[0]) for constant in constants)
        )

    def numbers(self) -> list[int]:
        return self._numbers

    def has(self, number: int) -> bool:
        return number in self._selected

    def is_needed(self, number: int) -> bool:
        """An `else` is not, once a branch above it has held."""
        return self._entries[number].definition not in self._solved

    def settles(self, number: int, value: Value, message: str, location: Location) -> bool:
        """Takes a solution, and says whether the search is over."""
        if self._solved and not equal(value, self._value):
            raise conflict(message, location)
        if not self._solved:
            self._value = value
        self._solved[self._entries[number].definition] = number
        return self._exits_early

    def value(self) -> Value:
        return self._value


def _in_trie_order(mentions: Sequence[tuple[Subject, Location | None]]) -> list[Subject]:
    """OPA means to sort by frequency and then by place, but leaves the counts where they were.

    So its order depends on that of a Go map, and can change from run to run. This is the likeliest.
    """
    counted = Counter(subject for subject, _ in mentions)
    subjects, counts = list(counted), list(counted.values())
    places = {s: (0, at.file, at.start) if at else (1, "", 0) for s, at in reversed(mentions)}
    for start in range(1, len(subjects)):
        for n in range(start, 0, -1):
            if (-counts[n], places[subjects[n]]) >= (-counts[n - 1], places[subjects[n - 1]]):
                break
            subjects[n - 1], subjects[n] = subjects[n], subjects[n - 1]
    return subjects


def _levels(constraints: Constraints, depths: dict[Subject, int]) -> list[_Level]:
    levels: list[_Level] = []
    above: tuple[object, ...] = ()
    for subject in sorted(constraints.wanted, key=depths.__getitem__):
        alternatives = constraints.wanted[subject]
        delimiters = [a.delimiters for a in alternatives if type(a) is Items and a.delimiters]
        if Defined in map(type, alternatives):
            alternatives = [Defined()]
        levels.append(_Level(depths[subject], subject, alternatives, (above, subject), delimiters))
        edges = (each.keys if type(each) is Items else each for each in alternatives)
        above = (above, subject, *edges)
    return levels


def _value_of(subject: Subject, context: Context, args: Sequence[Value]) -> Value:
    root, *keys = subject
    if root == "args":
        return args[keys[0]]
    if root == "input":
        return lookup_path(context.input, map(from_key, keys))
    return lookup_stored_path(context.store.data, map(from_key, keys))


def _match(wanted: Wanted, value: Value) -> _Rank | None:
    """How soon the walk follows the edge for `wanted`, if it does."""
    if isinstance(wanted, Defined):
        return (1,)
    if isinstance(wanted, Scalar):
        if not isinstance(value, COLLECTION_TYPES):
            return (2,) if to_key(value) == wanted.key else None
        found = (n for n, member in enumerate(values_of(value)) if _is(member, wanted.key))
        return next(((3, n) for n in found), None)
    if type(value) is not list or len(value) != len(wanted.keys):
        return None
    if not all(key is UNDEFINED or _is(i, key) for i, key in zip(value, wanted.keys, strict=True)):
        return None
    return (2, *[key is not UNDEFINED for key in wanted.keys])


def _is(value: Value, key: object) -> bool:
    return not isinstance(value, COLLECTION_TYPES) and to_key(value) == key
