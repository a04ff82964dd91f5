"""Groups the steps of a trace into the expressions that the author wrote.

Analysis splits `count(input.a) > 1` into three expressions. Each has an `Evaluation` here, and
together they are one `Condition`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from regate.rego.analysis.terms import written_name
from regate.rego.syntax import nodes
from regate.rego.tracing.records import Step
from regate.rego.values import UNDEFINED, Value, make_set, to_key


@dataclass(frozen=True, slots=True, eq=False)
class Evaluation:
    """One analysed expression, as it was evaluated."""

    step: Step
    passed: bool
    seen: Mapping[nodes.Term, Value]
    variables: Mapping[str, Value]
    binds: tuple[str, ...] = ()

    @property
    def expr(self) -> nodes.Expr:
        return self.step.site.body[self.step.site.position]

    @property
    def is_true(self) -> bool:
        """Whether the expression held, leaving its `not` aside."""
        return self.passed != self.expr.negated

    @property
    def terms(self) -> tuple[nodes.Term, ...]:
        """The whole expression, or the sides of `=`. Only these can be refs or calls."""
        form = self.expr.form
        if isinstance(form, nodes.Unify):
            return form.left, form.right
        return (form,) if isinstance(form, nodes.Term) else ()

    @property
    def calls(self) -> list[nodes.Call]:
        return [term for term in self.terms if isinstance(term, nodes.Call)]

    def value(self, term: nodes.Term) -> Value:
        return self.seen[term] if term in self.seen else value_of(term, self.variables)


@dataclass(frozen=True, slots=True, eq=False)
class Condition:
    """One written expression, as far as it was evaluated."""

    expr: nodes.Expr  # the analysed one that spans it
    evaluations: list[Evaluation]

    @property
    def held(self) -> bool:
        return self.evaluations[-1].passed

    @property
    def is_assignment(self) -> bool:
        last = self.evaluations[-1]
        return bool(last.binds) and isinstance(last.expr.form, nodes.Unify)

    @property
    def is_negation(self) -> bool:
        return self.expr.negated or isinstance(self.expr.form, nodes.NotBody)


def value_of(term: nodes.Term, variables: Mapping[str, Value]) -> Value:
    """The value of a constant, a variable or a collection of them. Undefined for the rest."""
    match term:
        case nodes.Constant():
            return term.value
        case nodes.Var():
            return variables.get(term.name, UNDEFINED)
        case nodes.ArrayTerm() | nodes.SetTerm():
            parts = term.items
        case nodes.ObjectTerm():
            parts = tuple(part for entry in term.entries for part in entry)
        case _:
            return UNDEFINED
    items = [value_of(part, variables) for part in parts]
    if any(item is UNDEFINED for item in items):
        return UNDEFINED
    if isinstance(term, nodes.ObjectTerm):
        return dict(zip(map(to_key, items[::2]), items[1::2], strict=True))
    return items if isinstance(term, nodes.ArrayTerm) else make_set(items)


def variables_at(last: Step) -> dict[str, Value]:
    return {
        name: value
        for step in _backwards(last)
        for name, value in zip(step.site.names, step.bound, strict=True)
    }


def conditions_up_to(last: Step) -> list[Condition]:
    """The conditions of a solution. Or those of an attempt, the one that failed last."""
    body, position, _ = last.site
    variables = variables_at(last)
    steps = list(_backwards(last))[position::-1]
    evaluations = [
        Evaluation(step, True, after.seen_before, variables, after.site.names)
        for step, after in pairwise(steps)
    ]
    if position < len(body):
        evaluations.append(Evaluation(last, False, last.seen, variables))
    owners, grouped = written_owners(body), dict[nodes.Expr, list[Evaluation]]()
    for evaluation in evaluations:
        owner = owners[evaluation.expr]
        grouped[owner] = [*grouped.pop(owner, []), evaluation]
    return [Condition(owner, group) for owner, group in grouped.items()]


def written_owners(body: nodes.Body) -> dict[nodes.Expr, nodes.Expr]:
    """For each expression, the one that it was lifted out of, or else itself."""
    owners: dict[nodes.Expr, nodes.Expr] = {}
    owner = None
    # Of two with one span, the later uses the earlier.
    spans = {expr: (expr.location.start, -expr.location.end, -i) for i, expr in enumerate(body)}
    for expr in sorted(body, key=spans.__getitem__):
        if owner is None or expr.location.end > owner.location.end:
            owner = expr
        owners[expr] = owner
    return owners


def is_lifted(expr: nodes.Expr) -> bool:
    """Whether it computes an operand, or a part of the rule's head, into a temporary."""
    match expr.form:
        case nodes.Unify(left=nodes.Var(name=name, location=location)):
            return not written_name(name) and location == expr.location
    return False


def _backwards(step: Step | None) -> Iterator[Step]:
    while step:
        yield step
        step = step.before
