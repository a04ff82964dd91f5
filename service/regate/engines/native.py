"""The engine that compiles Rego to Python functions."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, TypeVar

from regate.cache import Remember, forget
from regate.engines.protocol import Decision, Engine, Setup, Solver
from regate.rego.analysis.pipeline import Analysis, analyse
from regate.rego.analysis.tree import Kind, Path
from regate.rego.query import Query, QueryText, Row, Solution
from regate.rego.runtime.context import Options, Store, as_decision
from regate.rego.stack import allow_chain, allow_deep_body, allows_deep_policies
from regate.rego.values import Value

if TYPE_CHECKING:  # checking a policy needs none of these, and a cached one no compiler
    from regate.rego.compiler import Compiler
    from regate.rego.ir import RuleLink
    from regate.rego.program import Function, Program
    from regate.rego.units import Rules, Unit

Made = TypeVar("Made")

_UNMOCKED = frozenset[str]()
_MOST_MOCKINGS = 8


class NativeEngine:
    """What it finds in the memo it does not compute, so it may never analyse the policy.

    Only calls of functions that some `with` replaces are compiled to be replaceable. So a query
    that replaces others has a compiler and a program of its own.
    """

    def __init__(
        self, setup: Setup, previous: Engine | None = None, remember: Remember = forget
    ) -> None:
        self._setup, self._remember = setup, remember
        # The latest revision that did any work: one that came from the memo has none to reuse.
        self._previous = previous._latest_worked() if isinstance(previous, NativeEngine) else None
        self._analysis: Analysis | None = None
        self._compilers: dict[frozenset[str], Compiler] = {}
        self._programs: dict[frozenset[str], Program] = {}
        self._lock = Lock()
        self._outline, longest_chain, may_be_deep = remember("outline", self._outlined)
        allow_chain(longest_chain)
        if may_be_deep:
            allow_deep_body()
        if not setup.lazy:
            paths = [path for path, _, kind in self._outline if kind is not Kind.NAMESPACE]
            self._program().link(remember("all rules", lambda: self._compiler().rules(paths)))
        if self._compilers or setup.lazy:
            self._previous = None

    @property
    def analysis(self) -> Analysis:
        if self._analysis is None:
            setup, earlier = self._setup, self._previous._analysis if self._previous else None
            with self._lock:
                self._analysis = self._analysis or analyse(
                    setup.modules, setup.builtins, strict=setup.strict, previous=earlier
                )
        return self._analysis

    def prepare(self, documents: Iterable[Sequence[Value]]) -> None:
        """Compiles what the documents at these keys can reach, if that is still to do."""
        program = self._program()
        if paths := [path for keys in documents for path in program.missing(keys)]:
            program.link(self._remember(paths, lambda: self._compiler().rules(paths)))

    def decision(self, keys: Sequence[Value]) -> Decision:
        if self._setup.lazy:
            self.prepare([keys])
        return self._program().decision(keys)

    def gives_plain(self, keys: Sequence[Value]) -> bool:
        """Whether that decision's result needs no copy to be a caller's own plain JSON."""
        return self._program().gives_plain(keys)

    def solver(self, query: QueryText) -> Solver:
        # The queries of a server are its clients', who must not fill the cache.
        remember = self._remember if self._setup.lazy and query.key else forget
        unit, rules, row, mocked = remember(("query", query.key), partial(self._compiled, query))
        (program := self._program(mocked)).link(rules)
        rows_of = as_decision(program.function(unit))

        def solve(input: Value, store: Store, options: Options) -> list[Solution]:
            return list(map(row.solution, rows_of(input, store, options)))

        return solve

    def functions(self, links: "Sequence[RuleLink]") -> "dict[RuleLink, Function]":
        """The compiled code of these rules, for partial evaluation to call."""
        program = self._program()
        if missing := [link for link in links if not program.rule(link)]:
            program.link(self._compiler().rules([link.path for link in missing], missing))
        return {link: function for link in links if (function := program.rule(link))}

    def _latest_worked(self) -> "NativeEngine | None":
        return self._previous or self

    def _outlined(self) -> tuple[list[tuple[Path, str, Kind]], int, bool]:
        analysis, lengths = self.analysis, dict[Path, int]()
        for node in analysis.order:
            used = analysis.uses[node.path]
            lengths[node.path] = 1 + max(map(lengths.__getitem__, used), default=0)
        return analysis.tree.outline(), max(lengths.values(), default=0), allows_deep_policies()

    def _compiled(self, text: QueryText) -> "tuple[Unit, Rules, Row, frozenset[str]]":
        query = Query(self.analysis, text)
        mocked = frozenset(query.usage.mocked - self._compiler().mocked)
        return *self._compiler(mocked).query(query), query.row, mocked

    def _compiler(self, mocked: frozenset[str] = _UNMOCKED) -> "Compiler":
        from regate.rego.compiler import Compiler

        earlier = self._previous._compilers.get(mocked) if self._previous else None
        make = partial(
            Compiler, optimize=self._setup.optimize, also_mocked=mocked, previous=earlier
        )
        return _kept(self._compilers, mocked, lambda: make(self.analysis))

    def _program(self, mocked: frozenset[str] = _UNMOCKED) -> "Program":
        from regate.rego.program import Program

        return _kept(self._programs, mocked, lambda: Program(self._outline, self._setup.builtins))


def _kept(
    known: dict[frozenset[str], Made], mocked: frozenset[str], make: Callable[[], Made]
) -> Made:
    if (found := known.get(mocked)) is not None:
        return found
    for oldest in list(filter(None, list(known)))[: 1 - _MOST_MOCKINGS]:
        known.pop(oldest, None)
    return known.setdefault(mocked, make())
