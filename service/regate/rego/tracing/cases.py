"""The cases that a parameterised test starts. Its value holds only those that pass."""

from collections.abc import Iterable, Sequence

from regate.rego.analysis.terms import local_names, written_name
from regate.rego.planning.steps import Const, Not, Operand
from regate.rego.syntax.nodes import Body, Branch, Expr, Rule, Term, Unify, Var
from regate.rego.tracing.index import IndexingPlanner
from regate.rego.tracing.probes import ProbingPlanner
from regate.rego.values import Array, equal


class Cases:
    """Observes the keys of each case of a test. With `only`, it lets no other case run."""

    def __init__(self, test: Rule, only: Array | None = None) -> None:
        self._test = test.head_location
        self._only = only
        self.started: list[Array] = []

    def is_test(self, rule: Rule) -> bool:
        return rule.head_location == self._test

    def skips(self, keys: Array) -> bool:
        self.started.append(keys)
        return self._only is not None and not equal(keys, self._only)


class CasePlanner(ProbingPlanner):
    """Reports the keys in a rule's head as soon as its body has bound what they need."""

    _keyed: Rule | None = None

    def branch(self, rule: Rule, branch: Branch) -> Operand:
        self._keyed = rule if rule.path else None
        return super().branch(rule, branch)

    def body(self, body: Body) -> None:
        rule, self._keyed = self._keyed, None
        for index, expr in enumerate((*body, None)):
            if rule and self._announce(rule, body[index:]):
                rule = None
            if expr:
                self.expr(expr)

    def _announce(self, rule: Rule, rest: Body) -> bool:
        lifted = self._lifted_from_head(rule.path, rest)
        if lifted is None:
            return False
        with self.nested() as skipped:
            cases = self.observer(Cases)
            self.holds(self.probe(Cases.is_test, cases, Const(rule)))
            for expr in lifted:
                self.form(expr.form)
            keys = self.build(list, [self.value(key) for key in rule.path])
            self.holds(self.probe(Cases.skips, cases, keys))
        self.steps.append(Not(self.location, skipped))
        return True

    def _lifted_from_head(self, keys: Sequence[Term], rest: Body) -> list[Expr] | None:
        """What computes a key such as `[case.note]`. None if it needs an unbound variable."""
        needed, lifted = self._unbound(keys), list[Expr]()
        for expr in reversed(rest):
            match expr.form:
                case Unify(left=Var(name=name)) if name in needed and not written_name(name):
                    needed = needed - {name} | self._unbound([expr.form.right])
                    lifted.insert(0, expr)
        return None if needed else lifted

    def _unbound(self, terms: Iterable[Term]) -> set[str]:
        return local_names(*terms) - self.bound.keys()


class CaseFinder(CasePlanner, IndexingPlanner):
    """Meets no conflict that the test itself would not, since that would change its verdict."""

    def branch(self, rule: Rule, branch: Branch) -> Operand:
        self.apply_index(rule, branch)
        return super().branch(rule, branch)
