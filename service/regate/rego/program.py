"""A policy compiled to Python functions: analyse, then plan, optimise and generate each rule."""

from collections.abc import Callable, Set
from threading import Lock
from typing import Any

from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.tree import Kind, Path, RuleNode
from regate.rego.codegen.functions import compile_procedure
from regate.rego.optimise.facts import facts_of
from regate.rego.optimise.pipeline import optimise
from regate.rego.optimise.rule_index import split_definitions
from regate.rego.planning.rules import RulePlanner
from regate.rego.planning.steps import DocumentLink, Link, PartLink, PartsLink, Procedure, RuleLink
from regate.rego.runtime.documents import Document
from regate.rego.values import UNDEFINED, Value

Function = Callable[..., Value]


class Program:
    """`also_mocked` names functions that a query replaces, beside those that the rules do."""

    def __init__(
        self,
        analysis: Analysis,
        *,
        optimize: bool = True,
        also_mocked: Set[str] = frozenset(),
        planner: type[RulePlanner] = RulePlanner,
    ) -> None:
        self.analysis = analysis
        self.mocked = also_mocked | {n for usage in analysis.usage.values() for n in usage.mocked}
        self._facts = facts_of(analysis) if optimize else None
        self._planner = planner
        self._functions: dict[RuleLink, Function] = {}
        self._unlinked: list[tuple[dict[str, Any], dict[Link, str]]] = []
        self._lock = Lock()
        self._documents: dict[Path, Document] = {}
        self.root = self._document(analysis.tree.root)
        self._link()

    def planner(self) -> RulePlanner:
        return self._planner(self.analysis, self.mocked)

    def add(self, procedure: Procedure) -> Function:
        """Compiles a procedure that calls this program's rules, such as that of a query."""
        with self._lock:
            function = self._instantiate(self._optimised(procedure, None))
            self._link()
        return function

    def _document(self, node: RuleNode) -> Document:
        children = {key: self._document(child) for key, child in node.children.items()}
        document = self._documents[node.path] = Document(node.name, children)
        if node.rules:
            function = self._rule(RuleLink(node.path))
            document.evaluate = _no_value if node.kind is Kind.FUNCTION else function
        return document

    def _rule(self, link: RuleLink) -> Function:
        if link not in self._functions:
            node = self.analysis.tree.root.descend(link.path)
            procedure = self.planner().rule(node, link.keys)
            self._functions[link] = self._instantiate(self._optimised(procedure, link.path))
        return self._functions[link]

    def _optimised(self, procedure: Procedure, path: Path | None) -> Procedure:
        if self._facts:
            optimise(procedure, path, self._facts)
        else:
            split_definitions(procedure, index=False)
        return procedure

    def _instantiate(self, procedure: Procedure) -> Function:
        unit = compile_procedure(procedure)
        function, namespace = unit.instantiate()
        self._unlinked.append((namespace, unit.links))
        return function

    def _link(self) -> None:
        while self._unlinked:
            namespace, links = self._unlinked.pop()
            for link, name in links.items():
                namespace[name] = self._resolve(link)

    def _resolve(self, link: Link) -> object:
        if isinstance(link, DocumentLink):
            return self._documents[link.path]
        if isinstance(link, PartLink):
            return self._instantiate(link.procedure)
        if isinstance(link, PartsLink):
            return [self._instantiate(procedure) for procedure in link.procedures]
        return self._rule(link)


def _no_value(_: object) -> Value:
    return UNDEFINED
