"""Finds the ways through a body.

A step whose result is not known adds a condition to the way. Where a step has several possible
values, or is a loop, only the steps that depend on it run for each.
"""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import partial
from typing import Any, ClassVar, TypeAlias

from regate.rego import ir
from regate.rego.partial.branches import (
    Case,
    Leaf,
    Outcome,
    Tree,
    conflicts_in,
    graft,
    guarded,
    succeeds,
    tree_of,
)
from regate.rego.partial.collectors import first_of
from regate.rego.partial.formulas import conjunction, restates
from regate.rego.partial.iteration import entries, is_listed
from regate.rego.partial.packages import Package
from regate.rego.partial.plans import Plan
from regate.rego.partial.residual import FALSE, MAX_SIZE, Conflict, Formula, too_large
from regate.rego.partial.values import Partial, is_known
from regate.rego.runtime.access import entries_of
from regate.rego.runtime.context import Context
from regate.rego.values import UNDEFINED

Frame: TypeAlias = dict[Any, Any]  # the value of each operand, and under `Plan` the plan

# Each step with several values multiplies the work. Within this many, the next one's value becomes
# a term that chooses among them.
_MOST_FORKS = 6
_MOST_CONDITIONS = 5 * MAX_SIZE  # met on the way, whether or not they end up in the residual
_END = Leaf(True)
_TESTS = frozenset({ir.Equal, ir.Holds, ir.Not})


class Wanted(Enum):
    """Which of a body's solutions are read."""

    FIRST = auto()
    SOME = auto()  # they are read in order, and the reader may stop at any
    ALL = auto()  # in any order, and any number of times
    IN_ORDER = auto()


class BodyRunner:
    # For each kind of step but a loop and `Emit`, the method that gives its result.
    performers: ClassVar[Mapping[type, Callable[[Any, Any, Frame], Partial]]]

    def __init__(self, context: Context) -> None:
        self.context = context
        self.has_met_conflicts = False
        self._conditions = 0

    def conflicts_in(self, tree: Tree, *, stops_early: bool = False) -> list[Conflict]:
        return conflicts_in(tree, stops_early=stops_early) if self.has_met_conflicts else []

    def ways(self, body: list[ir.Step], frame: Frame, wanted: Wanted) -> Tree:
        return self._run(body, 0, len(body), frame, wanted, 0)

    def _run(
        self, body: list[Any], index: int, stop: int, frame: Frame, wanted: Wanted, forks: int
    ) -> Tree:
        context, performers = self.context, self.performers
        context.steps -= 1 + stop - index
        if context.steps < 0:
            context.refill()
        conditions: list[Formula] = []
        conflicts: Tree = []
        ending: Tree = [_END]
        while index < stop:
            step, outcome = body[index], None
            if type(step) is ir.Emit:
                ending = [Leaf(frame[step.value], frame[step.key] if step.key else UNDEFINED)]
                break
            if type(step) is not ir.Scan:
                result = performers[type(step)](self, step, frame)
                if type(result) is Outcome:
                    if result.conflicts:
                        self.has_met_conflicts = True
                        conflicts += guarded(conjunction(conditions), list(result.conflicts))
                    is_one = len(result.cases) == 1
                    if case := result.cases[0] if is_one else self._only_case(result, forks, step):
                        condition, result = case
                        if conditions and restates(condition, conditions[-1]):
                            conditions.pop()
                        conditions.append(condition)
                if result is UNDEFINED:
                    return conflicts
                if type(result) is not Outcome:
                    if type(step) not in _TESTS:
                        frame[step.target] = result
                    index += 1
                    continue
                outcome = result
            end, inner = _extent(body, index, stop, frame[Plan], wanted)
            run = partial(self._run, body, index + 1, end, frame, inner, forks + bool(outcome))
            ways = (
                _fork(step, outcome, frame, run) if outcome else self._scan(step, frame, run, inner)
            )
            if end == stop:
                ending = ways
                break
            condition = succeeds(ways)
            if self.conflicts_in(ways):  # the rest decides whether they are met
                rest = (
                    [] if condition is FALSE else self._run(body, end, stop, frame, wanted, forks)
                )
                ending = _followed_by(ways, rest)
                break
            if condition is FALSE:
                return conflicts
            conditions.append(condition)
            index = end
        if conditions:
            self._count(len(conditions))
            ending = guarded(conjunction(conditions), ending)
        return conflicts + ending if conflicts else ending

    def _count(self, conditions: int) -> None:
        self._conditions += conditions
        if self._conditions > _MOST_CONDITIONS:
            raise too_large()

    def _only_case(self, outcome: Outcome, forks: int, step: ir.Step) -> Case | None:
        """For an outcome with no case, or several. None if the body is to fork on them."""
        self._count(len(outcome.cases))
        if not outcome.cases:
            return FALSE, UNDEFINED
        if forks < _MOST_FORKS or any(type(value) is Package for _, value in outcome.cases):
            return None
        tree = tree_of(outcome)
        return succeeds(tree), first_of(tree, step.location)

    def _scan(self, step: ir.Scan, frame: Frame, run: Callable[[], Tree], wanted: Wanted) -> Tree:
        source, ways = source_of(step, frame), Tree()
        if is_known(source):
            for frame[step.key], frame[step.value] in self.context.meter(entries_of(source), ways):
                ways += run()
                if wanted is Wanted.FIRST and ways and type(ways[-1]) is Leaf:
                    break
            return ways

        def loop(*, in_order: bool) -> Tree:
            keyed, name = step.key in frame[Plan].used, step.value.hint
            items = entries(source, step.location, in_order=in_order, keyed=keyed, name=name)
            return graft(items, enter)

        def enter(entry: Leaf) -> Tree:
            self._count(1)
            frame[step.key], frame[step.value] = entry.key, entry.value
            return run()

        ways = loop(in_order=wanted is Wanted.IN_ORDER)
        may_stop = wanted is Wanted.FIRST or wanted is Wanted.SOME
        if may_stop and is_listed(source) and self.conflicts_in(ways):
            return loop(in_order=True)  # the order decides whether they are met
        return ways


def source_of(step: ir.Lookup | ir.Scan, frame: Frame) -> Partial:
    """A slot."""
    if type(step.source) is not ir.Root:
        return frame[step.source]
    scope = frame[step.source.context]
    return scope.input if step.source.name == "input" else scope.data


def _extent(
    body: list[ir.Step], index: int, stop: int, plan: Plan, wanted: Wanted
) -> tuple[int, Wanted]:
    """Up to where the steps run for each value of this one, and what is read of their solutions."""
    end, has_loop, is_silent = plan.extents[body[index]]
    if end == stop or (has_loop and wanted is Wanted.IN_ORDER):
        return stop, wanted
    if is_silent or (wanted is Wanted.FIRST and type(body[end]) is ir.Emit):
        return end, Wanted.FIRST
    return end, Wanted.SOME if wanted is Wanted.FIRST else wanted


def _fork(step: Any, outcome: Outcome, frame: Frame, run: Callable[[], Tree]) -> Tree:
    ways: Tree = []
    for condition, frame[step.target] in outcome.cases:
        ways += guarded(condition, run())
    return ways


def _followed_by(ways: Tree, rest: Tree) -> Tree:
    return graft(ways, lambda _: rest)
