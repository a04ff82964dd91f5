"""Writes bodies and their expressions: `not`, `some`, `every`, `with`, `=` and `:=`."""

from regate.rego.location import Location
from regate.rego.syntax import nodes
from regate.rego.syntax.printer.operators import binds_looser, mark_of, normal_form
from regate.rego.syntax.printer.shapes import expanded
from regate.rego.syntax.printer.terms import TermPrinter


class ExpressionPrinter(TermPrinter):
    def body(self, body: nodes.Body) -> None:
        """One expression a line."""
        page, layout = self.page, self.layout
        with self.copying(outside=False):
            self.reach(layout.row(body[0]))
            for index, expr in enumerate(body):
                if index:
                    if layout.row(expr) > layout.last_row_at(body[index - 1].location) + 1:
                        page.blank_line()
                    self._shield_minus(expr)
                page.indent()
                self.expression(expr)
                page.end_line()

    def _shield_minus(self, expr: nodes.Expr) -> None:
        """A line that starts with `-1` would be subtracted from the one above."""
        for term in leading_terms(expr)[-1:]:
            if type(term) is nodes.Constant and self.scalar(term).startswith("-"):
                self.shielded.add(term)

    def inner_body(self, body: nodes.Body, row: int, whole: Location, brackets: str) -> None:
        first, last = self.layout.row(body[0]), self.layout.row(body[-1])
        if first <= row and (first == last or self.layout.is_generated(body)):
            self.write(" ")
            self.joined(body, "; ", self.expression)
            self.reach(self.closing_row(whole, brackets))
            return
        self.page.end_line()
        with self.page.indented():
            self.body(body)
            self.reach(self.closing_row(whole, brackets))
        self.page.indent()

    def expression(self, expr: nodes.Expr) -> None:
        row = self.layout.row(expr)
        self.reach(row)
        self.page.ensure_line()
        if expr.negated:
            self.write("not ")
        match form := normal_form(expr.form, negated=expr.negated):
            case nodes.Unify():
                self.term(form.left)
                self.write(" := " if form.declares else " = ")
                self.term(form.right)
            case nodes.SomeDecl():
                self._declaration(form, row)
            case nodes.SomeIn():
                self.write("some ")
                self.operation([*filter(None, [form.key]), form.value, form.domain], "in")
            case nodes.Every():
                self._every(form, expr)
            case nodes.NotBody():
                self._not(form, expr)
            case nodes.Call() if form in self.shielded:
                self.term(form)
            case nodes.Call() if mark := mark_of(form):
                self.operation(form.args, mark, top=mark != "in")
            case nodes.Call():
                self.named_call(form)
            case _:
                self.term(form)
        if expr.withs:
            self._withs(expr.withs, row)

    def _declaration(self, form: nodes.SomeDecl, row: int) -> None:
        self.write("some ")
        for index, name in enumerate(form.names):
            self.write("," if index else "")
            if self.layout.row(name) > row:
                row = self.layout.row(name)
                self.page.next_line()
                self.write("\t")
            elif index:
                self.write(" ")
            self.term(name)

    def _every(self, form: nodes.Every, expr: nodes.Expr) -> None:
        self.write("every ")
        if form.key:
            self.term(form.key)
            self.write(", ")
        self.term(form.value)
        self.write(" in ")
        self.term(form.domain, parens=binds_looser(form.domain, "in", on_right=True))
        self.write(" ")
        self._block(form.body, expr)

    def _not(self, form: nodes.NotBody, expr: nodes.Expr) -> None:
        self.write("not ")
        first = form.body[0]
        is_plain = isinstance(first.form, nodes.Term | nodes.Unify)
        if form.braced or len(form.body) > 1 or first.negated or first.withs or not is_plain:
            self._block(form.body, expr)
        else:
            if starts_with_brace(first):  # which would open a body
                self.shielded.add(leading_terms(first)[0])
            self.expression(first)

    def _block(self, body: nodes.Body, expr: nodes.Expr) -> None:
        row = self.layout.row(expr)
        self.write("{")
        with self.copying(outside=False):
            self.inner_body(body, row, expr.location, "{}")
        self.write(" }" if len(body) == 1 and self.layout.row(body[0]) == row else "}")

    def _withs(self, withs: tuple[nodes.With, ...], row: int) -> None:
        page, depth = self.page, self.page.depth
        for modifier in withs:
            previous, row = row, self.layout.row_at(modifier.location)
            if row > previous:
                page.depth = depth + 1
                page.next_line()
            self.reach(row)
            self.write("with " if row > previous else " with ")
            self.term(modifier.target)
            self.write(" as ")
            self.term(modifier.value)
        page.depth = depth


def leading_terms(expr: nodes.Expr) -> list[nodes.Term]:
    """The terms that start where the expression's text does, from the outermost in."""
    form = normal_form(expr.form, negated=expr.negated)
    term: nodes.Form | None = form
    bare_levels = 1  # of operators, before their operands get parentheses
    if isinstance(form, nodes.Unify):
        term = form.left
    elif isinstance(form, nodes.Call) and (mark := mark_of(form)):
        term, bare_levels = form.args[0], int(mark != "in")
        if binds_looser(term, mark, on_right=False):
            return []
    found = []
    while isinstance(term, nodes.Term) and not expr.negated:
        found.append(term)
        if type(term) is nodes.Call and (mark := mark_of(term)):
            if len(term.args) == 3 or (mark != "in" and bare_levels <= 0):
                return found[:-1]
            term, bare_levels = term.args[0], 0
        elif type(term) is nodes.Ref:
            term, bare_levels = term.head, 0
        else:
            break
    return found


def starts_with_brace(expr: nodes.Expr) -> bool:
    match [expanded(term) for term in leading_terms(expr)[-1:]]:
        case [nodes.ObjectTerm() | nodes.Comprehension(kind="set" | "object")]:
            return True
        case [nodes.SetTerm(items=items)]:
            return bool(items)
    return False
