"""Go's `fmt` over the values of a template. `compat.fmt` supplies the verbs for scalars."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from regate.compat.fmt import Printer, Spec, format_value
from regate.compat.limits import reserve

NO_VALUE = "<no value>"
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


class TemplatePrinter(Printer):
    def format(self, spec: Spec, argument: Any) -> str:
        # The width and the precision apply to every element of a collection.
        padding = max(spec.width or 0, spec.precision or 0)
        reserve(self.length + padding * _count_scalars(argument))
        return _format(spec, argument)

    def with_type(self, argument: Any) -> str:
        return _typed(_PLAIN, argument)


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
