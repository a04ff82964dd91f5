"""Reading JSON and callers' Python objects as Rego values, and writing results as JSON."""

import json
import math
from codecs import BOM_UTF8
from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from decimal import Decimal
from enum import Enum
from gc import get_referents
from typing import Any, NoReturn

import msgspec

from regate.compat.strings import quote, valid_text
from regate.rego.values.invisible import FALSE_SPACE, character_name
from regate.rego.values.json_pieces import PIECE_BYTES, decode_in_pieces
from regate.rego.values.json_text import json_text
from regate.rego.values.model import Key, Value, make_set
from regate.rego.values.numbers import (
    EXACT_FLOAT_BOUND,
    Exact,
    Number,
    NumberTooBigError,
    parse_number,
)

MAX_DEPTH = 256

_CONTAINER_TYPES = frozenset({dict, list})
_READY_TYPES = frozenset({str, int, bool, type(None), Exact})


class DecodeError(ValueError):
    """Text or an object that is no Rego value. `line` and `column` count from 1."""

    def __init__(self, message: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(message, line, column)
        self.message = message
        self.line = line
        self.column = column

    def __str__(self) -> str:
        if self.line is None:
            return self.message
        column = "" if self.column is None else f", column {self.column}"
        return f"line {self.line}{column}: {self.message}"


class LimitError(DecodeError):
    """A document that may be well formed, but is too deep, or too large with its aliases."""


def too_deep(max_depth: int) -> str:
    return f"nested more than {max_depth} levels deep"


def _spelling(number: object) -> msgspec.Raw:
    if type(number) is not Exact:
        raise TypeError(f"{type(number).__name__} is not JSON")
    return msgspec.Raw(number.text)


_decode = msgspec.json.Decoder(float_hook=parse_number).decode
_encode = msgspec.json.Encoder(enc_hook=_spelling).encode


def decode_json(text: str | bytes, *, max_depth: int = MAX_DEPTH) -> Value:
    """The value of a JSON text. Numbers keep their spelling, except that `-0` is `0`."""
    try:
        if len(text) <= 2 * max_depth:  # too short to be too deep
            return _decode(text)
        if len(text) <= 4 * PIECE_BYTES:
            return _decode_whole(text, max_depth)
        wire = text.encode() if isinstance(text, str) else text
        return decode_in_pieces(wire.removeprefix(BOM_UTF8), _decode_whole, max_depth)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return decode_json_verbatim(text, max_depth=max_depth)


def _decode_whole(text: str | bytes, max_depth: int) -> Value:
    try:
        value = _decode(text)
    except msgspec.DecodeError:
        raise ValueError from None
    if _count_brackets(text) > max_depth:
        _check_depth(value, max_depth)
    return value


def decode_json_verbatim(text: str | bytes, *, max_depth: int = MAX_DEPTH) -> Value:
    """Slower, for what msgspec refuses or respells. It also says where a fault is."""
    try:
        value = json.loads(
            text.removeprefix("\ufeff") if isinstance(text, str) else text,
            parse_float=parse_number,
            parse_int=parse_number,
            parse_constant=_refuse_constant,
            object_hook=lambda each: each,  # lets other threads run
        )
    except json.JSONDecodeError as error:
        complaint = error.msg.removesuffix(" at").removesuffix(" starting")
        message = f"invalid JSON: {complaint[0].lower()}{complaint[1:]}"
        if found := FALSE_SPACE.match(error.doc, error.pos):
            message += f", but found {character_name(found[0])}"
        raise DecodeError(message, error.lineno, error.colno) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DecodeError(f"the text is not valid {error.encoding.upper()}", line) from None
    except RecursionError:
        raise LimitError(too_deep(max_depth)) from None
    except ValueError as error:
        kind = LimitError if isinstance(error, NumberTooBigError) else DecodeError
        raise kind(f"invalid JSON: {error}") from None
    _check_depth(value, max_depth)
    return _with_valid_text(value)


def encode_json(plain: Any) -> bytes:
    """Compact JSON for a result of `to_plain`."""
    try:
        return _encode(plain)
    except ValueError:  # bytes that are not UTF-8, or an integer of thousands of digits
        return json_text(plain).encode()


def _count_brackets(text: str | bytes) -> int:
    if isinstance(text, str):
        return text.count("{") + text.count("[")
    return text.count(b"{") + text.count(b"[")


def _check_depth(value: Value, max_depth: int) -> None:
    level = [value] if type(value) in _CONTAINER_TYPES else []
    for _ in range(max_depth):
        # One call lists the children of a whole level, several times faster than a loop.
        level = [child for child in get_referents(*level) if type(child) in _CONTAINER_TYPES]
        if not level:
            return
    if level:
        raise LimitError(too_deep(max_depth))


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def _with_valid_text(value: Value) -> Value:
    kind = type(value)
    if kind is dict:
        return dict(zip(map(valid_text, value), map(_with_valid_text, value.values()), strict=True))
    if kind is list:
        return list(map(_with_valid_text, value))
    return valid_text(value) if kind is str else value


class _NotJsonError(Exception):
    """Gathers its path, innermost step first, on the way out."""

    def __init__(self, complaint: str) -> None:
        self.complaint = complaint
        self.steps: list[str | int] = []

    def describe(self) -> str:
        path = "".join(
            f"[{step}]" if isinstance(step, int) else _field_step(step)
            for step in reversed(self.steps)
        )
        return f"{self.complaint}, at {path.removeprefix('.')}" if path else self.complaint


def _field_step(name: str) -> str:
    return f".{name}" if name.isidentifier() else f"[{quote(name)}]"


def normalise(obj: object, *, max_depth: int = MAX_DEPTH) -> Value:
    """A copy of a caller's object, made of exactly the types that Rego values have."""
    try:
        return _normalise(obj, max_depth)
    except _NotJsonError as error:
        raise DecodeError(error.describe()) from None
    except RecursionError:
        raise LimitError(f"{too_deep(max_depth)}, or contains itself") from None


def _normalise(obj: Any, room: int) -> Value:
    if type(obj) in _READY_TYPES:
        return obj
    if isinstance(obj, Enum):
        return _normalise(obj.value, room)
    if isinstance(obj, str):
        return str.__str__(obj)
    if isinstance(obj, int):
        return int(obj)
    if isinstance(obj, float | Decimal):
        return _normalise_number(obj)
    if type(obj) is Key:  # a member of a set that is a Rego value already
        return obj.value
    if not isinstance(obj, dict | list | tuple | Mapping | AbstractSet):
        raise _NotJsonError(f"a value of type {type(obj).__name__} is not JSON")
    if room == 0:
        raise RecursionError
    if isinstance(obj, AbstractSet):
        return make_set([_normalise(member, room - 1) for member in obj])
    if isinstance(obj, list | tuple):
        steps, items = range(len(obj)), list(obj)
        return _normalise_items(steps, items, room - 1)
    keys = [key if type(key) is str else _normalise_key(key) for key in obj]
    return dict(zip(keys, _normalise_items(keys, list(obj.values()), room - 1), strict=True))


def _normalise_items(steps: range | list[str], items: list[Any], room: int) -> list[Value]:
    for index, item in enumerate(items):
        if type(item) not in _READY_TYPES:
            try:
                items[index] = _normalise(item, room)
            except _NotJsonError as error:
                error.steps.append(steps[index])
                raise
    return items


def _normalise_key(key: object) -> str:
    name = key.value if isinstance(key, Enum) else key
    if not isinstance(name, str):
        raise _NotJsonError(f"a key of type {type(key).__name__} is not JSON")
    return str.__str__(name)


def _normalise_number(number: float | Decimal) -> Number:
    if type(number) is float and abs(number) < EXACT_FLOAT_BOUND:
        return number
    if not (number.is_finite() if isinstance(number, Decimal) else math.isfinite(number)):
        raise _NotJsonError(f"{number} is not a JSON number")
    try:
        return parse_number(str(number) if isinstance(number, Decimal) else float.__repr__(number))
    except ValueError as error:
        raise _NotJsonError(str(error)) from None
