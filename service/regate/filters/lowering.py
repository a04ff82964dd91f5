"""Turns a condition into a predicate that selects the same rows of the caller's tables.

On a NULL column a test is true, false or *unsettled*. An ordering comparison is unsettled: Rego
puts `null` below every number, which no author of `level < 3` means. A row is selected only if it
would be whichever way the unsettled tests went, so leaving one unsettled never adds a row.
"""

from collections.abc import Callable
from functools import partial
from operator import eq, ge, gt, le, lt, ne
from typing import NamedTuple, NoReturn, TypeAlias

from msgspec.structs import replace

from regate.filters.column_types import (
    BOOLEAN,
    DECIMAL,
    FLOAT,
    TEXT,
    TIMESTAMP,
    UNTYPED,
    UnfitValueError,
    sendable_text,
    timestamp,
)
from regate.filters.conditions import (
    And,
    Compare,
    Condition,
    Defined,
    Field,
    Member,
    Not,
    Operator,
    Or,
    Period,
    Scalar,
    Some,
    Substring,
    Test,
    Truthy,
)
from regate.filters.errors import untranslatable
from regate.filters.predicates import (
    FALSE,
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
    Row,
    all_of,
    any_of,
)
from regate.rego.errors import RegoError
from regate.rego.location import Location
from regate.rego.values import compare, type_name

# What `input.NAME` stands for. It is a column only by one of OPA's table mappings.
Tables: TypeAlias = Callable[[str], Row | Column | None]

OPERATIONS = {"eq": eq, "ne": ne, "lt": lt, "lte": le, "gt": gt, "gte": ge}
_SAMPLES = {"boolean": False, "number": 0, "string": ""}  # values of two types compare as these do


class _Sense(NamedTuple):
    negated: bool = False
    takes_unsettled: bool = False  # as it must under NOT EXISTS, where more rows found select fewer

    def within_exists(self) -> "_Sense":
        return _Sense(False, self.takes_unsettled != self.negated)


def lower(condition: Condition, tables: Tables, *, settles_nulls: bool = True) -> Predicate:
    """Without `settles_nulls`, only a comparison with `null` selects a NULL, as in OPA's SQL."""
    return _Lowering(tables, settles_nulls).predicate(condition, _Sense())


class _Lowering:
    def __init__(self, tables: Tables, settles_nulls: bool) -> None:
        self._tables, self._settles_nulls = tables, settles_nulls
        self._rows: dict[int, Row] = {}

    def predicate(self, condition: Condition, sense: _Sense) -> Predicate:
        match condition:
            case And(parts) | Or(parts):
                if isinstance(condition, And) and not self._settles_nulls:
                    parts = _without_needless_defined(parts)
                join = all_of if isinstance(condition, And) != sense.negated else any_of
                return join([self.predicate(part, sense) for part in parts])
            case Not(part):
                return self.predicate(part, _Sense(not sense.negated, sense.takes_unsettled))
            case Some():
                return self._follow(condition.field, condition, sense, self._some)
            case Compare(operand=Field()):
                return self._follow(condition.field, condition, sense, self._first_of_two)
        return self._follow(condition.field, condition, sense, self._test)

    def _follow(
        self, field: Field, node: Test | Some, sense: _Sense, then: Callable[..., Predicate]
    ) -> Predicate:
        """Goes through the to-one relations of a field, and gives `then` the row and last key."""
        row = self._rows[field.row] if isinstance(field.row, int) else self._tables(field.row)
        if row is None or (isinstance(row, Column) and field.keys):
            message = f"no table is given for `input.{field.row}`"
            raise untranslatable(message, node.location, "name it where the filter is applied")
        return self._descend(row, field.keys, node, sense, then)

    def _descend(
        self,
        row: Row | Column,
        keys: tuple[str, ...],
        node: Test | Some,
        sense: _Sense,
        then: Callable[..., Predicate],
    ) -> Predicate:
        if len(keys) < 2 or isinstance(row, Column):
            return then(node, row, keys[0] if keys else None, sense)
        if (related := row.relation(keys[0], to_many=False)) is None:
            raise _no_relation(keys[0], "to-one", node.location)
        body = self._descend(related, keys[1:], node, sense.within_exists(), then)
        return _exists(related, body, node.location, sense)

    def _some(self, some: Some, row: Row | Column, key: str | None, sense: _Sense) -> Predicate:
        if key is None or isinstance(row, Column):
            hint = "an unknown such as `input.docs` is one row: write `input.docs.owner == ...`"
            raise untranslatable("a row cannot be looped over", some.location, hint)
        if (related := row.relation(key, to_many=True)) is None:
            raise _no_relation(key, "to-many", some.location)
        outer, self._rows = self._rows, self._rows | {some.row: related}
        body = self.predicate(some.body, sense.within_exists())
        self._rows = outer
        return _exists(related, body, some.location, sense)

    def _test(self, test: Test, row: Row | Column, key: str | None, sense: _Sense) -> Predicate:
        if (column := _column(row, key)) is None:
            assert not isinstance(row, Column)
            return _test_of_rows(test, row, key, sense)
        try:
            otherwise = _on_values(test, column)
        except UnfitValueError as error:
            raise untranslatable(str(error), test.location, error.hint) from None
        if_null = _on_null(test) if self._settles_nulls or _names_null(test) else None
        is_null = IsNull(column, test.location)
        if otherwise is (FALSE if sense.negated else TRUE) and not _takes(if_null, sense):
            return replace(is_null, negated=True)
        if sense.negated:
            otherwise = _negated(otherwise)
        return any_of([otherwise, is_null]) if _takes(if_null, sense) else otherwise

    def _first_of_two(
        self, test: Compare, row: Row | Column, key: str | None, sense: _Sense
    ) -> Predicate:
        assert isinstance(test.operand, Field)
        first = _column(row, key) or _refuse_member(key, test.location)
        return self._follow(test.operand, test, sense, partial(self._second_of_two, first))

    def _second_of_two(
        self, first: Column, test: Compare, row: Row | Column, key: str | None, sense: _Sense
    ) -> Predicate:
        second = _column(row, key) or _refuse_member(key, test.location)
        otherwise = _between_columns(first, test.operator, second, test.location)
        nulls = [IsNull(column, test.location) for column in (first, second)]
        known = [replace(each, negated=True) for each in nulls]
        otherwise = _negated(otherwise) if sense.negated else otherwise
        cases = [all_of(known) if otherwise is TRUE else otherwise]
        if not self._settles_nulls or test.operator not in ("eq", "ne"):
            return any_of([*cases, *(nulls if sense.takes_unsettled else ())])
        if _takes(test.operator == "eq", sense):
            return any_of([*cases, all_of(nulls)])
        return any_of([*cases, all_of([nulls[0], known[1]]), all_of([known[0], nulls[1]])])


def _without_needless_defined(parts: tuple[Condition, ...]) -> tuple[Condition, ...]:
    """Rego looks an operand up before it negates a test. OPA's SQL has no IS NOT NULL for that."""
    if not any(type(part) is Defined for part in parts):
        return parts
    negated = (part.part for part in parts if type(part) is Not)
    tested = {each.field for each in negated if isinstance(each, Compare | Member | Substring)}
    return tuple(part for part in parts if not (type(part) is Defined and part.field in tested))


def _takes(if_null: bool | None, sense: _Sense) -> bool:
    return sense.takes_unsettled if if_null is None else if_null != sense.negated


def _column(row: Row | Column, key: str | None) -> Column | None:
    return row if isinstance(row, Column) else None if key is None else row.column(key)


def _on_null(test: Test) -> bool | None:
    match test:
        case Compare(operator="eq" | "ne"):
            return (test.operand is None) == (test.operator == "eq")
        case Compare():
            return None
        case Member():
            return None in test.values
    return not isinstance(test, Substring | Period)


def _names_null(test: Test) -> bool:
    return isinstance(test, Compare) and test.operand is None


def _on_values(test: Test, column: Column) -> Predicate:
    """The test for the rows in which the column is not NULL."""
    location = test.location
    if not (column.type.shows_null or isinstance(test, Defined)):
        message = f"a column of type {column.type.name} is converted, so it cannot be tested"
        raise untranslatable(message, location, "store what the policy needs in a plain column")
    match test:
        case Compare(as_index=True) | Member(as_index=True) if column.type in (FLOAT, DECIMAL):
            message = f"{column.type.name} cannot be the index of an array"
            raise untranslatable(message, location, "use a column of integers")
        case Compare(operator=operator, operand=value):
            assert not isinstance(value, Field)
            if operator not in ("eq", "ne"):
                return _ordering(column, operator, value, location)
            if found := _equal_values(column, (value,)):
                return Comparison(column, operator, found[0], location)
            return FALSE if operator == "eq" else TRUE
        case Member(values=values):
            found = _equal_values(column, values)
            return InList(column, found, location) if found else FALSE
        case Truthy():
            return _on_values(Compare(test.field, "ne", False, location), column)
        case Substring(position=position, text=text):
            if column.type.rego_type in ("number", "boolean"):
                return FALSE
            if column.type not in (TEXT, UNTYPED):
                message = f"`{position}` needs a text column, and this is {column.type.name}"
                raise untranslatable(message, location, "compare it with `==` or `in`")
            return Like(column, position, sendable_text(text), location)
        case Period():
            return _within(column, test)
    return TRUE


def _within(column: Column, period: Period) -> Predicate:
    if column.type is not TIMESTAMP:
        message = f"a time cannot be read from a column whose type is {column.type.name}"
        hint = "use a timestamp with a time zone through SQLAlchemy or Django, or store seconds"
        raise untranslatable(message, period.location, hint)
    start = Comparison(column, "gte", timestamp(period.first), period.location)
    return all_of([start, Comparison(column, "lt", timestamp(period.last + 1), period.location)])


def _equal_values(column: Column, values: tuple[Scalar, ...]) -> tuple[object, ...]:
    """As the column stores them, and without those that it cannot hold."""
    found = (column.type.nearest(value) for value in values if _is_of_type(value, column))
    return tuple(each.stored for each in found if each and not each.order)


def _is_of_type(value: Scalar, column: Column) -> bool:
    return value is not None and column.type.rego_type in (None, type_name(value))


def _ordering(column: Column, operator: Operator, value: Scalar, location: Location) -> Predicate:
    holds = OPERATIONS[operator]
    if not _is_of_type(value, column):
        sample = _SAMPLES[column.type.rego_type or "number"]
        return TRUE if holds(compare(sample, value), 0) else FALSE
    nearest = column.type.nearest(value)
    if column.type is BOOLEAN:
        found = tuple(each for each in (False, True) if holds(compare(each, value), 0))
        return InList(column, found, location) if found else FALSE
    if type(value) is bool or not column.type.is_ordered:
        what = "a boolean" if type(value) is bool else column.type.name
        raise _unordered(what, location)
    if nearest is None:
        raise UnfitValueError(f"the value is not written as {column.type.name} is")
    if nearest.order:  # nothing equals the value, so `<` and `<=` are one
        below = operator in ("lt", "lte")
        operator = ("lte" if below else "gt") if nearest.order < 0 else ("lt" if below else "gte")
    return Comparison(column, operator, nearest.stored, location)


def _between_columns(
    first: Column, operator: Operator, second: Column, location: Location
) -> Predicate:
    one, other = first.type, second.type
    if one.rego_type and other.rego_type and one.rego_type != other.rego_type:
        order = compare(_SAMPLES[one.rego_type], _SAMPLES[other.rego_type])
        return TRUE if OPERATIONS[operator](order, 0) else FALSE
    are_alike = one.rego_type == other.rego_type == "number" or (one is other and one.rego_type)
    if not (are_alike or UNTYPED in (one, other)):
        message = f"a column of {one.name} cannot be compared with one of {other.name}"
        raise untranslatable(message, location, "compare each with a known value")
    comparison = Comparison(first, operator, second, location)
    if comparison.is_ordering and not (one.is_ordered and other.is_ordered):
        raise _unordered(other.name if one.is_ordered else one.name, location)
    return comparison


def _test_of_rows(test: Test, row: Row, key: str | None, sense: _Sense) -> Predicate:
    """A test of what is no column: a row, or a relation."""
    one = None if key is None else row.relation(key, to_many=False)
    is_relation = one or (key is not None and row.relation(key, to_many=True))
    match test:
        case Defined() if is_relation or key is None:
            return FALSE if sense.negated else TRUE
        case Truthy() if is_relation:
            return FALSE if sense.negated else TRUE
        case Compare(operator="eq" | "ne" as operator, operand=None) if one:
            return Exists(one, TRUE, test.location, negated=(operator == "eq") != sense.negated)
    return _refuse_member(key, test.location)


def _negated(predicate: Predicate) -> Predicate:
    if isinstance(predicate, All | AnyOf):
        return (any_of if isinstance(predicate, All) else all_of)(map(_negated, predicate.parts))
    return replace(predicate, negated=not predicate.negated)


def _exists(row: Row, body: Predicate, location: Location, sense: _Sense) -> Predicate:
    if body is FALSE:
        return TRUE if sense.negated else FALSE
    return Exists(row, body, location, sense.negated)


def _refuse_member(key: str | None, location: Location) -> NoReturn:
    if key is None:
        hint = "test one of its columns, as in `input.docs.owner`"
        raise untranslatable("a whole row cannot be tested", location, hint)
    hint = "check its spelling. If it is a relation, test one of its columns"
    raise untranslatable(f"the table has no column `{key}`", location, hint)


def _no_relation(key: str, kind: str, location: Location) -> RegoError:
    hint = (
        "declare it in the model or the `Table`. Where there is none, as over REST, "
        "join the other table in the query and make it an unknown too"
    )
    return untranslatable(f"the table has no {kind} relation `{key}`", location, hint)


def _unordered(what: str, location: Location) -> RegoError:
    message = f"a database does not order {what} as Rego does"
    return untranslatable(message, location, "list the values, and test the column with `in`")
