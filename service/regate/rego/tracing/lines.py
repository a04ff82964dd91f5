"""The lines that evaluation reaches, counted as OPA counts them.

An expression's line is reached when it is evaluated, and a rule's first line when the rule holds.
A `some` counts once it is reached, but is never missed.
"""

from collections.abc import Iterator
from typing import TypeAlias

from regate.rego import ir
from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.tree import RuleNode
from regate.rego.location import Location
from regate.rego.syntax.nodes import Branch, Expr, Rule, SomeDecl, SomeIn
from regate.rego.syntax.tree import walk
from regate.rego.tracing.index import IndexingPlanner

Line: TypeAlias = tuple[str, int]  # a file and a row


def executable_lines(analysis: Analysis) -> Iterator[Line]:
    for node in analysis.tree.root.rule_nodes():
        for rule in node.written:
            yield from (_line(branch.location) for branch in rule.branches)
            for part in walk([rule]):
                if isinstance(part, Expr) and not isinstance(part.form, SomeDecl | SomeIn):
                    yield _line(part.location)


class LinePlanner(IndexingPlanner):
    """Its observer is a set of lines."""

    def rule(self, node: RuleNode, key_count: int) -> ir.Procedure:
        written = (rule for below in node.rule_nodes() for rule in below.written)
        self._bodiless = {b.location for rule in written for b in rule.branches if not b.body}
        return super().rule(node, key_count)

    def branch(self, rule: Rule, branch: Branch) -> ir.Operand:
        self.apply_index(rule, branch)
        if branch.location in self._bodiless:
            self._reach(branch.location)
        value = super().branch(rule, branch)
        self._reach(branch.location)
        return value

    def expr(self, expr: Expr) -> None:
        self._reach(expr.location)
        super().expr(expr)

    def _reach(self, location: Location) -> None:
        self.probe(set.add, self.observer(set), ir.Const(_line(location)))


def _line(location: Location) -> Line:
    return location.file, location.row
