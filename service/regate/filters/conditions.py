"""What a rule demands of a row, in Rego's meaning and before any table is known.

A row is an object. A NULL column is `null`, a to-one relation is an object or `null`, and a
to-many relation is an array. A test is false if its field is undefined, which it is when the way
to it leads through a `null`.
"""

from typing import Literal, TypeAlias

from msgspec import Struct

from regate.rego.location import Location

Scalar: TypeAlias = str | int | float | bool | None
Operator: TypeAlias = Literal["eq", "ne", "lt", "lte", "gt", "gte"]
Position: TypeAlias = Literal["startswith", "endswith", "contains"]


class Field(Struct, frozen=True):
    row: str | int  # the name of a table, or the number of the `Some` that gives the row
    keys: tuple[str, ...]  # to-one relations, and then any member. Empty for the row itself


class Defined(Struct, frozen=True):
    field: Field
    location: Location


class Truthy(Struct, frozen=True):
    """Anything but `false`, so `null` too."""

    field: Field
    location: Location


class Compare(Struct, frozen=True):
    field: Field
    operator: Operator
    operand: Scalar | Field
    location: Location
    as_index: bool = False  # the field is the index of an array, which 1.0 cannot be


class Member(Struct, frozen=True):
    field: Field
    values: tuple[Scalar, ...]
    location: Location
    as_index: bool = False


class Substring(Struct, frozen=True):
    field: Field
    position: Position
    text: str
    location: Location


class Period(Struct, frozen=True):
    """The field is a time in RFC 3339, from `first` to `last` nanoseconds after 1970 began."""

    field: Field
    first: int
    last: int
    location: Location


class Some(Struct, frozen=True):
    """The field is a to-many relation, with a row for which the body holds."""

    field: Field
    row: int
    body: "Condition"
    location: Location


class And(Struct, frozen=True):
    parts: tuple["Condition", ...]


class Or(Struct, frozen=True):
    parts: tuple["Condition", ...]


class Not(Struct, frozen=True):
    part: "Condition"


Test: TypeAlias = Defined | Truthy | Compare | Member | Substring | Period
Condition: TypeAlias = Test | Some | And | Or | Not

ALWAYS, NEVER = And(()), Or(())
