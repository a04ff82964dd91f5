"""Probes: calls that a planner adds to a body, to tell an observer what happens there."""

from collections.abc import Callable, Sequence
from typing import Any

from regate.rego.analysis.pipeline import Analysis
from regate.rego.planning.rules import RulePlanner
from regate.rego.planning.steps import Const, Local, Operand
from regate.rego.program import Program
from regate.rego.runtime.context import Context, Options, Store
from regate.rego.runtime.documents import value_at
from regate.rego.values import Value

# The key in `Context.cache`, which the contexts that `with` derives share.
_OBSERVER = object()


class ProbingPlanner(RulePlanner):
    def probe(self, method: Callable[..., Any], *operands: Operand) -> Local:
        """Calls a method of the observer. It cannot fail the body."""
        return self.invoke(_notify, self.context, Const(method), *operands, partial=False)


class ProbedProgram:
    """Never optimised, since the optimiser would move expressions past their probes."""

    def __init__(self, analysis: Analysis, planner: type[ProbingPlanner]) -> None:
        self._root = Program(analysis, optimize=False, planner=planner).root

    def evaluate(self, keys: Sequence[Value], context: Context) -> Value:
        return value_at(context, self._root, keys)


def observed_context(observer: object, input: Value, store: Store, options: Options) -> Context:
    """It has caches of its own, so that no rule is skipped for being known already."""
    context = Context(input, Store(store.data, store.host), options)
    context.cache[_OBSERVER] = observer
    return context


def _notify(context: Context, method: Callable[..., Any], *values: Value) -> Any:
    return method(context.cache[_OBSERVER], *values)
