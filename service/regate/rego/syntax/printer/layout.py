"""What a node's place in the source says about how to write it.

Rows are those that OPA's formatter sees, which are not always where a reader would put them.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property

from regate.rego.location import Location, Source
from regate.rego.syntax import nodes
from regate.rego.syntax.lexer import NAME, tokenize
from regate.rego.syntax.tree import walk

Placed = nodes.Term | nodes.Expr

NO_ROW = 0  # above every comment
_GENERATED = "__local"
_CALLEES = frozenset({NAME, "contains", "]"})
_MARKS = {pair: re.compile(f"[{re.escape(pair)}]") for pair in ("()", "[]", "{}")}


class Layout:
    """Ignores positions: everything is on one row."""

    def __init__(self, row: int = 1, *, quotes_keywords: bool = True) -> None:
        self._row = row
        self._quotes_keywords = quotes_keywords

    def row_at(self, location: Location) -> int:
        return self._row

    def last_row_at(self, location: Location) -> int:
        return self._row

    def row(self, node: Placed) -> int:
        return self._row

    def closing_row(self, location: Location, brackets: str, after: str = "") -> int:
        """The row on which the first of those brackets closes, `after` a pair of another kind."""
        return NO_ROW

    def is_generated(self, parts: Sequence[Placed]) -> bool:
        """OPA does not trust the rows of code that has its compiler's variables in it."""
        return False

    def spelling(self, location: Location) -> str | None:
        return None

    def quotes_keyword(self, location: Location, word: str) -> bool:
        """Whether a path has `["if"]` and not `.if`."""
        return self._quotes_keywords

    def starts_with_parenthesis(self, term: nodes.Term) -> bool:
        return False

    def next_token_row(self, location: Location) -> int:
        return self._row

    def token_before(self, location: Location) -> str:
        return ""

    def token_after(self, location: Location) -> str:
        return ""


class SourceLayout(Layout):
    """The parser keeps no parentheses or keywords, so this reads the tokens once more."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source = source
        self._tokens = tokenize(source)
        self._has_generated = _GENERATED in source.text

    def row_at(self, location: Location) -> int:
        return location.row

    def last_row_at(self, location: Location) -> int:
        return self._source.position(location.end)[0]

    def row(self, node: Placed) -> int:
        while True:  # a parenthesis at the start does not count
            if type(node) is nodes.Ref:
                node = node.head
            elif type(node) is nodes.Call and node.infix:
                node = node.args[0]
            else:
                return node.location.row

    def closing_row(self, location: Location, brackets: str, after: str = "") -> int:
        """As in OPA, brackets in strings and comments count, and lines outside a pair do not."""
        row, start = location.row, location.start
        for pair in filter(None, (after, brackets)):
            opener = self._source.text.find(pair[0], start, location.end)
            if opener < 0 or (start := self._closer(pair, opener, location.end)) < 0:
                return NO_ROW
            row += self._source.text.count("\n", opener, start)
        return row

    def _closer(self, pair: str, opener: int, end: int) -> int:
        depth = 0
        for mark in _MARKS[pair].finditer(self._source.text, opener, end):
            depth += 1 if mark[0] == pair[0] else -1
            if not depth:
                return mark.start()
        return -1

    def is_generated(self, parts: Sequence[Placed]) -> bool:
        return self._has_generated and any(
            type(node) is nodes.Var and node.name.startswith(_GENERATED) for node in walk(parts)
        )

    def spelling(self, location: Location) -> str | None:
        return location.text

    def quotes_keyword(self, location: Location, word: str) -> bool:
        return f'"{word}"' in location.text.partition("(")[0]

    def starts_with_parenthesis(self, term: nodes.Term) -> bool:
        location = term.location
        return self._source.text[location.start] == "(" or (
            self._groups.get(self._index(location.start) - 1) == self._index(location.end)
        )

    def next_token_row(self, location: Location) -> int:
        return self._source.position(self._tokens.starts[self._index(location.end)])[0]

    def token_before(self, location: Location) -> str:
        return self._tokens.texts[self._index(location.start) - 1]

    def token_after(self, location: Location) -> str:
        return self._tokens.texts[self._index(location.end)]

    def _index(self, offset: int) -> int:
        """That of the first token from this offset on."""
        return bisect_left(self._tokens.starts, offset)

    @cached_property
    def _groups(self) -> dict[int, int]:
        """For each `(` that is not a call's, its `)`."""
        tokens, kinds = self._tokens, self._tokens.kinds
        groups, opened = {}, []
        for at, kind in enumerate(kinds):
            if kind == "(":
                opened.append(at)
            elif kind == ")":
                first = opened.pop()
                named = kinds[first - 1] in _CALLEES or kinds[first - 2] == "."
                if not (named and tokens.ends[first - 1] == tokens.starts[first]):
                    groups[first] = at
        return groups
