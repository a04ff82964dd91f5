"""Spells a predicate as SQL text.

Where the type of a column is not known, the database must be kept from converting between text and
numbers, since Rego never does. SQLite converts nothing for `+column`, PostgreSQL raises an error
for a string that is marked as text, and MySQL converts least when every value is a string.
"""

import re
from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from regate.filters.column_types import TEXT, UNTYPED
from regate.filters.dialects import MYSQL, POSTGRESQL, SQLITE, Bind, Dialect
from regate.filters.errors import untranslatable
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
    is_equality,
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


def write_sql(predicate: Predicate, dialect: Dialect, bind: Bind, *, like_opa: bool = False) -> str:
    """The source of each column is its name in SQL. Values are bound in the order of the text.

    With `like_opa`, a collation that ignores case is left to do so.
    """
    writer = _CaseWriter if dialect.ignores_case and not like_opa else _Writer
    return writer(dialect, bind).text(predicate)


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
            case Comparison() | InList() | Like():
                text = self._test(predicate)
            case Exists(body=body):
                row: Subquery = predicate.row
                rest = "" if body is TRUE else f" AND {self.text(body)}"
                text = f"EXISTS (SELECT 1 FROM {row.source} WHERE {row.link}{rest})"
        return f"NOT {text}" if predicate.negated else text

    def _test(self, test: Comparison | InList | Like) -> str:
        if isinstance(test, Comparison):
            return self._comparison(test)
        return self._in_list(test) if isinstance(test, InList) else self._like(test)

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


class _CaseWriter(_Writer):
    """For a database whose default collation takes `Ada` for `ada`.

    It is the value that is marked as exact, since a column of unknown type may be a time.
    """

    def _test(self, test: Comparison | InList | Like) -> str:
        operands = (test.column, *_operands(test))
        if all(isinstance(each, Column) and each.type is UNTYPED for each in operands):
            exact = self._exact_if_text
        elif any(map(_is_text, operands)):
            exact = self._exact
        else:
            return super()._test(test)
        return f"({super()._test(test)} AND {exact(test)})" if is_equality(test) else exact(test)

    def _exact(self, test: Comparison | InList | Like) -> str:
        # The bytes of ASCII are the same whatever the column's character set.
        is_ascii = all(isinstance(each, str) and each.isascii() for each in _operands(test))
        if self._dialect is MYSQL and not is_ascii:
            test = replace(test, column=self._exact_column(test.column))
        if isinstance(test, Comparison) and isinstance(test.operand, Column):
            test = replace(test, operand=self._exact_column(test.operand))
        return _Writer(self._dialect, self._bind_exactly).text(replace(test, negated=False))

    def _exact_if_text(self, test: Comparison | InList | Like) -> str:
        if self._dialect is not MYSQL:
            message = "two columns of unknown type could be text, whose case would be ignored"
            raise untranslatable(message, test.location, "give the type of either in its `Table`")
        is_no_text = f"CHARSET({test.column.source}) = 'binary'"
        return f"IF({is_no_text}, {super()._test(test)}, {self._exact(test)})"

    def _exact_column(self, column: Column) -> Column:
        return replace(column, source=self._dialect.exact(column.source))

    def _bind_exactly(self, value: object) -> str:
        text = self._bind(value)
        return self._dialect.exact(text) if isinstance(value, str) else text


def _operands(test: Comparison | InList | Like) -> Sequence[object]:
    if isinstance(test, InList):
        return test.values
    return (test.operand if isinstance(test, Comparison) else test.text,)


def _is_text(operand: object) -> bool:
    return operand.type is TEXT if isinstance(operand, Column) else isinstance(operand, str)
