"""Parses bodies and their expressions: `not`, `some`, `every`, `with`, `=` and `:=`."""

from regate.compat.limits import check_time
from regate.rego.stack import USUAL_NESTING, allow_deep_body
from regate.rego.syntax import nodes
from regate.rego.syntax.cursor import MismatchError, import_hint
from regate.rego.syntax.lexer import END, NAME
from regate.rego.syntax.terms import MEMBER, MEMBER_WITH_KEY, TermParser

_MEMBERSHIP_ARITIES = {MEMBER: 2, MEMBER_WITH_KEY: 3}
_NEGATION_HINTS = {
    "some": "write `every x in xs { not ... }`, or negate a rule that holds the `some`",
    "every": "write `some x in xs; not ...`, or negate a rule that holds the `every`",
}


class ExpressionParser(TermParser):
    def query(self) -> nodes.Body:
        """All that remains, as one body."""
        body = [self.expression()]
        while self.kinds[self.position] != END:
            self.accept(";")
            body.append(self.expression())
        return tuple(body)

    def body(self, closer: str) -> nodes.Body:
        if self.kinds[self.position] == closer:
            raise MismatchError(
                self.position, "found empty body", "a body that always holds is `true`"
            )
        body = [self.expression()]
        while (kind := self.kinds[self.position]) != closer:
            if kind == ";":
                self.position += 1
            elif not self.starts_line():
                raise self.unexpected(
                    f"expected \\n or ; or {closer}", self._keyword_hint(body[-1])
                )
            body.append(self.expression())
        self.position += 1
        return tuple(body)

    def _keyword_hint(self, previous: nodes.Expr) -> str | None:
        if isinstance(previous.form, nodes.Var) and previous.form.name == "every":
            return import_hint("every")
        return None

    def interpolation(self) -> nodes.Expr:
        first = self.position
        expr = self.expression()
        if expr.negated:
            found = "negation ('not')"
        elif isinstance(expr.form, nodes.Unify):
            found = "assignment (':=')" if expr.form.declares else "unification ('=')"
        elif isinstance(expr.form, nodes.Every | nodes.SomeDecl | nodes.SomeIn):
            found = f"'{self.texts[first]}'"
        else:
            return expr
        raise MismatchError(first, f"unexpected {found} in template-string expression")

    def expression(self) -> nodes.Expr:
        check_time()
        if self.depth > USUAL_NESTING:
            allow_deep_body()
        first = self.position
        negated = False
        form: nodes.Form
        if self.kinds[first] == NAME:
            form = self._unification()
        elif (kind := self.kind_allowing_ref()) == "some":
            form = self._some()
            if isinstance(form, nodes.SomeDecl):
                return nodes.Expr(form, self.since(first))
        elif kind == "every":
            form = self._every()
        elif self.accept("not"):
            negated = "not" not in self.keywords
            form = self._negated() if negated else self._not_body()
        else:
            form = self._unification()
        withs = self._withs() if self.kinds[self.position] == "with" else ()
        return nodes.Expr(form, self.since(first), negated, withs)

    def _unification(self) -> nodes.Term | nodes.Unify:
        left = self.value()
        mark = self.kinds[self.position]
        if mark not in ("=", ":="):
            return left
        self.position += 1
        return nodes.Unify(left, self.value(), mark == ":=")

    def _negated(self) -> nodes.Term | nodes.Unify:
        kind = self.kinds[self.position]
        if kind in _NEGATION_HINTS:
            raise self.unexpected(f"illegal negation of '{kind}'", _NEGATION_HINTS[kind])
        return self._unification()

    def _not_body(self) -> nodes.NotBody:
        first = self.position
        if self.accept("{"):
            return nodes.NotBody(self._nested_body(), braced=True)
        return nodes.NotBody((nodes.Expr(self._negated(), self.since(first)),), braced=False)

    def _nested_body(self) -> nodes.Body:
        self.descend()
        try:
            return self.body("}")
        finally:
            self.depth -= 1

    def _withs(self) -> tuple[nodes.With, ...]:
        withs = []
        while self.accept("with"):
            first = self.position - 1
            if self.kinds[self.position] != NAME:
                raise self.unexpected("expected ident")
            target = self.term()
            if not isinstance(target, nodes.Var | nodes.Ref):
                raise self.unexpected("expected with target path")
            self.expect("as", "expected as keyword")
            withs.append(nodes.With(target, self.value(), self.since(first)))
        return tuple(withs)

    def _some(self) -> nodes.SomeDecl | nodes.SomeIn:
        self.position = first = self.position + 1
        term = self.value()
        if isinstance(term, nodes.Call):
            return nodes.SomeIn(
                *self._membership(term, "expected `x in xs` or `x, y in xs` expression")
            )
        self.position = first
        names: list[nodes.Var] = []
        while not names or self.accept(","):
            if self.kinds[self.position] != NAME:
                raise self.unexpected("expected var")
            names.append(self.var())
        return nodes.SomeDecl(tuple(names))

    def _every(self) -> nodes.Every:
        self.position += 1
        key, value, domain = self._membership(
            self.value(), "expected `x[, y] in xs { ... }` expression"
        )
        key = None if key is None else self._loop_variable(key, "key")
        value = self._loop_variable(value, "value")
        self.expect("{", "missing body")
        return nodes.Every(key, value, domain, self._nested_body())

    def _loop_variable(self, term: nodes.Term, role: str) -> nodes.Var:
        if not isinstance(term, nodes.Var) or term.name in nodes.ROOTS:
            raise self.unexpected(f"expected {role} to be a variable")
        return term

    def _membership(
        self, term: nodes.Term, note: str
    ) -> tuple[nodes.Term | None, nodes.Term, nodes.Term]:
        """The key, the value and the domain of `key, value in domain`."""
        if not isinstance(term, nodes.Call) or _MEMBERSHIP_ARITIES.get(term.name) != len(term.args):
            raise self.unexpected(note)
        return term.args[0] if term.name == MEMBER_WITH_KEY else None, term.args[-2], term.args[-1]
