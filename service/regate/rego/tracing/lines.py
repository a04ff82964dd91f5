"""The lines that evaluation reaches, counted as OPA counts them.

An expression's line is reached when it is evaluated, and a rule's first line when the rule holds.
A `some` counts once it is reached, but is never missed.
"""

from collections.abc import Iterable, Iterator, Sequence, Set
from typing import TypeAlias

from msgspec.structs import replace

from regate.compat.patterns import lazy_pattern
from regate.rego import ir
from regate.rego.analysis.metadata import METADATA_CALLS
from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.terms import is_document
from regate.rego.analysis.tree import RuleNode
from regate.rego.location import Location
from regate.rego.syntax import nodes
from regate.rego.syntax.tree import Node, is_unconditional, walk
from regate.rego.tracing.index_planner import IndexingPlanner
from regate.rego.values import COLLECTION_TYPES

Line: TypeAlias = tuple[str, int]  # a file and a row

_OPENING = lazy_pattern(r"(?:[(\s]|#.*)*")


def executable_lines(analysis: Analysis) -> Iterator[Line]:
    for node in analysis.tree.root.rule_nodes():
        for rule in node.written:
            for branch in rule.branches:
                yield line_of(branch.location)
                if not branch.body:
                    yield line_of(_place_of_true(rule, branch))
            # OPA looks for no expression in the keys of a long head.
            parts = list(walk([replace(rule, path=()) if rule.path[1:] else rule]))
            scalars = {e for e in _in_templates(parts) if type(e.form) is nodes.Constant}
            for part in parts:
                if type(part) is nodes.Expr and not _is_some(part) and part not in scalars:
                    yield line_of(part.location)


class LinePlanner(IndexingPlanner):
    """Its observer is a set of lines."""

    def __init__(self, analysis: Analysis, mocked: Set[str]) -> None:
        super().__init__(analysis, mocked)
        # OPA evaluates a few expressions that analysis does without, and the reverse.
        self._extra: dict[Location, list[Location]] = {}
        self._true_at: dict[Location, Location] = {}  # by branch, should its body be empty
        self._only_true: set[Location] = set()
        self._written: set[Location] = set()
        self._dropped: set[Location] = set()  # unless there is something to compute
        self._metadata: list[Location] = []  # the calls, which analysis turns into constants

    def rule(self, node: RuleNode, key_count: int) -> ir.Procedure:
        for rule in (rule for below in node.rule_nodes() for rule in below.written):
            self._compare_with_opa(rule)
        return super().rule(node, key_count)

    def _compare_with_opa(self, rule: nodes.Rule) -> None:
        for branch in rule.branches:
            calls = _metadata_calls(branch)
            self._metadata += [call.location for call in calls]
            firsts = {call.name: call.location for call in reversed(calls)}
            self._extra[branch.location] = list(firsts.values())
            if branch.body and is_unconditional(branch.body):
                self._only_true.add(branch.location)
            self._true_at[branch.location] = _place_of_true(rule, branch)
        parts = list(walk([rule]))
        self._dropped |= {expr.location for expr in _in_templates(parts)}
        for part in parts:
            if type(part) is nodes.Expr:
                self._written.add(part.location)
                if type(part.form) is nodes.Every:
                    self._extra[part.location] = [part.form.domain.location]

    def branch(self, rule: nodes.Rule, branch: nodes.Branch) -> ir.Operand:
        self._reach(self._extra[branch.location])
        if not branch.body:
            self._reach([self._true_at[branch.location]])
        elif branch.location in self._only_true:
            # What a head needs computed takes the place of a body that is only `true`.
            branch = replace(branch, body=branch.body[1:] or branch.body)
        value = super().branch(rule, branch)
        keys = (key.location for key in rule.path if not _is_at_hand(key))
        self._reach([*keys, branch.location])
        return value

    def expr(self, expr: nodes.Expr) -> None:
        if expr.location not in self._written:
            self._reach([_past_parentheses(expr.location)])
        elif not (expr.location in self._dropped and _is_at_hand(expr.form)):
            self._reach([expr.location])
        if type(expr.form) is nodes.Every:
            self._reach(self._extra.get(expr.location, ()))
        super().expr(expr)

    def value(self, term: nodes.Term) -> ir.Operand:
        if type(term) is nodes.Constant:
            self._reach(call for call in self._metadata if _encloses(term.location, call))
        return super().value(term)

    def _ref(self, head: nodes.Term, path: Sequence[nodes.Term]) -> ir.Operand:
        if type(head) is not nodes.Var:
            self._reach([head.location])
        return super()._ref(head, path)

    def _reach(self, locations: Iterable[Location]) -> None:
        for location in locations:
            self.probe(set.add, self.observer(set), ir.Const(line_of(location)))


def line_of(location: Location) -> Line:
    return location.file, location.row


def _place_of_true(rule: nodes.Rule, branch: nodes.Branch) -> Location:
    """Where OPA puts the `true` that stands in for an empty body."""
    if branch.body:
        return branch.body[0].location
    if rule.default or rule.contains or branch is not rule.branches[0]:
        return branch.location
    return _past_parentheses(branch.value.location)


def _in_templates(parts: Iterable[Node]) -> Iterator[nodes.Expr]:
    for part in parts:
        if type(part) is nodes.TemplateString:
            yield from (each for each in part.parts if type(each) is nodes.Expr)


def _metadata_calls(branch: nodes.Branch) -> list[nodes.Call]:
    parts: list[Node] = [branch.value, *branch.body]
    return [
        node for node in walk(parts) if type(node) is nodes.Call and node.name in METADATA_CALLS
    ]


def _past_parentheses(location: Location) -> Location:
    """For OPA, `(a + b) * c` starts at `a`."""
    opening = _OPENING.match(location.source.text, location.start)
    return replace(location, start=opening.end()) if opening else location


def _is_some(expr: nodes.Expr) -> bool:
    return isinstance(expr.form, nodes.SomeDecl | nodes.SomeIn)


def _is_at_hand(form: nodes.Form) -> bool:
    """Whether it is a variable or a scalar, which OPA takes as it is."""
    term = form.right if type(form) is nodes.Unify else form
    if type(term) is nodes.Interpolation:
        return len(term.body) == 1 and _is_at_hand(term.body[0].form)
    if type(term) is nodes.Constant:
        return not isinstance(term.value, COLLECTION_TYPES)
    return type(term) is nodes.Var and not is_document(term)


def _encloses(outer: Location, inner: Location) -> bool:
    return outer.source is inner.source and outer.start <= inner.start < outer.end
