"""Lifts nested terms into expressions of their own, so that each expression does one thing.

As in OPA, calls are lifted before a body is ordered, and other operands after. What is lifted is
outside any `not`: both `not count(input.no) == 0` and `not f(input.no)` fail.
"""

from msgspec.structs import replace

from regate.rego.analysis.namespace import Namespace
from regate.rego.analysis.terms import (
    COLLECTIONS,
    COMPREHENSIONS,
    PRINT,
    Change,
    Names,
    is_document,
    map_parts,
    map_terms,
)
from regate.rego.errors import TYPE_ERROR, RegoError, suggestion
from regate.rego.syntax import nodes
from regate.rego.syntax.tree import Node, children


class CallLifter:
    """Lifts nested calls, and checks that each names a function.

    Afterwards a call stands alone, or on the right of `result = call`. Heads, `with` values and the
    domain of `every` are left with nothing to evaluate.
    """

    def __init__(self, namespace: Namespace, names: Names, errors: list[RegoError]) -> None:
        self._namespace = namespace
        self._names = names
        self._errors = errors
        self._body: list[nodes.Expr] = []
        self._withs: tuple[nodes.With, ...] = ()

    def rule(self, rule: nodes.Rule) -> nodes.Rule:
        checks: list[nodes.Expr] = []
        args = rule.args and tuple([self._argument(arg, checks) for arg in rule.args])
        first, *others = rule.branches
        body, (*path, value) = self._closure((*first.body, *checks), [*rule.path, first.value])
        branches = [nodes.Branch(value, body, first.location)]
        for branch in others:
            body, (value,) = self._closure((*branch.body, *checks), [branch.value])
            branches.append(nodes.Branch(value, body, branch.location))
        return replace(rule, args=args, path=tuple(path), branches=tuple(branches))

    def _argument(self, term: nodes.Term, checks: list[nodes.Expr]) -> nodes.Term:
        """A computed part of an argument pattern is compared once the body has run."""
        if type(term) is nodes.Var:
            return term
        if not isinstance(term, nodes.Call | nodes.Ref | nodes.Comprehension):
            return map_parts(term, lambda part: self._argument(part, checks))
        given = self._names.temporary(term.location)
        checks.append(nodes.Expr(nodes.Unify(given, term), term.location))
        return given

    def body(self, body: nodes.Body) -> nodes.Body:
        return self._closure(body, [])[0]

    def _closure(
        self, body: nodes.Body, head: list[nodes.Term]
    ) -> tuple[nodes.Body, list[nodes.Term]]:
        outer = self._body, self._withs
        self._body = lifted = []
        for expr in body:
            self._withs = ()
            if expr.withs:
                self._withs = tuple([replace(w, value=self._value(w.value)) for w in expr.withs])
            form = self._form(expr.form)
            if form is not expr.form or expr.withs:
                expr = nodes.Expr(form, expr.location, expr.negated, self._withs)
            lifted.append(expr)
        self._withs = ()
        head = list(map(self._value, head))
        self._body, self._withs = outer
        return tuple(lifted), head

    def _form(self, form: nodes.Form) -> nodes.Form:
        if type(form) is nodes.Unify:
            return _with_sides(form, self._term(form.left), self._term(form.right))
        if type(form) is nodes.Call:
            args = map_terms(form.args, self._term)
            if len(args) - 1 == self._namespace.arity(form.name):  # `count(xs, result)`
                return nodes.Unify(args[-1], self._checked(replace(form, args=args[:-1])))
            return self._checked(form if args is form.args else replace(form, args=args))
        if type(form) is nodes.Every:
            domain = self._value(form.domain)
            return nodes.Every(form.key, form.value, domain, self.body(form.body))
        if type(form) is nodes.NotBody:
            return nodes.NotBody(self.body(form.body), form.braced)
        assert type(form) is not nodes.SomeDecl
        assert type(form) is not nodes.SomeIn
        return self._term(form)

    def _term(self, term: nodes.Term) -> nodes.Term:
        if type(term) is nodes.Var or type(term) is nodes.Constant:
            return term
        if type(term) is nodes.Ref:
            path = map_terms(term.path, self._term)  # first, as in OPA
            if type(term.head) is not nodes.Var:
                return nodes.Ref(self._value(term.head), path, term.location)
            return term if path is term.path else nodes.Ref(term.head, path, term.location)
        if type(term) is nodes.Call:
            if term.name in (PRINT, ("print",)):
                self._fail(f"{term.location.text} used as value", term)
                return nodes.Constant(True, term.location)
            args = map_terms(term.args, self._term)
            call = term if args is term.args else replace(term, args=args)
            return self._lift(self._checked(call))
        if isinstance(term, nodes.Comprehension):
            body, (*key, value) = self._closure(term.body, [*filter(None, [term.key]), term.value])
            return type(term)(term.kind, key[0] if key else None, value, body, term.location)
        return _lift_parts(term, self._term)

    def _value(self, term: nodes.Term) -> nodes.Term:
        """The term as variables, constants and collections of them."""
        value = self._term(term)
        return self._lift(value) if _is_computed(value) else value

    def _lift(self, term: nodes.Term) -> nodes.Var:
        result = self._names.temporary(term.location)
        self._body.append(nodes.Expr(nodes.Unify(result, term), term.location, False, self._withs))
        return result

    def _checked(self, call: nodes.Call) -> nodes.Call:
        arity = self._namespace.arity(call.name)
        if arity == len(call.args):
            return call
        name = ".".join(call.name)
        if arity is None:
            hint = suggestion(name, self._namespace.builtins, cutoff=0.8)
            self._fail(f"undefined function {name}", call, hint)
        else:
            hint = f"it takes {arity} argument{'s' * (arity != 1)}, and got {len(call.args)}"
            self._fail(f"{name}: arity mismatch", call, hint)
        return call

    def _fail(self, message: str, call: nodes.Call, hint: str | None = None) -> None:
        self._errors.append(RegoError(TYPE_ERROR, message, call.location, hint))


class OperandLifter:
    """Lifts refs and comprehensions out of ordered bodies, and turns `==` into `=`.

    Afterwards a ref, a call or a comprehension is a whole expression or a whole side of `=`. All
    that is nested is a variable, a constant or a collection of them.
    """

    def __init__(self, names: Names) -> None:
        self._names = names
        self._body: list[nodes.Expr] = []
        self._withs: tuple[nodes.With, ...] = ()

    def rule(self, rule: nodes.Rule) -> nodes.Rule:
        branches = [replace(branch, body=self.body(branch.body)) for branch in rule.branches]
        return replace(rule, branches=tuple(branches))

    def body(self, body: nodes.Body) -> nodes.Body:
        outer = self._body, self._withs
        self._body = lifted = []
        for expr in body:
            self._withs = expr.withs
            form = self._form(expr.form)
            lifted.append(expr if form is expr.form else replace(expr, form=form))
        self._body, self._withs = outer
        return tuple(lifted)

    def _form(self, form: nodes.Form) -> nodes.Form:
        if type(form) is nodes.Unify:
            if type(form.right) is nodes.Call:
                call = self._side(form.right)
                return _with_sides(form, self._operand(form.left), call)
            return _with_sides(form, self._side(form.left), self._side(form.right))
        if type(form) is nodes.Call and form.name == ("equal",):
            left, right = form.args
            return nodes.Unify(self._side(left), self._side(right))
        if type(form) is nodes.Every or type(form) is nodes.NotBody:
            return replace(form, body=self.body(form.body))
        assert type(form) is not nodes.SomeDecl
        assert type(form) is not nodes.SomeIn
        return self._side(form)

    def _side(self, term: nodes.Term) -> nodes.Term:
        if type(term) is nodes.Var or type(term) is nodes.Constant:
            return term
        if type(term) is nodes.Ref:
            path = map_terms(term.path, self._operand)
            return term if path is term.path else nodes.Ref(term.head, path, term.location)
        if type(term) is nodes.Call:
            if term.name == PRINT:  # evaluated only when printing is on
                return map_parts(term, lambda operands: map_parts(operands, self._side))
        elif isinstance(term, nodes.Comprehension):
            return replace(term, body=self.body(term.body))
        return _lift_parts(term, self._operand)

    def _operand(self, term: nodes.Term) -> nodes.Term:
        if type(term) is nodes.Var and term.name not in nodes.ROOTS:
            return term
        if not (is_document(term) or type(term) in COMPREHENSIONS):
            return _lift_parts(term, self._operand)
        value = self._side(term)
        result = self._names.temporary(term.location)
        self._body.append(nodes.Expr(nodes.Unify(result, value), term.location, False, self._withs))
        return result


def _lift_parts(term: nodes.Term, lift: Change) -> nodes.Term:
    """As in OPA, the values of an object are computed in the order of their keys."""
    if type(term) is not nodes.ObjectTerm or len(term.entries) < 2:
        return map_parts(term, lift)
    named = [
        (key.value, place, value)
        for place, (key, value) in enumerate(term.entries)
        if type(key) is nodes.Constant and type(key.value) is str
    ]
    lifted = {value: lift(value) for *_, value in sorted(named)}
    return map_parts(term, lambda part: lifted.get(part) or lift(part))


def _with_sides(form: nodes.Unify, left: nodes.Term, right: nodes.Term) -> nodes.Unify:
    is_same = left is form.left and right is form.right
    return form if is_same else nodes.Unify(left, right, form.declares)


def _is_computed(term: Node) -> bool:
    """Whether a term without calls holds a ref or a comprehension."""
    if type(term) in COLLECTIONS:
        return any(map(_is_computed, children(term)))
    return is_document(term) or type(term) in COMPREHENSIONS
