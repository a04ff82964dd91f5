"""The functions that Go predefines for templates."""

from collections.abc import Callable, Iterator
from inspect import signature
from typing import Any

from regate.compat.fmt import parse_format
from regate.compat.limits import reserve
from regate.compat.strings import bytes_string, string_bytes
from regate.compat.template.printing import (
    NO_VALUE,
    Byte,
    TemplatePrinter,
    go_type,
    plain_text,
    spaced_text,
)
from regate.compat.url import escape_query

_HTML = str.maketrans(
    {'"': "&#34;", "'": "&#39;", "&": "&amp;", "<": "&lt;", ">": "&gt;", "\0": "\ufffd"}
)


class CallError(Exception):
    """A command of a pipeline failed."""


def call(name: str, operands: Iterator[Any]) -> Any:
    if name in ("and", "or"):
        return _first_that_is(name == "or", operands)
    arguments = list(operands)
    if name == "printf":
        if not arguments or type(arguments[0]) is not str:
            raise CallError("printf needs a string as its format")
        result = TemplatePrinter(arguments[1:]).print(parse_format(arguments[0]))
    else:
        try:
            _SIGNATURES[name].bind(*arguments)
        except TypeError:
            raise CallError(f"wrong number of args for {name}") from None
        reserve(sum(len(each) for each in arguments if isinstance(each, str)))
        result = _FUNCTIONS[name](*arguments)
    if isinstance(result, str):
        reserve(len(result))
    return result


def _first_that_is(truth: bool, operands: Iterator[Any]) -> Any:
    """The first operand with this truth, or else the last. Later ones are not evaluated."""
    seen = []
    for operand in operands:
        seen = [operand]
        if bool(operand) is truth:
            break
    if not seen:
        raise CallError(f"wrong number of args for {'or' if truth else 'and'}")
    return seen[0]


def _kind(value: Any) -> type:
    return next((kind for kind in (bool, int, str) if isinstance(value, kind)), type(value))


def _incompatible(left: Any, right: Any) -> CallError:
    return CallError(f"incompatible types for comparison: {go_type(left)} and {go_type(right)}")


def _equal(left: Any, right: Any) -> bool:
    if left is None or right is None:
        return left is right
    if _kind(left) is not _kind(right):
        raise _incompatible(left, right)
    if isinstance(left, list | dict):
        raise CallError(f"non-comparable type {go_type(left)}")
    return bool(left == right)


def _less(left: Any, right: Any) -> bool:
    if not {_kind(left), _kind(right)} <= {int, float, str}:
        raise CallError("invalid type for comparison")
    if _kind(left) is not _kind(right):
        raise _incompatible(left, right)
    return bool(left < right)


def _sequence(value: Any, use: str) -> bytes | list[Any]:
    if isinstance(value, str):
        return string_bytes(value)
    if type(value) is not list:
        raise CallError(f"can't {use} item of type {go_type(value)}")
    return value


def _position(index: Any, last: int) -> int:
    if _kind(index) is not int:
        raise CallError(f"cannot index slice/array with type {go_type(index)}")
    if not 0 <= index <= last:
        raise CallError(f"index out of range: {index}")
    return int(index)


def _index(value: Any, *indexes: Any) -> Any:
    if value is None:
        raise CallError("index of untyped nil")
    for index in indexes:
        if type(value) is dict:
            if type(index) is not str:
                raise CallError(f"value has type {go_type(index)}; should be string")
            value = value.get(index)
        else:
            items = _sequence(value, "index")
            item = items[_position(index, len(items) - 1)]
            value = Byte(item) if isinstance(items, bytes) else item
    return value


def _slice(value: Any, *indexes: Any) -> Any:
    items = _sequence(value, "slice")
    bounds = [_position(index, len(items)) for index in indexes]
    if len(bounds) > (2 if isinstance(items, bytes) else 3) or bounds != sorted(bounds):
        raise CallError("invalid slice index")
    part = items[bounds[0] if bounds else 0 : bounds[1] if len(bounds) > 1 else None]
    return type(value)(bytes_string(part)) if isinstance(part, bytes) else part


def _escapable(values: tuple[Any, ...]) -> str:
    return spaced_text([NO_VALUE if value is None else value for value in values])


def _for_javascript(char: str) -> str:
    if char in "\\'\"":
        return f"\\{char}"
    safe = char == "\x7f" or (char.isprintable() and char not in "<>&=")
    return char if safe else f"\\u{ord(char):04X}"


def _call_value(value: Any, *_: Any) -> Any:
    raise CallError(f"non-function of type {go_type(value)}")


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "not": lambda value: not value,
    "eq": lambda left, right, *others: any(_equal(left, each) for each in (right, *others)),
    "ne": lambda left, right: not _equal(left, right),
    "lt": _less,
    "le": lambda left, right: _less(left, right) or _equal(left, right),
    "gt": lambda left, right: _less(right, left),
    "ge": lambda left, right: not _less(left, right),
    "len": lambda value: len(value if type(value) is dict else _sequence(value, "measure")),
    "index": _index,
    "slice": _slice,
    "call": _call_value,
    "print": lambda *values: spaced_text(values),
    "println": lambda *values: " ".join(map(plain_text, values)) + "\n",
    "html": lambda *values: _escapable(values).translate(_HTML),
    "js": lambda *values: "".join(map(_for_javascript, _escapable(values))),
    "urlquery": lambda *values: escape_query(_escapable(values)),
}
_SIGNATURES = {name: signature(function) for name, function in _FUNCTIONS.items()}

FUNCTION_NAMES = frozenset({*_FUNCTIONS, "and", "or", "printf"})
