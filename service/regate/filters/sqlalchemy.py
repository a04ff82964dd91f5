"""Spells a predicate as a SQLAlchemy expression, by the columns and relationships of models."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from typing import Any, ClassVar
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import aliased
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeDecorator, TypeEngine

from regate.filters import column_types
from regate.filters.column_types import TEXT, ColumnType, choice, converted, opaque
from regate.filters.conditions import Condition
from regate.filters.dialects import like_pattern
from regate.filters.lowering import OPERATIONS, lower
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

# The first that fits counts. REAL has too few digits to be compared with a policy's numbers.
_TYPES: list[tuple[type[Any], ColumnType]] = [
    (sa.String, TEXT),
    (sa.Boolean, column_types.BOOLEAN),
    (sa.Integer, column_types.INTEGER),
    (sa.REAL, opaque("REAL")),
    (sa.Float, column_types.FLOAT),
    (sa.Numeric, column_types.DECIMAL),
    (sa.Uuid, column_types.UUID_TEXT),
    (sa.JSON, converted("JSON")),
    (sa.Date, column_types.DATE),
]
# A value is not given the type of its column, to whose range or scale a driver may cast it.
_WIDEST: dict[type, TypeEngine[Any]] = {
    int: sa.BigInteger(),
    float: sa.Double(),
    Decimal: sa.Numeric(),
}
_CONVERSIONS = ("process_bind_param", "process_result_value", "bind_processor", "bind_expression")


def clause(condition: Condition, models: Mapping[str, Any]) -> sa.ColumnElement[bool]:
    rows = {name: _row_of(name, model) for name, model in models.items()}
    return _clause(lower(condition, rows.get))


@dataclass(slots=True)
class _TableRow:
    table: sa.FromClause

    def column(self, name: str) -> Column | None:
        column = self.table.c.get(name)
        return None if column is None else Column(column, _column_type(column.type))

    def relation(self, name: str, *, to_many: bool) -> None:
        return None


@dataclass(slots=True)
class _ModelRow:
    model: Any  # a mapped class, or an alias of one
    exists: Any = None  # the `any` or `has` of the relationship that leads here

    def column(self, name: str) -> Column | None:
        if name not in sa.inspect(self.model).mapper.column_attrs:
            return None
        column = getattr(self.model, name)
        return Column(column, _column_type(column.type))

    def relation(self, name: str, *, to_many: bool) -> "_ModelRow | None":
        found = sa.inspect(self.model).mapper.relationships.get(name)
        if found is None or found.uselist != to_many:
            return None
        related = aliased(found.entity, flat=True)
        attribute = getattr(self.model, name).of_type(related)
        return _ModelRow(related, attribute.any if to_many else attribute.has)


def _row_of(name: str, model: Any) -> _TableRow | _ModelRow:
    if isinstance(model, sa.FromClause):
        return _TableRow(model)
    found = sa.inspect(model, raiseerr=False)
    if not (getattr(found, "is_mapper", False) or getattr(found, "is_aliased_class", False)):
        raise TypeError(f"{name} must be a mapped class, an alias or a table, not {model!r}")
    return _ModelRow(found.entity)


def _column_type(kind: TypeEngine[Any]) -> ColumnType:
    name = type(kind).__name__
    while isinstance(kind, TypeDecorator):
        if any(
            getattr(type(kind), each) is not getattr(TypeDecorator, each) for each in _CONVERSIONS
        ):
            return converted(name)
        kind = kind.impl_instance
    if isinstance(kind, sa.Enum):
        members: list[Any] = list(kind.enum_class or kind.enums)
        seen = {each.value if isinstance(each, Enum) else each: each for each in members}
        return choice(seen) if all(type(each) is str for each in seen) else opaque(name)
    return next((ours for theirs, ours in _TYPES if isinstance(kind, theirs)), opaque(name))


def _clause(predicate: Predicate) -> sa.ColumnElement[bool]:
    test: sa.ColumnElement[bool]
    match predicate:
        case All(parts):
            return sa.and_(sa.true(), *map(_clause, parts))
        case AnyOf(parts):
            return sa.or_(sa.false(), *map(_clause, parts))
        case IsNull(column):
            test = column.source.is_(None)
        case Comparison(column, operator, operand):
            left = column.source
            right = operand.source if isinstance(operand, Column) else _value(column, operand)
            if predicate.is_ordering and column.type is TEXT:
                left = _OnPostgresql(sa.collate(left, "C"), left)
            test = OPERATIONS[operator](left, right)
        case InList(column, values):
            test = column.source.in_(_value(column, list(values), values[0]))
        case Like():
            test = _like(predicate)
        case Exists(row, body):
            test = row.exists(None if body is TRUE else _clause(body))
    return sa.not_(test) if predicate.negated else test


def _value(column: Column, value: Any, sample: Any = None) -> sa.BindParameter[Any]:
    kind, is_list = column.source.type, sample is not None
    if isinstance(sample or value, UUID) and not kind.as_uuid:
        value = list(map(str, value)) if is_list else str(value)
    if column.type.rego_type == "number":
        kind = _WIDEST[type(sample if is_list else value)]
    return sa.bindparam(None, value, kind, expanding=is_list)


def _like(test: Like) -> sa.ColumnElement[bool]:
    column, position, text = test.column.source, test.position, test.text
    if position == "endswith" and text:
        exact = sa.func.substr(column, -len(text)) == text
    else:
        found = sa.func.instr(column, text)
        exact = found > 0 if position == "contains" else found == 1
    with_brackets = column.like(like_pattern(position, text, "!", brackets=True), escape="!")
    usual = column.like(like_pattern(position, text, "!"), escape="!")
    return _OnSqlite(exact, _OnSqlServer(with_brackets, usual)).as_comparison(1, 2)


class _ByDialect(FunctionElement[Any]):
    """The first of two expressions on one database, and the second on any other."""

    dialect: ClassVar[str]
    inherit_cache = True


class _OnPostgresql(_ByDialect):
    dialect, inherit_cache = "postgresql", True


class _OnSqlite(_ByDialect):
    """Its LIKE ignores case."""

    dialect, inherit_cache = "sqlite", True


class _OnSqlServer(_ByDialect):
    dialect, inherit_cache = "mssql", True


@compiles(_ByDialect)
def _compile(element: _ByDialect, compiler: SQLCompiler, **options: Any) -> str:
    special, usual = element.clauses
    chosen = special if compiler.dialect.name == element.dialect else usual
    return f"({compiler.process(chosen, **options)})"
