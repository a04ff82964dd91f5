"""Spells a predicate as UCAST, a tree of conditions that adapters turn into queries."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from regate.filters.column_types import UNTYPED
from regate.filters.errors import untranslatable
from regate.filters.predicates import (
    FALSE,
    OPPOSITE,
    All,
    AnyOf,
    Column,
    Comparison,
    Exists,
    InList,
    IsNull,
    Like,
    Predicate,
    Test,
)
from regate.rego.errors import RegoError
from regate.rego.location import Location

Node: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Variant:
    """What the adapters of one kind understand, beyond `and`, `or` and comparisons with values."""

    name: str
    has_in: bool = True
    has_not: bool = True
    has_substrings: bool = True
    has_field_references: bool = True
    wildcards: str = ""  # the characters that it hands to LIKE unescaped


VARIANTS = {
    each.name: each
    for each in (
        Variant("all"),
        Variant("prisma", has_field_references=False, wildcards="%_\\"),
        Variant("linq", has_not=False, has_substrings=False, has_field_references=False),
        Variant(
            "minimal", has_in=False, has_not=False, has_substrings=False, has_field_references=False
        ),
    )
}


@dataclass(frozen=True, slots=True)
class Name:
    """The source of a column or a relation."""

    text: str
    is_ambiguous: bool = False  # one of its keys holds a dot, which would be read as a separator
    row: "RelatedRow | None" = None  # that it is relative to


@dataclass(slots=True, eq=False)
class RelatedRow:
    """UCAST has no schema, so a member is whatever the policy uses it as."""

    name: Name
    to_many: bool

    def column(self, name: str) -> Column:
        return Column(Name(name, "." in name, self), UNTYPED)

    def relation(self, name: str, *, to_many: bool) -> "RelatedRow":
        return RelatedRow(self.column(name).source, to_many)


@dataclass(frozen=True, slots=True)
class TableRow:
    table: str

    def column(self, name: str) -> Column:
        return Column(Name(f"{self.table}.{name}", "." in self.table + name), UNTYPED)

    def relation(self, name: str, *, to_many: bool) -> RelatedRow:
        return RelatedRow(self.column(name).source, to_many)


def write_ucast(predicate: Predicate, variant: Variant, row: RelatedRow | None = None) -> Node:
    if predicate is FALSE:  # not an empty `or`, which Prisma's adapter reads as no condition
        return _compound("not", [_compound("and", [])])
    if isinstance(predicate, All | AnyOf):
        parts = [write_ucast(part, variant, row) for part in predicate.parts]
        return _compound("and" if isinstance(predicate, All) else "or", parts)
    if isinstance(predicate, Exists):
        related: RelatedRow = predicate.row
        operator = (("is", "isNot"), ("some", "none"))[related.to_many][predicate.negated]
        name = _field_name(related.name, row, predicate.location)
        return _field(name, operator, write_ucast(predicate.body, variant, related))
    return _test(predicate, variant, row)


def _test(test: Test, variant: Variant, row: RelatedRow | None) -> Node:
    name, location = _field_name(test.column.source, row, test.location), test.location
    must_invert = test.negated and not variant.has_not
    match test:
        case IsNull():
            return _field(name, "ne" if test.negated else "eq", None)
        case Comparison(operator=operator, operand=operand):
            if isinstance(operand, Column):
                if not variant.has_field_references:
                    raise _unsupported("a comparison of two columns", variant, location)
                operand = {"field": _field_name(operand.source, row, location)}
            if must_invert:
                return _field(name, OPPOSITE[operator], operand)
            node = _field(name, operator, operand)
        case InList(values=values):
            if must_invert or not variant.has_in:
                operator, join = ("ne", "and") if test.negated else ("eq", "or")
                parts = [_field(name, operator, value) for value in values]
                return _compound(join, parts) if parts[1:] else parts[0]
            node = _field(name, "in", list(values))
        case Like(position=position, text=text):
            if not variant.has_substrings:
                raise _unsupported(f"`{position}`", variant, location)
            if wild := [each for each in variant.wildcards if each in text]:
                what = f"`{position}` with `{wild[0]}`, which would not be taken literally,"
                raise _unsupported(what, variant, location)
            node = _field(name, position, text)
    return _compound("not", [node]) if test.negated else node


def _field_name(name: Name, row: RelatedRow | None, location: Location) -> str:
    if name.is_ambiguous:
        message = "a name with a dot in it cannot be written in UCAST"
        raise untranslatable(message, location, "give the column another name in the policy")
    if name.row is not row:
        message = "within a relation, UCAST can only name the columns of the related row"
        raise untranslatable(message, location, "test the other column outside the loop")
    return name.text


def _field(name: str, operator: str, value: Any) -> Node:
    return {"field": name, "operator": operator, "type": "field", "value": value}


def _compound(operator: str, parts: list[Node]) -> Node:
    return {"operator": operator, "type": "compound", "value": parts}


def _unsupported(what: str, variant: Variant, location: Location) -> RegoError:
    message = f"{what} is unsupported for UCAST ({variant.name})"
    return untranslatable(message, location, "use `==` or `in` with known values, or ask for SQL")
