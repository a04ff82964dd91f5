"""Writes terms: scalars, collections, comprehensions, refs, calls and operators."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import TypeVar

from regate.rego.location import Location
from regate.rego.syntax import nodes
from regate.rego.syntax.cursor import KEYWORDS
from regate.rego.syntax.printer.layout import NO_ROW, Layout, SourceLayout
from regate.rego.syntax.printer.operators import binds_looser, mark_of
from regate.rego.syntax.printer.page import Page
from regate.rego.syntax.printer.shapes import distinct, expanded, fixed_text, term_shape
from regate.rego.syntax.printer.style import Style
from regate.rego.syntax.terms import MEMBER_WITH_KEY
from regate.rego.values import quote, rego_text

Item = TypeVar("Item")

_GO_ESCAPE = re.compile(r"\\(?:([av]|x..|U.{8})|.)")


class _NoPlaceForCommentError(Exception):
    """The term that is being written has to be copied from the source instead."""


class TermPrinter(ABC):
    def __init__(self, page: Page, layout: Layout, style: Style) -> None:
        self.page = page
        self.layout = layout
        self.style = style
        self.write = page.write
        self.shielded: set[nodes.Term] = set()  # would be misread without parentheses
        self.before_body = False
        self._may_copy = False  # whether a term around the current one can be copied
        self._operators = True

    @abstractmethod
    def expression(self, expr: nodes.Expr) -> None: ...

    @abstractmethod
    def inner_body(self, body: nodes.Body, row: int, whole: Location, brackets: str) -> None:
        """A body inside an expression, after an opening on that row."""

    @contextmanager
    def laid_out(self, layout: Layout, *, operators: bool = True) -> Iterator[None]:
        outer = self.layout, self._operators
        self.layout, self._operators = layout, operators and self._operators
        try:
            yield
        finally:
            self.layout, self._operators = outer

    @contextmanager
    def copying(self, *, outside: bool) -> Iterator[None]:
        """Says whether a comment with no place is left to a term outside this block."""
        outer, self._may_copy = self._may_copy, outside
        try:
            yield
        finally:
            self._may_copy = outer

    def reach(self, row: int) -> None:
        if not self.page.reach(row) and self._may_copy:
            raise _NoPlaceForCommentError

    def term(self, term: nodes.Term, *, parens: bool = False, row: int | None = None) -> bool:
        """Returns whether it was copied as it stood, because its comments had no place."""
        page, copied = self.page, False
        if page.next_comment:
            self.reach(row or self.layout.row(term))
        page.ensure_line()
        if parens := parens or term in self.shielded:
            self.write("(")
        if self._may_copy or not page.next_comment:
            self._bare(term, row)
        else:
            checkpoint = page.checkpoint()
            try:
                with self.copying(outside=True):
                    self._bare(term, row)
            except _NoPlaceForCommentError:
                page.copy(term.location, checkpoint, ends_line=not self.before_body)
                copied = True
        if parens:
            self.write(")")
        page.ensure_line()
        return copied

    def _bare(self, term: nodes.Term, row: int | None) -> None:
        match term := expanded(term):
            case nodes.Var():
                self.write(term.name)
            case nodes.Constant():
                self.write(self.scalar(term))
            case nodes.Ref():
                self._ref(term)
            case nodes.Call():
                self._call(term)
            case nodes.ArrayTerm():
                self._collection(term, "[]", term.items)
            case nodes.SetTerm(items=()):
                self.write("set()")
                self.reach(self.layout.closing_row(term.location, "()"))
            case nodes.SetTerm():
                self._collection(term, "{}", self._ordered(distinct(term.items), lambda x: x))
            case nodes.ObjectTerm():
                self._object(term)
            case nodes.Comprehension():
                self._comprehension(term, row or self.layout.row(term))
            case nodes.TemplateString():
                self._template(term)

    def scalar(self, scalar: nodes.Constant) -> str:
        spelling = self.layout.spelling(scalar.location)
        if type(scalar.value) is str:
            # In `p.q`, the source of the string "q" has no quotes.
            is_literal = spelling is not None and spelling[0] in '"`'
            if spelling and is_literal and not self.layout.starts_with_parenthesis(scalar):
                return spelling
            return string_literal(scalar.value)
        if spelling and spelling.lstrip("-.")[:1].isdigit():
            return spelling
        return rego_text(scalar.value)

    def _ref(self, ref: nodes.Ref) -> None:
        self.term(ref.head, parens=mark_of(ref.head) is not None)
        self.steps(ref.path)

    def steps(self, path: Sequence[nodes.Term]) -> None:
        for step in path:
            if type(step) is nodes.Constant and type(step.value) is str:
                self.write(self.key(step.value, step.location))
            elif type(step) is nodes.Var and step.name not in nodes.ROOTS:
                self.write(f"[{step.name}]")
            else:
                self.write("[")
                with self.copying(outside=False):
                    if self.term(step):
                        self.page.end_line()
                        self.page.in_line = True
                self.write("]")

    def key(self, key: str, location: Location) -> str:
        if key.isascii() and key.isidentifier():
            is_keyword = key in (self.style.keywords if self._operators else KEYWORDS)
            may_stay = self.style.keywords_in_refs
            if not is_keyword or (may_stay and not self.layout.quotes_keyword(location, key)):
                return f".{key}"
        return f"[{string_literal(key)}]"

    def path(self, names: Sequence[str], location: Location) -> str:
        return names[0] + "".join(self.key(name, location) for name in names[1:])

    def _call(self, call: nodes.Call) -> None:
        if not (self._operators and mark_of(call)):
            self.named_call(call)
        elif call.name == MEMBER_WITH_KEY:
            self.write("(")
            self.operation(call.args, "in")
            self.write(")")
        else:
            self.operation(call.args, mark_of(call) or "")

    def operation(self, operands: Sequence[nodes.Term], mark: str, *, top: bool = False) -> None:
        """An operator in an operand gets parentheses, but not at the `top` of an expression."""
        separators = ["", ", ", " in "] if len(operands) == 3 else ["", f" {mark} "]
        for separator, operand in zip(separators, operands, strict=True):
            self.write(separator)
            inner = mark_of(operand)
            needed = binds_looser(operand, mark, on_right=bool(separator) or len(operands) == 3)
            usual = inner not in (None, "in") and not top
            self.term(operand, parens=(needed or usual) and not encloses_itself(operand))

    def named_call(self, call: nodes.Call) -> None:
        self.write(self.path(call.name, call.location) + "(")
        self.arguments(call.args, self.layout.row_at(call.location), NO_ROW)
        self.write(")")

    def arguments(self, args: Sequence[nodes.Term], row: int, closing_row: int) -> None:
        def write(arg: nodes.Term) -> None:
            self.term(arg, parens=self._is_enclosed_union(arg))

        self._lines(self._listed(args), write, row, closing_row)

    def _is_enclosed_union(self, term: nodes.Term) -> bool:
        return mark_of(term) == "|" and self.layout.starts_with_parenthesis(term)

    def _item(self, term: nodes.Term, *, could_be_head: bool) -> None:
        """With a union first, `[a | b]` would be read as a comprehension."""
        needed = could_be_head and self._operators and mark_of(term) == "|"
        self.term(term, parens=needed or self._is_enclosed_union(term))

    def _collection(self, whole: nodes.Term, brackets: str, items: Sequence[nodes.Term]) -> None:
        lines = self._listed(items)

        def write(item: nodes.Term) -> None:
            alone = len(lines) == 1 and (len(items) == 1 or mark_of(items[1]) == "in")
            self._item(item, could_be_head=item is items[0] and alone)

        self._enclosed(whole, brackets, lines, write)

    def _object(self, whole: nodes.ObjectTerm) -> None:
        entries = self._ordered(whole.entries, lambda entry: entry[0])

        def write(entry: tuple[nodes.Term, nodes.Term]) -> None:
            self._item(entry[0], could_be_head=entry is entries[0])
            self.write(": ")
            self._item(entry[1], could_be_head=len(entries) == 1)

        self._enclosed(whole, "{}", self._by_row(entries, lambda entry: entry[0]), write)

    def _enclosed(
        self,
        whole: nodes.Term,
        brackets: str,
        lines: list[list[Item]],
        write: Callable[[Item], None],
    ) -> None:
        self.write(brackets[0])
        closing_row = self.closing_row(whole.location, brackets)
        self._lines(lines, write, self.layout.row(whole), closing_row)
        self.write(brackets[1])

    def closing_row(self, location: Location, brackets: str, after: str = "") -> int:
        """It matters only to comments, and takes a search."""
        if self.page.has_comment_above(self.layout.last_row_at(location) + 1):
            return self.layout.closing_row(location, brackets, after)
        return NO_ROW

    def _ordered(self, items: Sequence[Item], key: Callable[[Item], nodes.Term]) -> Sequence[Item]:
        if isinstance(self.layout, SourceLayout):
            return items
        return sorted(items, key=lambda item: term_shape(key(item)))

    def _by_row(self, items: Sequence[Item], key: Callable[[Item], nodes.Term]) -> list[list[Item]]:
        return [list(run) for _, run in groupby(items, lambda x: self.layout.row(key(x)))] or [[]]

    def _listed(self, terms: Sequence[nodes.Term]) -> list[list[nodes.Term]]:
        if self.layout.is_generated(terms):
            return [list(terms)]
        return self._by_row(terms, lambda term: term)

    def _lines(
        self, lines: list[list[Item]], write: Callable[[Item], None], row: int, closing_row: int
    ) -> None:
        """Items that shared a line stay together. If all did, they join their brackets."""
        page = self.page
        if len(lines) == 1:
            if self._may_copy and page.has_comment_between(row, closing_row):
                raise _NoPlaceForCommentError
            self.joined(lines[0], ", ", write)
            return
        page.end_line(keep_trailing=True)
        with page.indented():
            for line in lines:
                page.indent()
                self.joined(line, ", ", write)
                self.write(",")
                page.end_line()
            self.reach(closing_row)
        page.indent()

    def joined(self, items: Sequence[Item], separator: str, write: Callable[[Item], None]) -> None:
        for index, item in enumerate(items):
            if index:
                self.write(separator)
            write(item)

    def _comprehension(self, whole: nodes.Comprehension, opening_row: int) -> None:
        brackets = "[]" if whole.kind == "array" else "{}"
        row = self.layout.row(whole.key or whole.value)
        self.write(brackets[0])
        if whole.key:
            if row > opening_row + 1:
                self.page.next_line()
            self.term(whole.key, parens=mark_of(whole.key) == "|")
            self.write(": ")
        if row > opening_row:
            self.page.next_line()
        parens = mark_of(whole.value) is not None and not encloses_itself(whole.value)
        self.term(whole.value, parens=parens, row=row)
        self.write(" |")
        self.inner_body(whole.body, row, whole.location, brackets)
        self.write(brackets[1])

    def _template(self, template: nodes.TemplateString) -> None:
        raw = template.location.text.startswith("$`") and not any(
            "`" in part for part in template.parts if isinstance(part, str)
        )
        self.write("$`" if raw else '$"')
        for index, part in enumerate(template.parts):
            if isinstance(part, str) or self._is_plain_text(part, raw=raw):
                text = fixed_text(part) or ""
                self.write((text if raw else string_literal(text)[1:-1]).replace("{", "\\{"))
            else:
                self._interpolation(part, is_last=index == len(template.parts) - 1)
        self.write("`" if raw else '"')

    def _is_plain_text(self, part: nodes.Expr, *, raw: bool) -> bool:
        """OPA drops the braces around a scalar."""
        if (text := fixed_text(part)) is None or self.page.has_comment_above(self.layout.row(part)):
            return False
        spelling = self.layout.spelling(part.location) or text
        if spelling[:1] not in '"`':
            return spelling == text
        return not (raw and ("`" in text or "\\" in text))

    def _interpolation(self, expr: nodes.Expr, *, is_last: bool) -> None:
        page, row = self.page, self.layout.row(expr)
        self.write("{")
        with page.indented():
            if page.trailing:
                page.next_line()
            elif page.has_comment_above(row):
                self.write(" ")
                page.comments_above(row)
            self.expression(expr)
            closing_row = self.layout.next_token_row(expr.location)
            if not is_last and page.has_comment_above(closing_row):
                page.end_line()
                page.comments_above(closing_row)
                page.indent()
        self.write("}")


def encloses_itself(term: nodes.Term) -> bool:
    return type(term) is nodes.Call and term.name == MEMBER_WITH_KEY


def string_literal(text: str) -> str:
    """As Go quotes it, but for the escapes that Rego cannot read."""

    def respell(escape: re.Match[str]) -> str:
        if not escape[1]:
            return escape[0]
        return json.dumps(escape[0].encode().decode("unicode_escape"))[1:-1].replace(
            "\x7f", "\\u007f"
        )

    return _GO_ESCAPE.sub(respell, quote(text))
