"""Values, paths and source, cut short for a reader. The work does not grow with a value's size."""

import re
from collections.abc import Iterator, Sequence

from regate.rego.location import Location
from regate.rego.values import (
    COLLECTION_TYPES,
    UNDEFINED,
    Value,
    quote,
    rego_text,
    sorted_items,
    sorted_members,
    type_name,
)

_ARGUMENT_WIDTH, _VALUE_WIDTH, _SOURCE_WIDTH = 30, 72, 90
_TOO_MANY_TO_SORT = 10_000
# A token's signature is what makes it usable, and tells a reader nothing.
_SIGNED_TOKEN = re.compile(r"(eyJ[\w-]{0,9})[\w-]*\.[\w-]+\.[\w-]*")
_LINE_BREAK = re.compile(r"[ \t]*(?:#[^\"`\n]*)?\r?\n\s*")


def brief(value: Value, width: int = _VALUE_WIDTH) -> str:
    if value is UNDEFINED:
        return "undefined"
    text = ""
    for piece in _pieces(value, width):
        text += piece
        if len(text) > width:
            is_collection = type(value) in COLLECTION_TYPES
            return clip(text, width) + (f" ({counted(len(value), 'item')})" * is_collection)
    return text


def _pieces(value: Value, width: int) -> Iterator[str]:
    kind = type(value)
    if kind is str:
        yield quote(_SIGNED_TOKEN.sub(r"\1...", value[: width + 1]))
    elif kind not in COLLECTION_TYPES or not value:
        yield rego_text(value)
    elif kind is not list and len(value) > _TOO_MANY_TO_SORT:
        yield f"{a_type(value)} of {len(value):,} items"
    else:
        opening, closing = "[]" if kind is list else "{}"
        items = sorted_members(value) if kind is frozenset else value
        for index, item in enumerate(sorted_items(value) if kind is dict else items):
            yield ", " if index else opening
            if kind is dict:
                yield from _pieces(item[0], width)
                yield ": "
            yield from _pieces(item[1] if kind is dict else item, width)
        yield closing


def argument(value: Value) -> str:
    """Shorter still, to stand between a function's parentheses."""
    text = brief(value, _ARGUMENT_WIDTH)
    if len(text) <= _ARGUMENT_WIDTH or type(value) is str:
        return text
    return "[...]" if type(value) is list else "{...}"


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def source(location: Location, width: int = _SOURCE_WIDTH) -> str:
    """The Rego at a location, on one line."""
    return clip(_LINE_BREAK.sub(" ", location.text[: 20 * width]).strip(), width)


def subscript(key: Value) -> str:
    is_name = type(key) is str and key.isidentifier() and len(key) <= _VALUE_WIDTH
    return f".{key}" if is_name else f"[{brief(key)}]"


def a_type(value: Value) -> str:
    name = type_name(value)
    return name if name == "null" else f"{'an' if name[0] in 'ao' else 'a'} {name}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listing(items: Sequence[str], *, more: bool = False) -> str:
    *most, last = [*items, "others"] if more else items
    return f"{', '.join(most)} and {last}" if most else last
