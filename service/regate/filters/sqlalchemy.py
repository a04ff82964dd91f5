"""Spells a predicate as a SQLAlchemy expression, by the columns and relationships of models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from functools import partial
from typing import Any, ClassVar
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects import mysql, postgresql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import aliased
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeDecorator, TypeEngine

from regate.filters import column_types
from regate.filters.column_types import TEXT, TIMESTAMP, ColumnType, choice, converted, opaque
from regate.filters.conditions import Condition, Position
from regate.filters.dialects import DIALECTS, SQLITE, SQLSERVER, Dialect, like_pattern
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
    has_own_order,
    is_equality,
)

# The first that fits counts. REAL has too few digits to be compared with a policy's numbers.
_TYPES: list[tuple[type[Any], ColumnType]] = [
    (mysql.SET, converted("SET")),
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
_PRECISIONS_OF_REAL = range(1, 25)
# A value is not given the type of its column, to whose range or scale a driver may cast it.
_WIDEST: dict[type, TypeEngine[Any]] = {
    int: sa.BigInteger(),
    float: sa.Double(),
    Decimal: sa.Numeric(),
}
_CONVERSIONS = (
    *("process_bind_param", "bind_processor", "bind_expression"),
    *("process_result_value", "result_processor", "column_expression"),
)
_DIALECTS = DIALECTS | {"mariadb": DIALECTS["mysql"], "mssql": SQLSERVER}


def clause(condition: Condition, models: Mapping[str, Any]) -> sa.ColumnElement[bool]:
    rows = {name: _row_of(name, model) for name, model in models.items()}
    return _clause(lower(condition, rows.get))


@dataclass(slots=True)
class _TableRow:
    table: sa.FromClause

    def column(self, name: str) -> Column | None:
        column = self.table.c.get(name)
        return None if column is None else _column(column)

    def relation(self, name: str, *, to_many: bool) -> None:
        return None


@dataclass(slots=True)
class _ModelRow:
    model: Any  # a mapped class, or an alias of one
    exists: Any = None  # the `any` or `has` of the relationship that leads here

    def column(self, name: str) -> Column | None:
        if name not in sa.inspect(self.model).mapper.column_attrs:
            return None
        return _column(getattr(self.model, name))

    def relation(self, name: str, *, to_many: bool) -> "_ModelRow | None":
        found = sa.inspect(self.model).mapper.relationships.get(name)
        if found is None or found.uselist != to_many:
            return None
        related = aliased(found.entity, flat=True)
        if found.mapper.single:
            return _ModelRow(related, partial(_exists_by_join, self.model, name, related))
        attribute = getattr(self.model, name).of_type(related)
        return _ModelRow(related, attribute.any if to_many else attribute.has)


def _exists_by_join(model: Any, name: str, related: Any, body: Any) -> sa.Exists:
    """For a subclass that shares a table, `any` and `has` also test the outer row's class."""
    mapper = sa.inspect(model).mapper
    again = aliased(mapper, flat=True)
    keys = [mapper.get_property_by_column(column).key for column in mapper.primary_key]
    query = sa.select(1).select_from(again).join(getattr(again, name).of_type(related))
    query = query.where(*(getattr(again, key) == getattr(model, key) for key in keys))
    return (
        query.where(sa.true() if body is None else body).correlate_except(again, related).exists()
    )


def _row_of(name: str, model: Any) -> _TableRow | _ModelRow:
    if isinstance(model, sa.FromClause):
        return _TableRow(model)
    found = sa.inspect(model, raiseerr=False)
    if not (getattr(found, "is_mapper", False) or getattr(found, "is_aliased_class", False)):
        raise TypeError(f"{name} must be a mapped class, an alias or a table, not {model!r}")
    return _ModelRow(found.entity)


def _column(source: Any) -> Column:
    return Column(source, _column_type(source.type), _is_collated(source.type))


def _is_collated(kind: TypeEngine[Any]) -> bool:
    if isinstance(kind, TypeDecorator) and _is_collated(kind.impl_instance):
        return True
    if isinstance(kind, postgresql.CITEXT) or getattr(kind, "collation", None):
        return True
    return any(map(_is_collated, kind._variant_mapping.values()))


def _column_type(kind: TypeEngine[Any]) -> ColumnType:
    name = type(kind).__name__
    while isinstance(kind, TypeDecorator):
        if any(
            getattr(type(kind), each) is not getattr(TypeDecorator, each) for each in _CONVERSIONS
        ):
            return converted(name)
        kind = kind.impl_instance
    if isinstance(kind, sa.DateTime):
        return TIMESTAMP if kind.timezone else opaque(f"{name} without a time zone")
    if isinstance(kind, sa.Float) and kind.precision in _PRECISIONS_OF_REAL:
        return opaque("REAL")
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
        case Comparison(column) | InList(column) | Like(column):
            test = _test(predicate, _as_it_is)
            if column.type is TEXT:
                test = _with_exact_text(predicate, test)
        case Exists(row, body):
            test = row.exists(None if body is TRUE else _clause(body))
    return sa.not_(test) if predicate.negated else test


def _test(test: Comparison | InList | Like, wrap: Callable[[Any], Any]) -> sa.ColumnElement[bool]:
    column, left = test.column, wrap(test.column.source)
    found: sa.ColumnElement[bool]
    match test:
        case Comparison(operator=operator, operand=Column(source)):
            found = OPERATIONS[operator](left, wrap(source))
        case Comparison(operator=operator, operand=value):
            found = OPERATIONS[operator](left, _value(column, left.type, value))
        case InList(values=values):
            found = left.in_(_value(column, left.type, list(values), values[0]))
        case Like(position=position, text=text):
            found = _like(left, position, text)
    return found


def _as_it_is(source: Any) -> Any:
    return source


def _with_exact_text(
    test: Comparison | InList | Like, plain: sa.ColumnElement[bool]
) -> sa.ColumnElement[bool]:
    exact = _test(test, _ByCodePoint)
    if is_equality(test):
        exact = sa.and_(plain, exact)
    return exact if has_own_order(test) else _WhereCaseIsIgnored(exact, plain).as_comparison(1, 2)


def _value(column: Column, kind: Any, value: Any, sample: Any = None) -> sa.BindParameter[Any]:
    is_list = sample is not None
    if isinstance(sample or value, UUID) and not kind.as_uuid:
        value = list(map(str, value)) if is_list else str(value)
    if column.type.rego_type == "number":
        kind = _WIDEST[type(sample if is_list else value)]
    return sa.bindparam(None, value, kind, expanding=is_list)


def _like(column: Any, position: Position, text: str) -> sa.ColumnElement[bool]:
    if position == "endswith" and text:
        exact = sa.func.substr(column, -len(text)) == text
    else:
        found = sa.func.instr(column, text)
        exact = found > 0 if position == "contains" else found == 1
    with_brackets = column.like(like_pattern(position, text, "!", brackets=True), escape="!")
    usual = column.like(like_pattern(position, text, "!"), escape="!")
    return _OnSqlite(exact, _OnSqlServer(with_brackets, usual)).as_comparison(1, 2)


class _ByCodePoint(FunctionElement[str]):
    type, inherit_cache = sa.Unicode(), True


@compiles(_ByCodePoint)
def _compile_exact(element: _ByCodePoint, compiler: SQLCompiler, **options: Any) -> str:
    text, dialect = compiler.process(element.clauses, **options), _dialect(compiler)
    return dialect.exact(text) if dialect else text


class _ByDialect(FunctionElement[Any]):
    """The first of two expressions on some databases, and the second on any other."""

    dialects: ClassVar[Sequence[Dialect]]
    inherit_cache = True


class _WhereCaseIsIgnored(_ByDialect):
    dialects, inherit_cache = [each for each in DIALECTS.values() if each.ignores_case], True


class _OnSqlite(_ByDialect):
    """Its LIKE ignores case."""

    dialects, inherit_cache = [SQLITE], True


class _OnSqlServer(_ByDialect):
    dialects, inherit_cache = [SQLSERVER], True


@compiles(_ByDialect)
def _compile(element: _ByDialect, compiler: SQLCompiler, **options: Any) -> str:
    special, usual = element.clauses
    chosen = special if _dialect(compiler) in element.dialects else usual
    return f"({compiler.process(chosen, **options)})"


def _dialect(compiler: SQLCompiler) -> Dialect | None:
    return _DIALECTS.get(compiler.dialect.name)
