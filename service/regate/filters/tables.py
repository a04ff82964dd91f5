"""Tables as the caller of `Filter.sql` describes them, and the SQL with parameters for them."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from itertools import count

from regate.filters.column_types import BOOLEAN, FLOAT, INTEGER, TEXT, UNTYPED
from regate.filters.conditions import Condition
from regate.filters.dialects import POSTGRESQL, Dialect, Placeholder
from regate.filters.lowering import lower
from regate.filters.predicates import Column
from regate.filters.sql import write_sql

_TYPES = {str: TEXT, int: INTEGER, float: FLOAT, bool: BOOLEAN}
# A `$1` takes the type of its column, and asyncpg would cut 2.5 to 2 to make it fit.
_POSTGRESQL_TYPES: dict[type, str] = {int: "bigint", float: "float8", bool: "boolean"}


@dataclass(frozen=True, eq=False)
class Table:
    """Each mapping goes by the names that the policy uses, and may leave any of them out."""

    name: str  # or its alias in the query. It may start with a schema and a dot
    _: KW_ONLY
    columns: Mapping[str, str] = field(default_factory=dict)  # their names in the database
    types: Mapping[str, type] = field(default_factory=dict)  # str, int, float or bool
    relations: Mapping[str, "Relation"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, kind in self.types.items():
            if kind not in _TYPES:
                raise ValueError(f"the type of {name!r} must be str, int, float or bool")


@dataclass(frozen=True, eq=False)
class Relation:
    table: Table
    _: KW_ONLY
    on: Mapping[str, str]  # each column of this table, with the equal one of the related table
    to_many: bool = False

    def __post_init__(self) -> None:
        if not self.on:
            raise ValueError("a relation needs at least one pair of columns in `on`")


def parameterised(
    condition: Condition, tables: Mapping[str, Table], dialect: Dialect, placeholder: Placeholder
) -> tuple[str, list[object]]:
    parameters: list[object] = []

    def bind(value: object) -> str:
        parameters.append(value)
        if placeholder != "$n":
            return placeholder
        kind = _POSTGRESQL_TYPES.get(type(value)) if dialect is POSTGRESQL else None
        return f"${len(parameters)}::{kind}" if kind else f"${len(parameters)}"

    names = _Names(dialect, placeholder == "%s", count(1))

    def row_of(name: str) -> _Row:
        table = tables.get(name)
        return _Row(table or Table(name), names.table(table) if table else names.one(name), names)

    return write_sql(lower(condition, row_of), dialect, bind), parameters


@dataclass(frozen=True, slots=True)
class _Names:
    dialect: Dialect
    doubles_percent: bool
    aliases: Iterator[int]

    def one(self, name: str) -> str:
        return self.dialect.quoted(name.replace("%", "%%") if self.doubles_percent else name)

    def table(self, table: Table) -> str:
        return ".".join(map(self.one, table.name.split(".")))


@dataclass(slots=True)
class _Row:
    table: Table
    alias: str
    names: _Names
    source: str = ""
    link: str = ""

    def column(self, name: str) -> Column | None:
        table = self.table
        if name in table.relations:
            return None
        kind = _TYPES[table.types[name]] if name in table.types else UNTYPED
        return Column(self._qualified(table.columns.get(name, name)), kind)

    def relation(self, name: str, *, to_many: bool) -> "_Row | None":
        relation, names = self.table.relations.get(name), self.names
        if relation is None or relation.to_many != to_many:
            return None
        row = _Row(relation.table, f"regate_{next(names.aliases)}", names)
        row.source = f"{names.table(relation.table)} {row.alias}"
        row.link = " AND ".join(
            f"{row._qualified(theirs)} = {self._qualified(ours)}"
            for ours, theirs in relation.on.items()
        )
        return row

    def _qualified(self, column: str) -> str:
        return f"{self.alias}.{self.names.one(column)}"
