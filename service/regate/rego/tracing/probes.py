"""Probes: calls that a planner adds to a body, to tell an observer what happens there."""

from collections.abc import Callable, Sequence, Set
from functools import partial
from typing import Any

from regate.compat.limits import run_within
from regate.rego import ir
from regate.rego.analysis.pipeline import Analysis
from regate.rego.compiler import Compiler
from regate.rego.ir.rules import RulePlanner
from regate.rego.program import Program
from regate.rego.query import Query, QueryText, Solution
from regate.rego.runtime.context import Context, Options, Store
from regate.rego.runtime.documents import value_at
from regate.rego.values import Value

# A test that passed within its time limit gets this many times as long to run with probes.
PROBE_SLOWDOWN = 20


class ProbingPlanner(RulePlanner):
    shows_calls = True

    def probe(self, function: Callable[..., Any], *operands: ir.Operand) -> ir.Local:
        """A call that cannot fail the body."""
        return self.invoke(ir.Const(function), *operands, partial=False)

    def observer(self, kind: type) -> ir.Local:
        """The decision's observer of this type."""
        return self.probe(_observer, self.context, ir.Const(kind))


class ProbedProgram:
    """Never optimised, since the optimiser would move expressions past their probes."""

    def __init__(
        self,
        analysis: Analysis,
        planner: type[ProbingPlanner],
        on_plan: Callable[[ir.Procedure], object] | None = None,
        also_mocked: Set[str] = frozenset(),
    ) -> None:
        self._mocking = partial(ProbedProgram, analysis, planner, on_plan)
        self._compiler = Compiler(
            analysis, optimize=False, also_mocked=also_mocked, planner=planner, on_plan=on_plan
        )
        self._program = Program(analysis.tree.outline(), analysis.builtins)

    def decision(self, keys: Sequence[Value]) -> Callable[[Context], Value]:
        """Compiles only what these keys reach. Call it before the decision's clock starts."""
        program = self._program
        if paths := program.missing(keys):
            program.link(self._compiler.rules(paths))
        return lambda context: run_within(context, value_at, context, program.root, keys)

    def solver(self, text: QueryText) -> Callable[[Context], list[Solution]]:
        """Compiles only what the query reaches."""
        query = Query(self._compiler.analysis, text)
        if mocked := query.usage.mocked - self._compiler.mocked:
            return self._mocking(mocked).solver(text)
        unit, rules = self._compiler.query(query)
        self._program.link(rules)
        rows_of = self._program.function(unit)
        return lambda context: list(map(query.row.solution, run_within(context, rows_of, context)))

    def query_function(
        self, text: QueryText, store: Store, *observers: object
    ) -> Callable[[Value, Options], list[Solution]]:
        """`solver`, as a function of the input and the options."""
        solve = self.solver(text)
        return lambda input, options: solve(observed_context(input, store, options, *observers))


def observed_context(input: Value, store: Store, options: Options, *observers: object) -> Context:
    """A context with empty caches, so that the observers see every rule being evaluated."""
    context = Context(input, Store(store.data, store.host), options)
    # The contexts that `with` derives share this cache.
    context.cache.update({type(observer): observer for observer in observers})
    return context


def _observer(context: Context, kind: type) -> Any:
    return context.cache[kind]
