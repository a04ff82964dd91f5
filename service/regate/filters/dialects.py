"""How each database spells names, strings and tests of text. All escaping is here."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from regate.filters.conditions import Position

# Adds a value to the statement, as a parameter or a literal, and gives the text that stands for it.
Bind: TypeAlias = Callable[[object], str]
Placeholder: TypeAlias = Literal["?", "%s", "$n"]

_BACKSLASH = "\\"
_PATTERNS = {"startswith": "{}%", "endswith": "%{}", "contains": "%{}%"}
_LINE_CONTINUATION = re.compile(r"(?<=\\)(?=[\r\n])")


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    quotes: tuple[str, str]  # around a name
    placeholder: Placeholder  # of its usual driver
    string: Callable[[str], str]
    by_code_point: str  # wraps a string, so that no collation counts when it is compared
    ignores_case: bool = False  # as its default collation does

    def quoted(self, name: str) -> str:
        opening, closing = self.quotes
        return opening + name.replace(closing, closing * 2) + closing

    def literal(self, value: object) -> str:
        if isinstance(value, str):
            return self.string(value)
        if isinstance(value, bool):
            return str(int(value)) if self is SQLSERVER else str(value).upper()
        assert type(value) in (int, float)
        return repr(value)

    def exact(self, operand: str) -> str:
        return self.by_code_point.format(operand)

    def substring(self, column: str, position: Position, text: str, bind: Bind) -> str:
        if self is SQLITE:  # whose LIKE ignores case
            if position == "endswith" and text:
                return f"substr({column}, {-len(text)}) = {bind(text)}"
            return f"instr({column}, {bind(text)}) {'> 0' if position == 'contains' else '= 1'}"
        if self is POSTGRESQL:
            return f"{column} LIKE {bind(like_pattern(position, text, _BACKSLASH))}"
        pattern = like_pattern(position, text, "!", brackets=self is SQLSERVER)
        is_plain = "!" not in pattern and _BACKSLASH not in pattern
        return f"{column} LIKE {bind(pattern)}" + ("" if is_plain else " ESCAPE '!'")


def like_pattern(position: Position, text: str, escape: str, *, brackets: bool = False) -> str:
    for special in (escape, "%", "_", *("[" if brackets else "")):
        text = text.replace(special, escape + special)
    return _PATTERNS[position].format(text)


def _standard(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _with_backslashes(text: str) -> str:
    """A doubled quote ends no string, whether or not the server reads backslashes as escapes."""
    return _standard(text.replace(_BACKSLASH, _BACKSLASH * 2))


def _transact_sql(text: str) -> str:
    """SQL Server drops a backslash together with a line break that follows it."""
    return " + ".join(f"N{_standard(piece)}" for piece in _LINE_CONTINUATION.split(text))


def _extended(text: str) -> str:
    return f"E{_with_backslashes(text)}"


_UTF8_BYTES = "CAST(CONVERT({} USING utf8mb4) AS BINARY)"
_BIN2 = "{} COLLATE Latin1_General_100_BIN2"

POSTGRESQL = Dialect("postgresql", ('"', '"'), "%s", _extended, 'CAST({} AS text) COLLATE "C"')
MYSQL = Dialect("mysql", ("`", "`"), "%s", _with_backslashes, _UTF8_BYTES, ignores_case=True)
SQLSERVER = Dialect("sqlserver", ("[", "]"), "?", _transact_sql, _BIN2, ignores_case=True)
SQLITE = Dialect("sqlite", ('"', '"'), "?", _standard, "{} COLLATE BINARY")
DIALECTS = {each.name: each for each in (POSTGRESQL, MYSQL, SQLSERVER, SQLITE)}
