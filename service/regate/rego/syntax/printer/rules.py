"""Writes rules: their heads, their bodies and each `else`."""

from collections.abc import Sequence
from itertools import pairwise, zip_longest

from regate.rego.location import Location
from regate.rego.syntax import nodes
from regate.rego.syntax.printer.expressions import (
    ExpressionPrinter,
    leading_terms,
    starts_with_brace,
)
from regate.rego.syntax.printer.layout import Layout, SourceLayout
from regate.rego.syntax.printer.operators import mark_of
from regate.rego.syntax.printer.shapes import expanded
from regate.rego.syntax.tree import is_unconditional, walk


class RulePrinter(ExpressionPrinter):
    def rules(self, rules: Sequence[nodes.Rule]) -> None:
        """With a blank line after each, unless two short ones were on adjacent lines."""
        for rule, following in zip_longest(rules, rules[1:]):
            row = self.layout.row_at(rule.location)
            self.reach(row)
            self.rule(rule)
            if not (
                following
                and self.layout.row_at(following.location) == row + 1
                and self._is_short(rule)
                and self._is_short(following)
            ):
                self.page.blank_line()

    def _is_short(self, rule: nodes.Rule) -> bool:
        return len(rule.branches[0].body) <= 1 and not rule.default and self._takes_if(rule)

    def _takes_if(self, rule: nodes.Rule) -> bool:
        """With `if`, `p[x]` would be an object and not a set."""
        return self.style.uses_if and (self.style.uses_contains or not rule.contains)

    def rule(self, rule: nodes.Rule) -> None:
        self.page.indent()
        if rule.default:
            self.write("default ")
        first = rule.branches[0]
        self.before_body = not _is_constant(rule, first)
        copied = self._head(rule)
        after = "()" if rule.args else "[]" if self._has_key(rule) else ""
        head_row = self.layout.row_at(
            first.location if self._is_chained(rule) else rule.head_location
        )
        self._condition(rule, first, head_row, rule.location, after, after_copy=copied)
        for previous, branch in pairwise(rule.branches):
            self._else(rule, previous, branch)

    def _head(self, rule: nodes.Rule) -> bool:
        """Returns whether its value was copied from the source."""
        page, layout = self.page, self.layout
        if self._is_chained(rule):
            layout = Layout(layout.row_at(rule.location), quotes_keywords=False)
        elif (
            (comment := page.next_comment)
            and not self.style.dotted_heads
            and any(layout.row(key) == comment.row for key in rule.path)
        ):
            page.copy(rule.head_location, page.checkpoint(), ends_line=not self.before_body)
            return False
        hides_value = not rule.contains and self._hides_value(rule)
        with self.laid_out(layout):
            self._name(rule)
            return not hides_value and self._value(rule)

    def _is_chained(self, rule: nodes.Rule) -> bool:
        """Whether it is the second body of `p { a } { b }`, which gets a copy of the head."""
        from_source = isinstance(self.layout, SourceLayout)
        return from_source and rule.location.start >= rule.head_location.end

    def _has_key(self, rule: nodes.Rule) -> bool:
        """Whether OPA takes it for a partial set, or a partial object of one level."""
        if rule.contains or len(rule.path) != 1 or rule.args or rule.default:
            return rule.contains
        if isinstance(self.layout, SourceLayout) and (
            self.layout.token_after(rule.head_location) != "if"
        ):
            return True
        return any(isinstance(node, nodes.Var | nodes.Ref) for node in walk(rule.path))

    def _name(self, rule: nodes.Rule) -> None:
        self.write(rule.name)
        if self.style.dotted_heads or not rule.path:
            self.steps(rule.path)
        else:
            self.write("[")
            with self.laid_out(Layout(self.layout.row_at(rule.head_location)), operators=False):
                self.term(rule.path[0])
            self.write("]")
        if rule.args:
            head = rule.head_location
            self.write("(")
            self.arguments(rule.args, self.layout.row_at(head), self.closing_row(head, "()"))
            self.write(")")

    def _value(self, rule: nodes.Rule) -> bool:
        bracketed = rule.contains and not (self.style.uses_contains or rule.path)
        if rule.contains:
            self.write("[" if bracketed else " contains ")
        else:
            self._assignment(rule.assigns)
        copied = self.term(rule.branches[0].value)
        self.write("]" if bracketed else "")
        return copied

    def _hides_value(self, rule: nodes.Rule) -> bool:
        branch = rule.branches[0]
        if not _is_true(branch.value) or rule.default:
            return False
        from_source = isinstance(self.layout, SourceLayout)
        implied = from_source and branch.value.location == rule.head_location
        if _is_constant(rule, branch):
            stands_alone = bool(rule.args) or (len(rule.path) > 1 and not self.style.v1)
            return stands_alone and (self._is_chained(rule) or (implied and not branch.body))
        if len(rule.path) == 1 and not rule.args and not self.style.uses_if:
            return False  # `p[x] { ... }` is a set
        return implied or self._is_chained(rule) or not self._has_key(rule)

    def _assignment(self, assigns: bool) -> None:
        self.write(" := " if assigns or self.style.v1 else " = ")

    def _else(self, rule: nodes.Rule, previous: nodes.Branch, branch: nodes.Branch) -> None:
        page, layout, place = self.page, self.layout, branch.location
        row = layout.row_at(place)
        shared_line = row > layout.row_at(previous.location) and not (
            place.line.lstrip().startswith("else")
        )
        commented = page.trailing is not None or page.has_comment_above(row)
        if shared_line and not commented:
            self.write(" ")
        else:
            page.blank_line()
            page.indent()
        self.reach(row)
        page.ensure_line()
        self.write("else")
        self.before_body = not _is_constant(rule, branch)
        copied = False
        if not (self.before_body and _is_true(branch.value)):
            self._assignment(branch.assigns)
            copied = self.term(branch.value, row=row)
        # OPA moves all of `else if x`, without braces, to the row of its `else`.
        if branch.body and layout.token_before(branch.body[0].location) == "if":
            layout = Layout(row, quotes_keywords=False)
        rest = Location(place.source, place.start, rule.location.end)
        with self.laid_out(layout):
            self._condition(rule, branch, row, rest, "", after_copy=copied)

    def _condition(
        self,
        rule: nodes.Rule,
        branch: nodes.Branch,
        head_row: int,
        whole: Location,
        after: str,
        *,
        after_copy: bool,
    ) -> None:
        page, is_else = self.page, branch is not rule.branches[0]
        self.before_body = False
        if _is_constant(rule, branch):
            page.end_line()
            return
        body = branch.body or (nodes.Expr(nodes.Constant(True, branch.location), branch.location),)
        if self._takes_if(rule):
            self.write(" if")
            on_one_line = len(body) == 1 and self.layout.row(body[0]) == head_row
            if on_one_line and not _looks_like_body(body[0], is_else=is_else):
                self.write(" ")
                self.expression(body[0])
                page.end_line()
                return
            if not is_else:
                self._shield_union(body[0])
        if after_copy and page.next_comment:
            self.write(" { ")
        else:
            self.write(" {")
            page.end_line()
        with page.indented():
            self.body(body)
            self.reach(self.closing_row(whole, "{}", after))
        page.indent()
        self.write("}")

    def _shield_union(self, first: nodes.Expr) -> None:
        """After `if`, `{ a | b == c }` would be read as a comprehension."""
        if type(first.form) is nodes.Call and mark_of(first.form) == "|" and not first.negated:
            self.shielded.add(first.form)
        else:
            self.shielded.update(term for term in leading_terms(first) if mark_of(term) == "|")


def _is_constant(rule: nodes.Rule, branch: nodes.Branch) -> bool:
    return branch is rule.branches[-1] and is_unconditional(branch.body)


def _is_true(term: nodes.Term) -> bool:
    return type(term) is nodes.Constant and term.value is True


def _looks_like_body(expr: nodes.Expr, *, is_else: bool) -> bool:
    if is_else:
        return starts_with_brace(expr)
    form = expanded(expr.form) if isinstance(expr.form, nodes.Constant) else expr.form
    return isinstance(form, nodes.SetTerm)
