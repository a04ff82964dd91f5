"""Spells a predicate as a Django `Q`, by the fields of the model that it is applied to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.core.exceptions import FieldDoesNotExist, FullResultSet
from django.db import models
from django.db.models import F, OuterRef, Q, Value, lookups

from regate.filters import column_types
from regate.filters.column_types import TEXT, TIMESTAMP, ColumnType, converted, opaque
from regate.filters.conditions import Condition
from regate.filters.dialects import DIALECTS, SQLITE, SQLSERVER
from regate.filters.lowering import lower
from regate.filters.predicates import (
    All,
    AnyOf,
    Column,
    Comparison,
    Exists,
    InList,
    IsNull,
    Like,
    Predicate,
    has_own_order,
    is_equality,
)

# The first that fits counts.
_TYPES: list[tuple[Any, ColumnType]] = [
    (models.CharField | models.TextField, TEXT),
    (models.BooleanField, column_types.BOOLEAN),
    (models.IntegerField, column_types.INTEGER),
    (models.FloatField, column_types.FLOAT),
    (models.DecimalField, column_types.DECIMAL),
    (models.UUIDField, column_types.UUID_TEXT),
    (models.DateTimeField, TIMESTAMP),
    (models.DateField, column_types.DATE),
]
_DIALECTS = DIALECTS | {"microsoft": SQLSERVER}
_LOOKUPS: dict[str, Any] = {
    "eq": lookups.Exact,
    "ne": lookups.Exact,
    "lt": lookups.LessThan,
    "lte": lookups.LessThanOrEqual,
    "gt": lookups.GreaterThan,
    "gte": lookups.GreaterThanOrEqual,
}


def as_q(condition: Condition, table: str) -> Q:
    """It is never an empty `Q`, which `|` and `~` would ignore."""
    return Q(_Deferred(condition, table))


class _Deferred(models.Expression):
    """Waits for a queryset, whose model says what the fields are."""

    def __init__(self, condition: Condition, table: str) -> None:
        super().__init__(output_field=models.BooleanField())
        self._condition, self._table = condition, table

    # Django compares expressions by their arguments, and Python takes `true` for 1.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Deferred) and other._condition is self._condition

    def __hash__(self) -> int:
        return id(self._condition)

    def resolve_expression(self, query: Any = None, *args: Any, **options: Any) -> Any:
        row = _Row(query.model)
        predicate = lower(self._condition, {self._table: row}.get)
        return _expression(predicate, [row]).resolve_expression(query, *args, **options)


@dataclass(slots=True, eq=False)
class _Row:
    model: Any
    # For a related row: its manager, and its lookup that equals a field of its parent.
    manager: Any = None
    lookup: str = ""
    parent_key: "_Source | None" = None

    def column(self, name: str) -> Column | None:
        field = self._field(name)
        if field is None or not field.concrete or field.many_to_many:
            return None
        if field.is_relation and name != field.attname:  # `owner` is a row, `owner_id` a column
            return None
        while field.is_relation:
            field = field.target_field
        kind = _column_type(field)
        # A subclass may change the values that it is asked for, as by making them lower case.
        source = _Source(self, name, models.TextField() if kind is TEXT else field)
        return Column(source, kind, bool(getattr(field, "db_collation", None)))

    def relation(self, name: str, *, to_many: bool) -> "_Row | None":
        field = self._field(name)
        if isinstance(field, models.ForeignKey) and name == field.name:
            lookup, key = field.target_field.name, field.attname
        elif isinstance(field, models.ManyToOneRel):
            lookup, key = field.field.attname, field.field.target_field.attname
        elif isinstance(field, models.ManyToManyField | models.ManyToManyRel):
            lookup, key = field.remote_field.name, "pk"
        else:
            return None
        if bool(field.one_to_many or field.many_to_many) != to_many:
            return None
        # The managers that `doc.owner` and `doc.shares.all()` use, so that both see the same rows.
        model: Any = field.related_model
        manager = model._default_manager if to_many else model._base_manager
        return _Row(model, manager, lookup, _Source(self, key, None))

    def _field(self, name: str) -> Any:
        try:
            return self.model._meta.get_field(name)
        except FieldDoesNotExist:
            return None


@dataclass(frozen=True, slots=True)
class _Source:
    row: _Row
    name: str
    field: Any

    def reference(self, rows: list[_Row]) -> Any:
        """As seen from the last of these nested queries."""
        reference: Any = self.name
        for _ in rows[rows.index(self.row) + 1 :]:
            reference = OuterRef(reference)
        return F(reference) if reference is self.name else reference

    def typed(self, rows: list[_Row]) -> Any:
        return models.ExpressionWrapper(self.reference(rows), self.field)


def _column_type(field: Any) -> ColumnType:
    name = type(field).__name__
    if hasattr(field, "from_db_value"):
        return converted(name)
    if isinstance(field, models.DateTimeField) and not settings.USE_TZ:
        return opaque(f"{name} without USE_TZ")
    return next((ours for theirs, ours in _TYPES if isinstance(field, theirs)), opaque(name))


def _expression(predicate: Predicate, rows: list[_Row]) -> Q:
    test: Any
    match predicate:
        case All(parts) | AnyOf(parts):
            is_all = isinstance(predicate, All)
            children = [_expression(part, rows) for part in parts] or [Q(Value(is_all))]
            return Q(*children, _connector=Q.AND if is_all else Q.OR)
        case IsNull(column):
            return Q(lookups.IsNull(column.source.typed(rows), not predicate.negated))
        case Comparison(column) | InList(column) | Like(column) if column.type is TEXT:
            test = _test_of_text(predicate, rows)
        case Comparison() | InList() | Like():
            test = _test(predicate, lambda column: column.source.typed(rows))
        case Exists(row, body):
            inner = [*rows, row]
            link = Q(**{row.lookup: row.parent_key.reference(inner)})
            test = models.Exists(row.manager.filter(link, _expression(body, inner)))
    return ~Q(test) if predicate.negated else Q(test)


def _test(test: Comparison | InList | Like, operand_of: Callable[[Column], Any]) -> Q:
    left = operand_of(test.column)
    if isinstance(test, InList):
        return Q(lookups.In(left, list(test.values)))
    if isinstance(test, Like):
        return Q(_SUBSTRINGS[test.position](left, test.text))
    # Given a bare integer that is out of a column's range, Django would select NULLs as well.
    right = operand_of(test.operand) if isinstance(test.operand, Column) else Value(test.operand)
    lookup = Q(_LOOKUPS[test.operator](left, right))
    return ~lookup if test.operator == "ne" else lookup


def _test_of_text(test: Comparison | InList | Like, rows: list[_Row]) -> Q:
    is_needed, is_second = has_own_order(test), is_equality(test)
    exact = _test(
        test, lambda column: _ByCodePoint(column.source.typed(rows), is_needed, is_second)
    )
    return _test(test, lambda column: column.source.typed(rows)) & exact if is_second else exact


class _ByCodePoint(models.Func):
    """Where it is not needed, it is the bare column, or drops a test that repeats another."""

    def __init__(self, column: Any, is_always_needed: bool, is_repeat: bool) -> None:
        super().__init__(column, output_field=models.TextField())
        self._is_always_needed, self._is_repeat = is_always_needed, is_repeat

    def as_sql(self, compiler: Any, connection: Any, **context: Any) -> Any:  # type: ignore[override]
        text, parameters = compiler.compile(self.get_source_expressions()[0])
        dialect = _DIALECTS.get(connection.vendor)
        if dialect and (self._is_always_needed or dialect.ignores_case):
            return dialect.exact(text), parameters
        if self._is_repeat:
            raise FullResultSet
        return text, parameters


class _MindsCase:
    """SQLite's LIKE does not."""

    def as_sqlite(self: Any, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        column, parameters = compiler.compile(self.lhs)
        text = SQLITE.substring(column, self.lookup_name, self.rhs, lambda _: "%s")
        return text, (*parameters, self.rhs)


class _StartsWith(_MindsCase, lookups.StartsWith):
    pass


class _EndsWith(_MindsCase, lookups.EndsWith):
    pass


class _Contains(_MindsCase, lookups.Contains):
    pass


_SUBSTRINGS = {each.lookup_name: each for each in (_StartsWith, _EndsWith, _Contains)}
