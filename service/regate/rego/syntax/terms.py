"""Parses terms: scalars, collections, comprehensions, refs, calls and operators.

Rego needs backtracking: `[a | b]` is a comprehension, and `[a | b, c]` an array that holds a
union. The outcome of each compound term is remembered, which keeps the time linear.
"""

from abc import ABC, abstractmethod
from typing import Any, Literal

from regate.rego.location import Location
from regate.rego.syntax import literals, nodes
from regate.rego.syntax.cursor import KEYWORDS, OPERATOR_NAMES, Cursor, MismatchError
from regate.rego.syntax.lexer import (
    NAME,
    NUMBER,
    STRING,
    TEMPLATE_END,
    TEMPLATE_START,
    TEMPLATE_TEXT,
    Tokens,
)
from regate.rego.syntax.tree import describe, static_path
from regate.rego.values import to_key

MEMBER: tuple[str, ...] = ("internal", "member_2")
MEMBER_WITH_KEY: tuple[str, ...] = ("internal", "member_3")

_LEVELS = [("==", "!=", "<", "<=", ">", ">="), ("|",), ("&",), ("+", "-"), ("*", "/", "%")]
PRECEDENCE = {mark: level for level, marks in enumerate(_LEVELS, start=1) for mark in marks}
_WORD_VALUES = {"null": None, "true": True, "false": False}
_NAMES = (NAME, "contains")  # outside a rule's head, `contains` is the built-in
_SINGLE = frozenset({NAME, STRING, NUMBER})
_SUFFIXES = frozenset(".[(")
_AFTER_CALL = frozenset(".[")
_AFTER_ITEM = frozenset(",:]}")
_NO_HEADS = frozenset({nodes.Constant, nodes.Ref, nodes.TemplateString})
_LONGEST_COMPUTED_NAME = 200
_ESCAPE_HINT = "double the backslash, or write the string in `backticks`"


class TermParser(Cursor, ABC):
    def __init__(self, tokens: Tokens) -> None:
        super().__init__(tokens)
        # By position and kind, because a keyword may be read again as a name.
        self._outcomes: dict[tuple[int, str], tuple[nodes.Term, int] | MismatchError] = {}

    @abstractmethod
    def body(self, closer: str) -> nodes.Body:
        """The expressions up to `closer`, which is read too."""

    @abstractmethod
    def interpolation(self) -> nodes.Expr:
        """The expression between the braces of a template string."""

    def value(self, *, in_list: bool = False) -> nodes.Term:
        """A term with its operators. In a list, a comma never starts `key, value in xs`."""
        first = self.position
        left = self.term()
        if (kind := self.kinds[self.position]) in PRECEDENCE:
            left = self._operation(left, first, 1)
        elif kind not in KEYWORDS and (in_list or kind != ","):
            return left
        if not in_list and self.kinds[self.position] == ",":
            left = self._keyed_membership(left, first)
        while self.kinds[self.position] in KEYWORDS and self.kind_allowing_ref() == "in":
            self.position += 1
            left = nodes.Call(MEMBER, (left, self._relation()), self.since(first), infix=True)
        return left

    def _keyed_membership(self, key: nodes.Term, first: int) -> nodes.Term:
        comma = self.position
        self.position += 1
        try:
            member = self._relation()
        except MismatchError:
            pass
        else:
            if self.accept("in"):
                operands = (key, member, self._relation())
                return nodes.Call(MEMBER_WITH_KEY, operands, self.since(first), infix=True)
        self.position = comma
        return key

    def _relation(self) -> nodes.Term:
        first = self.position
        return self._operation(self.term(), first, 1)

    def _operation(self, left: nodes.Term, first: int, lowest: int) -> nodes.Term:
        """Extend `left`, which starts at token `first`, with operators of at least that level."""
        while (level := PRECEDENCE.get(self.kinds[self.position], 0)) >= lowest:
            name = OPERATOR_NAMES[self.kinds[self.position]]
            self.position = second = self.position + 1
            right = self._operation(self.term(), second, level + 1)
            left = nodes.Call((name,), (left, right), self.since(first), infix=True)
        return left

    def term(self) -> nodes.Term:
        """A term without operators."""
        first, kinds = self.position, self.kinds
        kind = kinds[first]
        if kind in _SINGLE and kinds[first + 1] not in _SUFFIXES:
            text, place = (
                self.texts[first],
                Location(self.source, self.starts[first], self.ends[first]),
            )
            if kind == NAME:
                self.position = first + 1
                return nodes.Var(text, place)
            if kind == STRING and "\\" not in text:
                self.position = first + 1
                return nodes.Constant(text[1:-1], place)
            return self._operand(kind)
        outcome = self._outcomes.get((first, kind))
        if outcome is None:
            self.descend()
            try:
                term = self.var() if kind == NAME else self._operand(kind)
                if kinds[self.position] in _SUFFIXES and self.touches_previous():
                    term = self.suffixes(term, first)
                outcome = term, self.position
            except MismatchError as mismatch:
                outcome = mismatch.with_traceback(None)
            self.depth -= 1
            self._outcomes[first, kind] = outcome
        if not isinstance(outcome, tuple):
            raise outcome.with_traceback(None)
        term, self.position = outcome
        return term

    def var(self) -> nodes.Var:
        self.position = (at := self.position) + 1
        return nodes.Var(self.texts[at], Location(self.source, self.starts[at], self.ends[at]))

    def _operand(self, kind: str) -> nodes.Term:
        first = self.position
        if kind == "{":
            self.position += 1
            return self._braces(first)
        if kind == "[":
            self.position += 1
            return self._sequence("array", first)
        if kind in _NAMES:
            return self.var()
        if kind == STRING:
            self.position += 1
            try:
                return nodes.Constant(literals.string_value(self.texts[first]), self.place(first))
            except ValueError as error:
                raise MismatchError(first, str(error), _ESCAPE_HINT) from None
        if kind == "-" and self.kinds[first + 1] in _NAMES:
            self.position += 1
            operands = (nodes.Constant(0, self.place(first)), self.term())
            return nodes.Call(("minus",), operands, self.since(first), infix=True)
        if kind in (NUMBER, "-", "."):
            return self._number()
        if kind in _WORD_VALUES:
            self.position += 1
            return nodes.Constant(_WORD_VALUES[kind], self.place(first))
        if self.accept("("):
            inner = self.value()
            if not self.accept(")"):
                raise MismatchError(self.position, "non-terminated expression")
            return inner
        if kind == TEMPLATE_START:
            return self._template()
        raise self.unexpected()

    def _number(self) -> nodes.Constant:
        first = self.position
        prefix = (
            "" if self.kinds[first] == NUMBER else "-" * self.accept("-") + "." * self.accept(".")
        )
        self.expect(NUMBER, "expected number")
        try:
            number = literals.number_value(prefix + self.texts[self.position - 1])
        except ValueError as error:
            raise MismatchError(self.position - 1, str(error)) from None
        return nodes.Constant(number, self.since(first))

    def suffixes(self, head: nodes.Term, first: int) -> nodes.Term:
        """Read `.name`, `[key]` and `(arguments)`: the next one, and all that touch it."""
        if type(head) in _NO_HEADS:
            raise MismatchError(self.position, f"illegal ref (head cannot be {describe(head)})")
        source, kinds, starts, ends = self.source, self.kinds, self.starts, self.ends
        path: list[nodes.Term] = []
        while True:
            mark, marks = kinds[self.position], _SUFFIXES
            self.position = at = self.position + 1
            if mark == ".":
                if (kinds[at] != NAME and kinds[at] not in KEYWORDS) or starts[at] != ends[at - 1]:
                    raise self.unexpected("expected identifier", 'other keys are written `["key"]`')
                path.append(nodes.Constant(self.texts[at], Location(source, starts[at], ends[at])))
                self.position += 1
            elif mark == "[":
                path.append(self.value())
                self.expect("]", "expected ]")
            else:
                head, path, marks = self._call(head, path, first), [], _AFTER_CALL
            end = ends[self.position - 1]
            if kinds[self.position] not in marks or starts[self.position] != end:
                if not path:
                    return head
                return nodes.Ref(head, tuple(path), Location(source, starts[first], end))

    def _call(self, head: nodes.Term, path: list[nodes.Term], first: int) -> nodes.Term:
        if (name := static_path(head, path)) is None:
            # A computed name such as `fs[i](x)` parses, and then names no function.
            callee = Location(self.source, self.starts[first], self.ends[self.position - 2])
            name = (callee.text[:_LONGEST_COMPUTED_NAME],)
        arguments = self._items(")")
        if not arguments and name == ("set",):
            return nodes.SetTerm((), self.since(first))
        return nodes.Call(name, arguments, self.since(first))

    def _items(self, closer: str) -> tuple[nodes.Term, ...]:
        items, kinds = [], self.kinds
        while kinds[self.position] != closer:
            items.append(self.value(in_list=True))
            if kinds[self.position] == ",":
                self.position += 1
            elif kinds[self.position] != closer:
                raise self.unexpected(f'expected "," or "{closer}"')
        self.position += 1
        return tuple(items)

    def _skip_leading_comma(self, closer: str) -> bool:
        skipped = self.accept(",")
        if skipped and self.kinds[self.position] == closer:
            raise self.unexpected()
        return skipped

    def _may_be_head(self) -> bool:
        """False where the next term plainly heads no comprehension, and need not be read ahead."""
        kinds, at = self.kinds, self.position
        return kinds[at] not in _SINGLE or kinds[at + 1] not in _AFTER_ITEM

    def _sequence(self, kind: Literal["array", "set"], first: int) -> nodes.Term:
        """An array, a set or a comprehension of either, after its opening bracket."""
        closer = "]" if kind == "array" else "}"
        failure = None
        if (
            not self._skip_leading_comma(closer)
            and self.kinds[self.position] != closer
            and self._may_be_head()
        ):
            head = self.term()
            if self.accept("|"):
                try:
                    return nodes.Comprehension(
                        kind, None, head, self.body(closer), self.since(first)
                    )
                except MismatchError as mismatch:
                    failure = mismatch.with_traceback(None)
            self.position = first + 1
        try:
            items = self._items(closer)
        except MismatchError as mismatch:
            raise (failure.or_further(mismatch) if failure else mismatch) from None
        return (nodes.ArrayTerm if kind == "array" else nodes.SetTerm)(items, self.since(first))

    def _braces(self, first: int) -> nodes.Term:
        if self.accept("}"):
            return nodes.ObjectTerm((), self.since(first))
        listed = self._skip_leading_comma("}")
        start = self.position
        if self._may_be_head():
            self.term()
        if listed or self.kinds[self.position] != "|":
            self.position = start
            key = self.value(in_list=True)
            if self.accept(":"):
                return self._object(key, first, listed=listed)
        self.position = first + 1
        return self._sequence("set", first)

    def _object(self, key: nodes.Term, first: int, *, listed: bool) -> nodes.Term:
        """An object or its comprehension, after the first colon."""
        failure = None
        start = self.position
        if self._may_be_head() and (head := self.term()) and not listed and self.accept("|"):
            try:
                return nodes.Comprehension("object", key, head, self.body("}"), self.since(first))
            except MismatchError as mismatch:
                failure = mismatch.with_traceback(None)
        self.position = start
        try:
            return nodes.ObjectTerm(self._entries(key), self.since(first))
        except MismatchError as mismatch:
            raise (failure.or_further(mismatch) if failure else mismatch) from None

    def _entries(self, key: nodes.Term) -> tuple[tuple[nodes.Term, nodes.Term], ...]:
        entries: dict[Any, tuple[nodes.Term, nodes.Term]] = {}
        kinds = self.kinds
        while True:
            # As in OPA, a key that is written twice keeps its first place and its last value.
            if (identity := _key_identity(key)) in entries:
                key = entries[identity][0]
            entries[identity] = (key, self.value(in_list=True))
            if kinds[self.position] == ",":
                self.position += 1
            elif kinds[self.position] != "}":
                raise self.unexpected('expected "," or "}"')
            if kinds[self.position] == "}":
                self.position += 1
                return tuple(entries.values())
            key = self.value(in_list=True)
            self.expect(":", 'expected ":"')

    def _template(self) -> nodes.TemplateString:
        first = self.position
        raw = self.texts[first] == "$`"
        self.position += 1
        parts: list[str | nodes.Expr] = []
        while True:
            self.expect(TEMPLATE_TEXT, "")
            try:
                if text := literals.template_text(self.texts[self.position - 1], raw=raw):
                    parts.append(text)
            except ValueError as error:
                raise MismatchError(self.position - 1, str(error), _ESCAPE_HINT) from None
            if self.accept(TEMPLATE_END):
                return nodes.TemplateString(tuple(parts), self.since(first))
            self.expect("{", "")
            parts.append(self.interpolation())
            self.expect("}", "expected } to end template string expression")


def _key_identity(key: nodes.Term) -> Any:
    if type(key) is nodes.Constant:
        return key.value if type(key.value) is str else to_key(key.value)
    spelling = key.location.text
    return key if spelling == "_" or "[_]" in spelling else ("spelled", spelling)
