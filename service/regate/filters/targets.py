"""A filter as OPA's REST API gives it: SQL with literals, or UCAST, under its table mappings.

As in OPA, only a comparison with `null` selects a NULL, and no relation is followed.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from regate.filters.column_types import UNTYPED
from regate.filters.dialects import DIALECTS, Dialect
from regate.filters.filter import Filter
from regate.filters.lowering import lower
from regate.filters.predicates import FALSE, TRUE, Column
from regate.filters.sql import write_sql
from regate.filters.ucast import VARIANTS, Name, write_ucast
from regate.rego.values import UNDEFINED

MULTITARGET = "multitarget"
TARGETS = (*(f"sql+{name}" for name in DIALECTS), *(f"ucast+{name}" for name in VARIANTS))

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SELF, _TABLE = "$self", "$table"


def mappings_for(mappings: Mapping[str, Any], target: str) -> Mapping[str, Mapping[str, str]]:
    """Those under the name of the dialect, or under `sql` or `ucast`, or else at the top.

    Raises `ValueError`.
    """
    language, _, dialect = target.partition("+")
    key = next((each for each in (dialect, language) if mappings.get(each) is not None), None)
    if key is None:  # what is meant for other targets is no table
        others = {"sql", "ucast", *DIALECTS, *VARIANTS}
        chosen = {name: table for name, table in mappings.items() if name not in others}
    elif type(chosen := mappings[key]) is not dict:
        raise ValueError(f"{key} must be an object")
    for name, table in chosen.items():
        if type(table) is not dict or not all(type(it) is str and it for it in table.values()):
            raise ValueError(f"the mapping of {name} must be an object of names")
    return chosen


def result_for(allowed: Filter, target: str, mappings: Mapping[str, Any]) -> Any:
    """`UNDEFINED` if no row is allowed. The query is empty if every row is."""
    language, _, name = target.partition("+")
    tables = _Tables(mappings_for(mappings, target), DIALECTS[name] if language == "sql" else None)
    predicate = lower(allowed.condition, tables.find, settles_nulls=False)
    query: Any
    if predicate is FALSE:
        return UNDEFINED
    if dialect := tables.dialect:
        text = write_sql(predicate, dialect, dialect.literal, like_opa=True)
        query = "" if predicate is TRUE else f"WHERE {text}"
    else:
        query = {} if predicate is TRUE else write_ucast(predicate, VARIANTS[name])
    return {"query": query, "masks": allowed.masks} if allowed.masks else {"query": query}


def results_for(allowed: Filter, targets: Sequence[str], mappings: Mapping[str, Any]) -> Any:
    """By dialect. All UCAST targets share one key, which gets the form that each understands."""
    results = {}
    for target in sorted(targets, key=TARGETS.index):
        language, _, name = target.partition("+")
        if (result := result_for(allowed, target, mappings)) is not UNDEFINED:
            results[name if language == "sql" else language] = result
    return results


def collation_warnings(result: Any, target: str) -> list[str]:
    """For a result that compares strings in a database that by default ignores their case."""
    results = result if target == MULTITARGET else {target.partition("+")[2]: result}
    return [
        f"the query for {name} selects too many rows if a column's collation ignores case, "
        "as the default does: give the columns a binary collation"
        for name, found in results.items()
        if name in DIALECTS and DIALECTS[name].ignores_case and "'" in found["query"]
    ]


@dataclass(frozen=True, slots=True)
class _Tables:
    mappings: Mapping[str, Mapping[str, str]]
    dialect: Dialect | None  # None for UCAST

    def find(self, name: str) -> "_Row | Column":
        table = self.mappings.get(name, {}).get(_TABLE)
        return _Row(name, self) if table is None else self.column(table, name, is_given=True)

    def column(self, table: str, name: str, *, is_given: bool = False) -> Column:
        """A name from a mapping is the caller's own text. Any other may come from the input."""
        mapping = self.mappings.get(table, {})
        first = mapping.get(_SELF) or (table if is_given else self._escaped(table))
        second = (name != _SELF and mapping.get(name)) or self._escaped(name)
        if self.dialect:
            return Column(f"{first}.{second}", UNTYPED)
        has_dot = ("." in name and second == name) or ("." in table and first == table)
        return Column(Name(f"{first}.{second}", has_dot), UNTYPED)

    def _escaped(self, name: str) -> str:
        """OPA quotes no name, and quotes would make PostgreSQL mind its case."""
        return (
            self.dialect.quoted(name) if self.dialect and not _PLAIN_NAME.fullmatch(name) else name
        )


@dataclass(frozen=True, slots=True)
class _Row:
    table: str
    tables: _Tables

    def column(self, name: str) -> Column:
        return self.tables.column(self.table, name)

    def relation(self, name: str, *, to_many: bool) -> None:
        return None
