"""The ways through a body, as a tree: under which conditions it emits what, or meets a conflict."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, final

from regate.compat.limits import check_time, paced
from regate.rego.location import Location
from regate.rego.partial.formulas import conjunction, disjunction, exists, negation
from regate.rego.partial.residual import (
    FALSE,
    TRUE,
    Call,
    Conflict,
    Each,
    Formula,
    Generator,
    Holds,
    Term,
    Variable,
    When,
    Yield,
)
from regate.rego.partial.values import BOOLEAN, Partial, term_of, value_of
from regate.rego.partial.variables import renamed
from regate.rego.values import UNDEFINED


@final
@dataclass(slots=True, eq=False)
class Leaf:
    value: Partial
    key: Partial = UNDEFINED


@final
@dataclass(slots=True, eq=False)
class Guarded:
    condition: Formula
    then: "Tree"


@final
@dataclass(slots=True, eq=False)
class Loop:
    key: Variable
    value: Variable
    domain: Term
    then: "Tree"
    location: Location


Tree: TypeAlias = list[Leaf | Guarded | Loop | Conflict]  # in the order of evaluation
Case: TypeAlias = tuple[Formula, Partial]


@final
@dataclass(slots=True, eq=False)
class Outcome:
    """A result that depends on the unknowns. It is undefined where no case's condition is true.

    Where there is no conflict, at most one is. A *result* is an `Outcome`, a value or `UNDEFINED`.
    """

    cases: list[Case]
    conflicts: Sequence[Conflict] = ()


def result_of(cases: list[Case], conflicts: Sequence[Conflict] = ()) -> Partial:
    cases = [case for case in cases if case[0] is not FALSE]
    if conflicts or len(cases) > 1 or (cases and cases[0][0] is not TRUE):
        return Outcome(cases, conflicts)
    return cases[0][1] if cases else UNDEFINED


def provided(condition: Formula, value: Partial = True) -> Partial:
    """The result that is the value where the condition is true."""
    if condition is TRUE or condition is FALSE:
        return value if condition is TRUE else UNDEFINED
    return Outcome([(condition, value)])


def narrowed(condition: Formula, result: Partial) -> Outcome:
    """The result of what is evaluated only where the condition is true."""
    if type(result) is not Outcome:
        return Outcome([] if result is UNDEFINED else [(condition, result)])
    cases = [(conjunction([condition, own]), value) for own, value in result.cases]
    return Outcome(cases, _narrowed(condition, result.conflicts))


def either(outcomes: Sequence[Outcome]) -> Partial:
    """Joins outcomes that exclude each other."""
    cases = [case for outcome in outcomes for case in outcome.cases]
    return result_of(cases, [conflict for outcome in outcomes for conflict in outcome.conflicts])


def tree_of(result: Partial, key: Partial = UNDEFINED) -> Tree:
    if type(result) is not Outcome:
        return [] if result is UNDEFINED else [Leaf(result, key)]
    tree: Tree = list(result.conflicts)
    for condition, value in result.cases:
        tree += guarded(condition, [Leaf(value, key)])
    return tree


def guarded(condition: Formula, then: Tree) -> Tree:
    if condition is TRUE or not then:
        return then
    if len(then) == 1 and type(only := then[0]) is Guarded:
        condition, then = conjunction([condition, only.condition]), only.then
    return [] if condition is FALSE else [Guarded(condition, then)]


def graft(tree: Tree, grow: Callable[[Leaf], Tree]) -> Tree:
    """The tree with what `grow` makes of each leaf in its place."""
    check_time()
    grown: Tree = []
    for node in paced(tree):
        if type(node) is Leaf:
            grown += grow(node)
        elif type(node) is Guarded:
            grown += guarded(node.condition, graft(node.then, grow))
        elif type(node) is not Loop:
            grown.append(node)
        elif then := graft(node.then, grow):
            grown.append(Loop(node.key, node.value, node.domain, then, node.location))
    return grown


def where(tree: Tree, test: Callable[[Leaf], Formula]) -> Tree:
    return graft(tree, lambda leaf: guarded(test(leaf), [leaf]))


def partition(tree: Tree, group_of: Callable[[Leaf], object]) -> dict[object, Tree]:
    """A tree for each group of leaves. They have no conflicts."""
    groups: dict[object, Tree] = {}
    for node in paced(tree):
        if type(node) is Leaf:
            groups.setdefault(group_of(node), []).append(node)
        elif type(node) is Guarded:
            for group, then in partition(node.then, group_of).items():
                groups.setdefault(group, []).extend(guarded(node.condition, then))
        elif type(node) is Loop:
            for group, then in partition(node.then, group_of).items():
                loop = Loop(node.key, node.value, node.domain, then, node.location)
                groups.setdefault(group, []).append(loop)
    return groups


def leaves(tree: Tree) -> Iterator[Leaf]:
    for node in paced(tree):
        if type(node) is Leaf:
            yield node
        elif type(node) is Guarded or type(node) is Loop:
            yield from leaves(node.then)


def succeeds(tree: Tree) -> Formula:
    """Where some leaf is reached."""
    ways = []
    for node in paced(tree):
        if type(node) is Leaf:
            return TRUE
        if type(node) is Guarded:
            rest = TRUE if type(node.then[0]) is Leaf else succeeds(node.then)
            ways.append(node.condition if rest is TRUE else conjunction([node.condition, rest]))
        elif type(node) is Loop:
            body = succeeds(node.then)
            ways.append(exists(node.key, node.value, node.domain, body, node.location))
    return ways[0] if len(ways) == 1 else disjunction(ways)


def conflicts_in(tree: Tree, *, stops_early: bool) -> list[Conflict]:
    """With `stops_early`, evaluation ends at the first leaf, and meets no conflict after it."""
    found: list[Conflict] = []
    for index, node in enumerate(paced(tree)):
        if type(node) is Leaf:
            continue
        if type(node) is Conflict:
            inner = [node]
        elif not (inner := conflicts_in(node.then, stops_early=stops_early)):
            continue
        elif type(node) is Guarded:
            inner = _narrowed(node.condition, inner)
        elif type(node) is Loop:
            inner = _in_loop(node, inner, stops_early)
        found += _narrowed(negation(succeeds(tree[:index])), inner) if stops_early else inner
    return _merged(found) if len(found) > 1 else found


def _in_loop(loop: Loop, conflicts: list[Conflict], stops_early: bool) -> list[Conflict]:
    at = loop.location
    if stops_early:
        key, value = Variable(loop.key.name), Variable(loop.value.name)
        is_earlier = Holds(Call("lt", (key, loop.key), at, BOOLEAN), at)
        stops = renamed(succeeds(loop.then), {loop.key: key, loop.value: value})
        has_stopped = exists(key, value, loop.domain, conjunction([is_earlier, stops]), at)
        conflicts = _narrowed(negation(has_stopped), conflicts)
    return [
        Conflict(exists(loop.key, loop.value, loop.domain, c.condition, at), c.message, c.location)
        for c in conflicts
    ]


def _narrowed(condition: Formula, conflicts: Iterable[Conflict]) -> list[Conflict]:
    return [
        Conflict(both, each.message, each.location)
        for each in conflicts
        if (both := conjunction([condition, each.condition])) is not FALSE
    ]


def _merged(conflicts: list[Conflict]) -> list[Conflict]:
    alike: dict[tuple[str, Location], list[Formula]] = {}
    for each in conflicts:
        alike.setdefault((each.message, each.location), []).append(each.condition)
    return [Conflict(disjunction(conditions), *error) for error, conditions in alike.items()]


def generators_of(tree: Tree) -> tuple[Generator, ...]:
    """Without its conflicts."""
    made: list[Generator] = []
    for node in paced(tree):
        if type(node) is Leaf:
            key = None if node.key is UNDEFINED else term_of(node.key)
            made.append(Yield(term_of(node.value), key))
        elif type(node) is Guarded and (then := generators_of(node.then)):
            made.append(When(node.condition, then))
        elif type(node) is Loop and (then := generators_of(node.then)):
            made.append(Each(node.key, node.value, node.domain, then, node.location))
    return tuple(made)


def instance_of(generators: Sequence[Generator], names: Mapping[Variable, Variable] = {}) -> Tree:
    """Its loops have variables of their own, so that it can be grafted on to another instance."""
    tree: Tree = []
    for each in paced(generators):
        if type(each) is When:
            tree.append(Guarded(renamed(each.condition, names), instance_of(each.then, names)))
        elif type(each) is Each:
            key, value = Variable(each.key.name), Variable(each.value.name)
            then = instance_of(each.then, {**names, each.key: key, each.value: value})
            tree.append(Loop(key, value, renamed(each.domain, names), then, each.location))
        elif type(given := renamed(each, names)) is Yield:
            given_key = UNDEFINED if given.key is None else value_of(given.key)
            tree.append(Leaf(value_of(given.value), given_key))
    return tree
