"""The types of columns, and the value of its own type that a column is compared with.

Rego never takes "3" for 3, or 2.5 for 2, and databases and ORMs do. So a value is converted here,
exactly, before either sees it.
"""

import math
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from regate.compat.numbers import INT64
from regate.rego.values import Number, compare, number_text, parse_number, whole_number

_LARGEST_FLOAT = sys.float_info.max
_USE_A_PLAIN_COLUMN = "keep what the policy compares in a column of text or numbers"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class UnfitValueError(Exception):
    """A database cannot be given the value."""

    def __init__(self, message: str, hint: str = "check the value in the policy first") -> None:
        super().__init__(message)
        self.hint = hint


class Nearest(NamedTuple):
    """No value that the column can hold lies between `stored` and the one that was asked for."""

    stored: Any
    order: int = 0  # negative if `stored` is the smaller of the two, and 0 if they are equal


@dataclass(frozen=True, slots=True)
class ColumnType:
    name: str
    rego_type: str | None  # that a policy sees. None if it is not known
    nearest: Callable[[Any], Nearest | None]  # None if the value is not spelled as the type's are
    is_ordered: bool = True  # the database can sort it as Rego does
    shows_null: bool = True  # a policy sees `null` for NULL, and for nothing else


def choice(stored: Mapping[str, Any]) -> ColumnType:
    """An enumeration, by the strings that a policy sees."""
    nearest = {text: Nearest(value) for text, value in stored.items()}
    return ColumnType("an enumeration", "string", nearest.get, is_ordered=False)


def opaque(name: str, hint: str = _USE_A_PLAIN_COLUMN) -> ColumnType:
    """A type with no one form in JSON. Its columns can still be tested for NULL."""

    def refuse(_value: Any) -> Nearest:
        raise UnfitValueError(f"a column of type {name} can only be compared with null", hint)

    return ColumnType(name, None, refuse)


def converted(name: str) -> ColumnType:
    """A type that the application sees otherwise than the database holds it, as JSON's `null`."""
    return replace(opaque(name), shows_null=False)


def sendable_text(text: str) -> str:
    with suppress(UnicodeError):
        if b"\0" not in text.encode():
            return text
    raise UnfitValueError("a string with a NUL character, or that is not UTF-8, cannot be sent")


def timestamp(nanoseconds: int) -> datetime:
    """The first whole microsecond that is not earlier."""
    return _EPOCH + timedelta(microseconds=-(-nanoseconds // 1000))


def _integer(value: Number) -> Nearest:
    if type(value) is int and value in INT64:
        return Nearest(value)
    stored = min(max(value, INT64[0]), INT64[-1])
    whole = math.floor(getattr(stored, "ratio", stored))
    return Nearest(whole, compare(whole, value))


def _float(value: Number) -> Nearest:
    stored = float(min(max(value, -_LARGEST_FLOAT), _LARGEST_FLOAT))
    return Nearest(stored, compare(parse_number(repr(stored)), value))


def _decimal(value: Number) -> Nearest:
    text = number_text(value)
    if compare(parse_number(text), value):
        raise UnfitValueError("a number with no end to its digits cannot be sent")
    return Nearest(Decimal(text))


def _parsed(parse: Callable[[str], Any]) -> Callable[[str], Nearest | None]:
    def nearest(text: str) -> Nearest | None:
        with suppress(ValueError):
            if str(value := parse(text)) == text:
                return Nearest(value)
        return None

    return nearest


def _untyped(value: Any) -> Nearest:
    if type(value) is str:
        return Nearest(sendable_text(value))
    if type(value) is bool:
        return Nearest(value)
    whole = whole_number(value)
    nearest = _integer(whole) if whole is not None and whole in INT64 else _float(value)
    if nearest.order:
        hint = "round it in the policy, as with `floor`, or give the type of the column"
        raise UnfitValueError("a number that is no 64-bit integer or float cannot be sent", hint)
    return nearest


UNTYPED = ColumnType("unknown", None, _untyped)
TEXT = ColumnType("text", "string", lambda text: Nearest(sendable_text(text)))
BOOLEAN = ColumnType("a boolean", "boolean", Nearest, is_ordered=False)
INTEGER = ColumnType("an integer", "number", _integer)
FLOAT = ColumnType("a float", "number", _float)
DECIMAL = ColumnType("a decimal", "number", _decimal)
UUID_TEXT = ColumnType("a UUID", "string", _parsed(UUID), is_ordered=False)
# One time can be written in many ways, so it is compared only once it is parsed.
TIMESTAMP = opaque("timestamp", "or else compare `time.parse_rfc3339_ns` of it with a known time")
DATE = ColumnType("a date", "string", _parsed(date.fromisoformat))
