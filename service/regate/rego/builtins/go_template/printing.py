"""Go's `fmt` over the values of a template. `sprintf` supplies the verbs for scalars."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from regate.rego.builtins.sprintf import ArgumentCursor, parse_format
from regate.rego.builtins.sprintf_verbs import Spec, format_value
from regate.rego.runtime.context import Context

_PLAIN = Spec("v")


class JsonNumber(str):
    """A number from the variables. Go holds it as text, of a type of its own."""


class Byte(int):
    """What indexing a string gives."""


_GO_TYPES: dict[type, str] = {
    type(None): "<nil>",
    bool: "bool",
    int: "int",
    Byte: "uint8",
    float: "float64",
    str: "string",
    JsonNumber: "json.Number",
    list: "[]interface {}",
    dict: "map[string]interface {}",
}


def go_type(value: Any) -> str:
    return _GO_TYPES[type(value)]


def plain_text(value: Any) -> str:
    return str(value) if isinstance(value, str) else _format(_PLAIN, value)


def spaced_text(values: Sequence[Any]) -> str:
    """Go's `Sprint`, which puts a space between two operands if neither is a string."""
    texts = []
    for index, value in enumerate(values):
        apart = index and not isinstance(value, str) and not isinstance(values[index - 1], str)
        texts.append(f" {plain_text(value)}" if apart else plain_text(value))
    return "".join(texts)


def printf(context: Context, template: str, arguments: list[Any]) -> str:
    cursor = _TemplateCursor(context, arguments)
    pieces = [
        each if isinstance(each, str) else cursor.render(each) for each in parse_format(template)
    ]
    return "".join(pieces) + cursor.leftovers()


class _TemplateCursor(ArgumentCursor):
    def __init__(self, context: Context, arguments: list[Any]) -> None:
        super().__init__([each if type(each) is int else "" for each in arguments])
        self._context = context
        self._values = arguments
        self._size = 0

    def _render_verb(self, spec: Spec, bad_index: bool) -> str:
        if spec.verb in ("", "%") or bad_index or self._next >= len(self._values):
            return super()._render_verb(spec, bad_index)
        value = self._values[self._next]
        self._next += 1
        # The width and the precision apply to every element of a collection.
        padding = max(spec.width or 0, spec.precision or 0)
        self._context.reserve(self._size + padding * _count_scalars(value))
        text = _format(spec, value)
        self._size += len(text)
        return text

    def leftovers(self) -> str:
        if not super().leftovers():
            return ""
        texts = [_typed(_PLAIN, value) for value in self._values[self._next :]]
        return f"%!(EXTRA {', '.join(texts)})"


def _count_scalars(value: Any) -> int:
    if type(value) is dict:
        return len(value) + sum(map(_count_scalars, value.values()))
    return sum(map(_count_scalars, value)) if type(value) is list else 1


def _typed(spec: Spec, value: Any) -> str:
    return "<nil>" if value is None else f"{go_type(value)}={_format(spec, value)}"


def _format(spec: Spec, value: Any) -> str:
    if spec.verb == "T":
        return spec.pad(go_type(value)[: spec.precision])
    if isinstance(value, list | dict):
        return _format_collection(spec, value)
    if value is None or type(value) is bool:
        if spec.verb == "v" or (spec.verb == "t" and value is not None):
            return spec.pad("<nil>" if value is None else str(value).lower())
    elif type(value) not in (JsonNumber, Byte):
        return format_value(spec, value)
    elif spec.verb in ("vsqxX" if type(value) is JsonNumber else "vdboOxXcqU"):
        return format_value(spec, str(value) if type(value) is JsonNumber else int(value))
    return f"%!{spec.verb}({_typed(replace(spec, verb='v'), value)})"


def _format_collection(spec: Spec, value: list[Any] | dict[str, Any]) -> str:
    as_source = spec.verb == "v" and "#" in spec.flags

    def element(item: Any) -> str:
        if item is None:
            return "interface {}(nil)" if as_source else "<nil>"
        return _format(spec, item)

    if isinstance(value, list):
        texts = list(map(element, value))
    else:
        texts = [f"{element(key)}:{element(value[key])}" for key in sorted(value)]
    if as_source:
        return f"{go_type(value)}{{{', '.join(texts)}}}"
    return f"{'map' if isinstance(value, dict) else ''}[{' '.join(texts)}]"
