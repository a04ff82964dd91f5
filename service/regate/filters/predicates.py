"""A filter in SQL's meaning, over the caller's tables.

A comparison with a NULL column selects nothing, negated or not. Wherever a NULL is to be selected,
an `IsNull` says so. Only tests and `Exists` are ever negated.
"""

from collections.abc import Iterable
from typing import Any, Protocol, TypeAlias

from msgspec import Struct

from regate.filters.column_types import ColumnType
from regate.filters.conditions import Operator, Position
from regate.rego.location import Location

OPPOSITE: dict[Operator, Operator] = {
    "eq": "ne",
    "ne": "eq",
    "lt": "gte",
    "gte": "lt",
    "gt": "lte",
    "lte": "gt",
}


class Column(Struct, frozen=True):
    source: Any  # what the back end knows it by
    type: ColumnType
    is_collated: bool = False  # its model gives it a way of its own to compare text


class Row(Protocol):
    """One use of a table in a query, as a back end describes it."""

    def column(self, name: str) -> Column | None: ...

    def relation(self, name: str, *, to_many: bool) -> "Row | None":
        """A new use of the related table, if there is such a relation."""


class IsNull(Struct, frozen=True):
    column: Column
    location: Location
    negated: bool = False


class Comparison(Struct, frozen=True):
    column: Column
    operator: Operator
    operand: Any  # a `Column`, or a value that is not None
    location: Location
    negated: bool = False

    @property
    def is_ordering(self) -> bool:
        return self.operator not in ("eq", "ne")


class InList(Struct, frozen=True):
    column: Column
    values: tuple[Any, ...]  # at least one, and none is None
    location: Location
    negated: bool = False


class Like(Struct, frozen=True):
    """The text has no wildcards, and the case of its letters counts."""

    column: Column
    position: Position
    text: str
    location: Location
    negated: bool = False


class Exists(Struct, frozen=True):
    row: Any  # from `Row.relation`
    body: "Predicate"
    location: Location
    negated: bool = False


class All(Struct, frozen=True):
    parts: tuple["Predicate", ...]


class AnyOf(Struct, frozen=True):
    parts: tuple["Predicate", ...]


Test: TypeAlias = IsNull | Comparison | InList | Like
Predicate: TypeAlias = Test | Exists | All | AnyOf

TRUE, FALSE = All(()), AnyOf(())  # the only empty ones, and never a part of another


def is_equality(test: Test) -> bool:
    """Under any collation it finds at least the right rows, and it can use the column's index."""
    return isinstance(test, InList) or (isinstance(test, Comparison) and test.operator == "eq")


def has_own_order(test: Test) -> bool:
    """Whether a test of text can differ from Rego's even where the database minds case."""
    if test.column.is_collated or not isinstance(test, Comparison):
        return test.column.is_collated
    return test.is_ordering or (isinstance(test.operand, Column) and test.operand.is_collated)


def all_of(parts: Iterable[Predicate]) -> Predicate:
    return _joined(All, parts, TRUE, FALSE)


def any_of(parts: Iterable[Predicate]) -> Predicate:
    return _joined(AnyOf, parts, FALSE, TRUE)


def _joined(
    kind: type[All | AnyOf], parts: Iterable[Predicate], neutral: Predicate, decisive: Predicate
) -> Predicate:
    flat: list[Predicate] = []
    for part in list(parts):  # all of them, so that a fault in one is never hidden by another
        if part is decisive:
            return decisive
        flat += part.parts if isinstance(part, kind) else (part,)
    return flat[0] if len(flat) == 1 else kind(tuple(flat)) if flat else neutral
