"""Lifts nested refs and comprehensions into expressions of their own, in evaluation order.

Takes ordered bodies. Afterwards a ref, a call or a comprehension is a whole expression or a whole
side of `=`, and all that is nested is a variable, a constant or a collection of them. `==` becomes
`=`. Lifted operands are outside any `not`, as in OPA: `not f(input.no)` fails.
"""

from dataclasses import replace

from regate.rego.analysis.terms import PRINT, Names, is_document, map_parts
from regate.rego.syntax.nodes import (
    Body,
    Call,
    Comprehension,
    Every,
    Expr,
    Form,
    NotBody,
    Ref,
    Rule,
    SomeDecl,
    SomeIn,
    Term,
    Unify,
    With,
)


class OperandLifter:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._body: list[Expr] = []
        self._withs: tuple[With, ...] = ()

    def rule(self, rule: Rule) -> Rule:
        branches = [replace(branch, body=self.body(branch.body)) for branch in rule.branches]
        return replace(rule, branches=tuple(branches))

    def body(self, body: Body) -> Body:
        outer = self._body, self._withs
        self._body = lifted = []
        for expr in body:
            self._withs = expr.withs
            form = self._form(expr.form)
            lifted.append(Expr(form, expr.location, expr.negated, expr.withs))
        self._body, self._withs = outer
        return tuple(lifted)

    def _form(self, form: Form) -> Form:
        assert not isinstance(form, SomeDecl | SomeIn)
        match form:
            case Call(name=("equal",), args=(left, right)):
                return Unify(self._side(left), self._side(right))
            case Unify(right=Call()):
                call = self._side(form.right)
                return Unify(self._operand(form.left), call, form.declares)
            case Unify():
                return Unify(self._side(form.left), self._side(form.right), form.declares)
            case Every() | NotBody():
                return replace(form, body=self.body(form.body))
        return self._side(form)

    def _side(self, term: Term) -> Term:
        if isinstance(term, Comprehension):
            return replace(term, body=self.body(term.body))
        if isinstance(term, Ref):
            return Ref(term.head, tuple([self._operand(s) for s in term.path]), term.location)
        if isinstance(term, Call) and term.name == PRINT:  # evaluated only when printing is on
            return map_parts(term, lambda operands: map_parts(operands, self._side))
        return map_parts(term, self._operand)

    def _operand(self, term: Term) -> Term:
        if not (is_document(term) or isinstance(term, Comprehension)):
            return map_parts(term, self._operand)
        value = self._side(term)
        result = self._names.temporary(term.location)
        self._body.append(Expr(Unify(result, value), term.location, withs=self._withs))
        return result
