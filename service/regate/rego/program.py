"""A policy compiled to Python functions: each rule is planned, optimised, generated and linked."""

from collections.abc import Callable, Set
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.tree import Kind, Path, RuleNode
from regate.rego.codegen.functions import Target, Unit, compile_procedure
from regate.rego.errors import TYPE_ERROR, RegoError
from regate.rego.optimise.calls import is_small_function
from regate.rego.optimise.facts import facts_of
from regate.rego.optimise.growth import Growth, insert_size_checks
from regate.rego.optimise.guards_first import put_guards_first
from regate.rego.optimise.pipeline import optimise
from regate.rego.optimise.plans import parts_of
from regate.rego.optimise.rule_index import split_definitions
from regate.rego.planning.rules import RulePlanner
from regate.rego.planning.steps import DocumentLink, Procedure, RuleLink
from regate.rego.runtime.documents import Document
from regate.rego.runtime.set_views import SetViews
from regate.rego.stack import allow_chain
from regate.rego.values import UNDEFINED, Value

Function = Callable[..., Value]


class _Compiled(NamedTuple):
    inputs: object  # what it was compiled from: if that is unchanged, it can be reused
    unit: Unit
    growth: Growth
    small: Procedure | None  # the plan of a function that its callers inline


class Program:
    """`also_mocked` names functions that a query replaces, beside those that the rules do.

    Rules that are as they were in `previous` are linked again, but not compiled again.
    """

    def __init__(
        self,
        analysis: Analysis,
        *,
        optimize: bool = True,
        also_mocked: Set[str] = frozenset(),
        planner: type[RulePlanner] = RulePlanner,
        previous: "Program | None" = None,
    ) -> None:
        self.analysis = analysis
        self.mocked = also_mocked | {n for usage in analysis.usage.values() for n in usage.mocked}
        self._facts = facts_of(analysis) if optimize else None
        self._planner = planner
        self._compiled: dict[RuleLink, _Compiled] = {}
        self._reusable = dict(previous._compiled) if previous else {}
        self._functions: dict[RuleLink, Function] = {}
        self._growth: dict[Path, Growth] = {}
        self._small: dict[Path, Procedure] = {}
        self._sets: dict[Path, SetViews] = {}
        self._documents: dict[Path, Document] = {}
        self._unlinked: list[tuple[Unit, dict[str, Any]]] = []
        self._lock = Lock()
        for node in analysis.order:  # a rule's growth follows from that of the rules it uses
            self._rule(RuleLink(node.path))
        self.root = self._document(analysis.tree.root)
        self._link()
        self._reusable = {}
        allow_chain(_longest_chain(analysis))

    def planner(self) -> RulePlanner:
        return self._planner(self.analysis, self.mocked)

    def add(self, procedure: Procedure) -> Function:
        """Compiles a procedure that calls this program's rules, such as that of a query."""
        with self._lock:
            insert_size_checks(procedure, self.analysis.tree.root, self._growth)
            function = self._instantiate(self._compile(procedure, None))
            self._link()
        return function

    def _document(self, node: RuleNode) -> Document:
        children = {key: self._document(child) for key, child in node.children.items()}
        document = self._documents[node.path] = Document(node.name, children)
        if node.rules:
            function = self._rule(RuleLink(node.path))
            document.evaluate = function
            if node.kind is Kind.FUNCTION:
                document.evaluate, document.answer = _no_value, partial(_not_called, node.name)
            elif node.path in self._sets:
                document.answer = self._sets[node.path].answer
        return document

    def _rule(self, link: RuleLink) -> Function:
        if link not in self._functions:
            node = self.analysis.tree.root.descend(link.path)
            inputs, compiled = self._inputs(node), self._reusable.get(link)
            if not compiled or compiled.inputs != inputs:
                compiled = self._compile_rule(node, link, inputs)
            if compiled.small:
                self._small[link.path] = compiled.small
            self._compiled[link] = compiled
            self._growth.setdefault(link.path, compiled.growth)
            self._functions[link] = self._instantiate(compiled.unit)
            if self._facts and node.kind is Kind.SET and not link.keys:
                self._add_views(node, lasting=node.path in self._facts.static)
        return self._functions[link]

    def _compile_rule(self, node: RuleNode, link: RuleLink, inputs: object) -> _Compiled:
        procedure = self.planner().rule(node, link.keys)
        growth = insert_size_checks(procedure, self.analysis.tree.root, self._growth)
        unit = self._compile(procedure, link.path)
        if self._facts and node.kind is Kind.FUNCTION and is_small_function(procedure):
            return _Compiled(inputs, unit, growth, procedure)
        parts = list(parts_of(procedure))
        del procedure
        while parts:  # freeing thousands of plans in one step would hold the GIL
            parts.pop()
        return _Compiled(inputs, unit, growth, None)

    def _add_views(self, node: RuleNode, *, lasting: bool) -> None:
        """Optimised, the unit of a partial set only lists its members."""
        path = node.path
        views = SetViews(node.name, self._functions[RuleLink(path)], lasting=lasting)
        self._sets[path] = views
        self._functions[RuleLink(path)] = views.value
        self._functions[RuleLink(path, view="values")] = views.values
        self._functions[RuleLink(path, view="entries")] = views.entries

    def _inputs(self, node: RuleNode) -> object:
        nodes = list(node.rule_nodes())
        paths = {node.path}.union(*(self.analysis.uses[each.path] for each in nodes))
        facts = self._facts and self._facts.about(paths)
        used = {path: (self._growth.get(path), self._small.get(path)) for path in paths}
        return [each.rules for each in nodes], facts, used, self.mocked, self._planner

    def _compile(self, procedure: Procedure, path: Path | None) -> Unit:
        if self._planner is RulePlanner:  # one that traces must see a body run as it is written
            put_guards_first(procedure)
        if self._facts:
            optimise(procedure, path, self._facts, self._small)
        else:
            procedure.watches_clock = len(procedure.params) > 1
            split_definitions(procedure, None)
        return compile_procedure(procedure)

    def _instantiate(self, unit: Unit) -> Function:
        function, namespace = unit.instantiate()
        self._unlinked.append((unit, namespace))
        return function

    def _link(self) -> None:
        while self._unlinked:
            unit, namespace = self._unlinked.pop()
            for name, target in unit.links.items():
                namespace[name] = self._resolve(target)

    def _resolve(self, target: Target) -> object:
        if isinstance(target, RuleLink):
            return self._rule(target)
        if isinstance(target, DocumentLink):
            return self._documents[target.path]
        if isinstance(target, Unit):
            return self._instantiate(target)
        return target.functions(self._instantiate)


def _no_value(_: object) -> Value:
    return UNDEFINED


def _not_called(name: str, _: object) -> Value:
    raise RegoError(TYPE_ERROR, f"function {name} used as reference, not called")


def _longest_chain(analysis: Analysis) -> int:
    lengths: dict[Path, int] = {}
    for node in analysis.order:
        lengths[node.path] = 1 + max(map(lengths.__getitem__, analysis.uses[node.path]), default=0)
    return max(lengths.values(), default=0)
