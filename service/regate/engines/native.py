"""The engine that compiles Rego to Python functions."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from regate.compat.limits import current
from regate.engines.protocol import Decision, Engine, Setup, Solver
from regate.rego.analysis.pipeline import Analysis, analyse
from regate.rego.analysis.tree import Path
from regate.rego.codegen.inline import INLINE_BUILTINS
from regate.rego.program import Program
from regate.rego.query import Query, QueryText, Solution
from regate.rego.runtime.context import Context, Options, Store
from regate.rego.runtime.documents import Document, value_at
from regate.rego.values import Value, to_key


class NativeEngine:
    def __init__(self, setup: Setup, previous: Engine | None = None) -> None:
        earlier = previous.program if isinstance(previous, NativeEngine) else None
        analysis = analyse(
            setup.modules,
            setup.builtins,
            strict=setup.strict,
            previous=earlier.analysis if earlier else None,
        )
        self.program: Program = Program(analysis, optimize=setup.optimize, previous=earlier)
        self._quick_rules = _rules_without_long_work(analysis)
        # Only calls of functions that some `with` replaces are compiled to be replaceable.
        self._program_mocking = lru_cache(maxsize=8)(
            lambda names: Program(analysis, optimize=setup.optimize, also_mocked=names)
        )

    def decision(self, keys: Sequence[Value]) -> Decision:
        root = self.program.root
        document: Document | None = root
        for key in keys:
            # A rule with computed keys can add to, or clash with, the rules below it.
            is_package = document and not document.evaluate
            document = document.children.get(to_key(key)) if document and is_package else None
        if document and (rule := document.answer or document.evaluate):
            if document.name in self._quick_rules:
                return lambda input, store, options: rule(Context(input, store, options))
            return _in_new_context(rule)
        return _in_new_context(partial(value_at, root=root, keys=keys))

    def solver(self, query: QueryText) -> Solver:
        program = self.program
        analysed = Query(program.analysis, query)
        if not analysed.usage.mocked <= program.mocked:
            program = self._program_mocking(frozenset(analysed.usage.mocked))
        rows_of = _in_new_context(program.add(analysed.plan(program.planner())))

        def solve(input: Value, store: Store, options: Options) -> list[Solution]:
            return [analysed.solution(row) for row in rows_of(input, store, options)]

        return solve


def _rules_without_long_work(analysis: Analysis) -> set[str]:
    """The rules that reach only built-ins of one Python operation, and so need no `current`."""
    quick: dict[Path, str] = {}
    for node in analysis.order:
        called = {name for rule in node.rules for name in analysis.usage[rule].builtins}
        if (
            called <= INLINE_BUILTINS
            and analysis.uses[node.path] <= quick.keys()
            and not node.children
        ):
            quick[node.path] = node.name
    return set(quick.values())


def _in_new_context(rule: Callable[[Context], Value]) -> Decision:
    def decide(input: Value, store: Store, options: Options) -> Value:
        # `run_within`, written out to save every decision a call.
        (stack := current.limits).append(context := Context(input, store, options))
        try:
            return rule(context)
        finally:
            stack.pop()

    return decide
