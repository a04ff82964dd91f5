"""The lines that evaluation reaches, counted as OPA counts them.

An expression's line is reached when it is evaluated, and a rule's first line when the rule holds.
A `some` counts once it is reached, but is never missed.
"""

from collections.abc import Iterator
from typing import TypeAlias

from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.tree import RuleNode
from regate.rego.location import Location
from regate.rego.planning.steps import Const, Not, Operand, Procedure
from regate.rego.syntax.nodes import Branch, Expr, Rule, SomeDecl, SomeIn, Var
from regate.rego.syntax.tree import walk
from regate.rego.tracing.index import index_tests
from regate.rego.tracing.probes import ProbingPlanner

Line: TypeAlias = tuple[str, int]  # a file and a row


def executable_lines(analysis: Analysis) -> Iterator[Line]:
    for node in analysis.tree.root.rule_nodes():
        for rule in node.written:
            yield from (_line(branch.location) for branch in rule.branches)
            for part in walk([rule]):
                if isinstance(part, Expr) and not isinstance(part.form, SomeDecl | SomeIn):
                    yield _line(part.location)


class LinePlanner(ProbingPlanner):
    """Its observer is a set of lines."""

    def rule(self, node: RuleNode, key_count: int) -> Procedure:
        written = (rule for below in node.rule_nodes() for rule in below.written)
        self._bodiless = {b.location for rule in written for b in rule.branches if not b.body}
        return super().rule(node, key_count)

    def branch(self, rule: Rule, branch: Branch) -> Operand:
        arguments = {arg.name for arg in rule.args or () if isinstance(arg, Var)}
        for test in index_tests(branch.body, arguments, self.tree):
            with self.nested() as refuted:
                with self.nested() as holding:
                    self.form(test)
                refuted.append(Not(self.location, holding))
            self.steps.append(Not(self.location, refuted))
        if branch.location in self._bodiless:
            self._reach(branch.location)
        value = super().branch(rule, branch)
        self._reach(branch.location)
        return value

    def expr(self, expr: Expr) -> None:
        self._reach(expr.location)
        super().expr(expr)

    def _reach(self, location: Location) -> None:
        self.probe(set.add, self.observer(set), Const(_line(location)))


def _line(location: Location) -> Line:
    return location.file, location.row
