"""Spells a predicate as SQL text.

Where the type of a column is not known, the database must be kept from converting between text and
numbers, since Rego never does. SQLite converts nothing for `+column`, PostgreSQL raises an error
for a string that is marked as text, and MySQL converts least when every value is a string.
"""

import re
from collections.abc import Sequence
from typing import Protocol

from regate.filters.column_types import TEXT, UNTYPED
from regate.filters.dialects import MYSQL, POSTGRESQL, SQLITE, Bind, Dialect
from regate.filters.predicates import (
    TRUE,
    All,
    AnyOf,
    Column,
    Comparison,
    Exists,
    InList,
    IsNull,
    Like,
    Predicate,
)

_SYMBOLS = {"eq": "=", "ne": "<>", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
# At least all the text that SQLite or PostgreSQL would read as a number or a boolean.
_CONVERTIBLE = re.compile(
    r"\s*(?:[-+]?(?:[\d._]+(?:e[-+]?\d+)?|0[xob][\w.+-]+|inf|infinity|nan)"
    r"|t|tr|tru|true|y|ye|yes|on|f|fa|fal|fals|false|n|no|of|off)\s*",
    re.IGNORECASE,
)
_PART_OF_A_NUMBER = re.compile(r"[\d.e+\-Inf]*")


class Subquery(Protocol):
    """The row of an `Exists`."""

    source: str  # the table and its alias
    link: str  # the condition that ties it to its parent


def write_sql(predicate: Predicate, dialect: Dialect, bind: Bind) -> str:
    """The source of each column is its name in SQL. Values are bound in the order of the text."""
    return _Writer(dialect, bind).text(predicate)


class _Writer:
    def __init__(self, dialect: Dialect, bind: Bind) -> None:
        self._dialect, self._bind = dialect, bind

    def text(self, predicate: Predicate) -> str:
        match predicate:
            case All(parts):
                return f"({' AND '.join(map(self.text, parts))})" if parts else "1 = 1"
            case AnyOf(parts):
                return f"({' OR '.join(map(self.text, parts))})" if parts else "1 = 0"
            case IsNull(column):
                return f"{column.source} IS {'NOT ' * predicate.negated}NULL"
            case Comparison():
                text = self._comparison(predicate)
            case InList():
                text = self._in_list(predicate)
            case Like():
                text = self._like(predicate)
            case Exists(body=body):
                row: Subquery = predicate.row
                rest = "" if body is TRUE else f" AND {self.text(body)}"
                text = f"EXISTS (SELECT 1 FROM {row.source} WHERE {row.link}{rest})"
        return f"NOT {text}" if predicate.negated else text

    def _comparison(self, test: Comparison) -> str:
        column, operand, symbol = test.column, test.operand, _SYMBOLS[test.operator]
        if isinstance(operand, Column):
            plain = f"{column.source} {symbol} {operand.source}"
            if self._dialect is SQLITE and UNTYPED in (column.type, operand.type):
                strict = f"+{column.source} {symbol} +{operand.source}"
                return f"({plain} AND {strict})" if test.operator == "eq" else strict
            return plain + self._collation(test, column.type is TEXT)

        def compared(name: str) -> str:
            is_text = isinstance(operand, str) and column.type.rego_type in (None, "string")
            return f"{name} {symbol} {self._value(column, operand)}{self._collation(test, is_text)}"

        if not self._would_convert(column, (operand,)):
            return compared(column.source)
        if test.operator != "eq" or test.negated:
            return compared(f"+{column.source}")
        return f"({compared(column.source)} AND {compared(f'+{column.source}')})"

    def _in_list(self, test: InList) -> str:
        def listed(name: str) -> str:
            return f"{name} IN ({', '.join(self._value(column, each) for each in test.values)})"

        column = test.column
        if not self._would_convert(column, test.values):
            return listed(column.source)
        return f"({listed(column.source)} AND {listed(f'+{column.source}')})"

    def _like(self, test: Like) -> str:
        name = test.column.source
        text = self._dialect.substring(name, test.position, test.text, self._bind)
        is_untyped = self._dialect is SQLITE and test.column.type is UNTYPED
        if is_untyped and _PART_OF_A_NUMBER.fullmatch(test.text):
            return f"({text} AND +{name} >= '')"  # every number sorts before every string
        return text

    def _would_convert(self, column: Column, values: Sequence[object]) -> bool:
        """In SQLite. An equality is then written both ways, as only a bare column has an index."""
        if self._dialect is not SQLITE or column.type is not UNTYPED:
            return False
        return any(
            _CONVERTIBLE.fullmatch(value) if isinstance(value, str) else type(value) is not bool
            for value in values
        )

    def _value(self, column: Column, value: object) -> str:
        if column.type is UNTYPED:
            if self._dialect is MYSQL and not isinstance(value, str):
                return self._bind(repr(int(value) if isinstance(value, bool) else value))
            is_doubtful = isinstance(value, str) and _CONVERTIBLE.fullmatch(value)
            if self._dialect is POSTGRESQL and is_doubtful:
                return f"CAST({self._bind(value)} AS text)"
        return self._bind(value)

    def _collation(self, test: Comparison, is_text: bool) -> str:
        """Rego orders strings by their code points."""
        return ' COLLATE "C"' * (is_text and test.is_ordering and self._dialect is POSTGRESQL)
