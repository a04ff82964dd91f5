"""The cases that a parameterised test starts. Its value holds only those that pass."""

from collections.abc import Iterable, Sequence

from regate.rego import ir
from regate.rego.analysis.terms import local_names, written_name
from regate.rego.analysis.tree import RuleNode
from regate.rego.location import Location
from regate.rego.syntax.nodes import Body, Branch, Call, Expr, Form, Rule, Term, Unify, Var
from regate.rego.syntax.tree import walk
from regate.rego.tracing.index_planner import IndexingPlanner
from regate.rego.tracing.probes import ProbingPlanner
from regate.rego.tracing.tests import TEST_CASE, case_prefix
from regate.rego.values import Array, equal


class Cases:
    """Observes the keys of each case of the test with this head. With `only`, no other runs."""

    def __init__(self, test: Location, only: Array | None = None) -> None:
        self._test = test
        self._only = only
        self.started: list[Array] = []

    def skips(self, rule: Rule, keys: Array) -> bool:
        self.started.append(keys)
        is_test = rule.head_location == self._test
        return is_test and self._only is not None and not equal(keys, self._only)


class CasePlanner(ProbingPlanner):
    """Reports the keys in a test's head as soon as its body has bound what they need."""

    _prefix: Array | None = None

    def rule(self, node: RuleNode, key_count: int) -> ir.Procedure:
        written = (rule for below in node.rule_nodes() for rule in below.written)
        self._prefixes = {rule.head_location: case_prefix(rule) for rule in written}
        return super().rule(node, key_count)

    def branch(self, rule: Rule, branch: Branch) -> ir.Operand:
        self._current = rule
        self._prefix = self._prefixes[rule.head_location]
        return super().branch(rule, branch)

    def body(self, body: Body) -> None:
        prefix, self._prefix = self._prefix, None
        for index, expr in enumerate((*body, None)):
            if prefix is not None and self._announce(prefix, body[index:]):
                prefix = None
            if expr:
                self.expr(expr)

    def form(self, form: Form) -> None:
        super().form(form)
        if isinstance(form, Call) and form.name == TEST_CASE:
            with self.nested() as skipped:
                self._start(self.value(form.args[0]))
            self.steps.append(ir.Not(self.location, skipped))

    def _announce(self, prefix: Array, rest: Body) -> bool:
        path = self._current.path
        lifted = self._lifted_from_head(path, rest)
        if lifted is None:
            return False
        with self.nested() as skipped:
            for expr in lifted:
                self.form(expr.form)
            self._start(self.build(list, [*map(ir.Const, prefix), *map(self.value, path)]))
        self.steps.append(ir.Not(self.location, skipped))
        return True

    def _start(self, keys: ir.Operand) -> None:
        self.holds(self.probe(Cases.skips, self.observer(Cases), ir.Const(self._current), keys))

    def _lifted_from_head(self, keys: Sequence[Term], rest: Body) -> list[Expr] | None:
        """What computes a key such as `[case.note]`. None if it needs an unbound variable."""
        later = local_names(*rest)
        needed, lifted = self._used(keys) & later, list[Expr]()
        for expr in reversed(rest):
            match expr.form:
                case Unify(left=Var(name=name)) if name in needed and not written_name(name):
                    needed = needed - {name} | self._used([expr.form.right]) & later
                    lifted.insert(0, expr)
        return None if needed else lifted

    def _used(self, terms: Iterable[Term]) -> set[str]:
        """The unbound variables, also within a template string or a comprehension."""
        return {node.name for node in walk(terms) if isinstance(node, Var)} - self.bound.keys()


class CaseFinder(CasePlanner, IndexingPlanner):
    """Meets no conflict in a definition that OPA would not enter."""
