"""Values as Rego text, the form that `print`, `sprintf` and template strings use.

Messages take much of a denial's time, so the usual items are written here without a call.
"""

from collections.abc import Callable
from typing import Any

from regate.compat.limits import FEW_ITEMS, paced
from regate.compat.numbers import number_text
from regate.compat.strings import quote
from regate.rego.values.model import (
    Array,
    Object,
    Set,
    Value,
    sorted_items,
    sorted_members,
    type_name,
)

_BETWEEN_STRINGS = '", "'
_LARGE = 2**63


def rego_text(value: Value) -> str:
    return WRITERS.get(type(value), _scalar_text)(value)


def _scalar_text(value: Value) -> str:
    return "null" if type_name(value) == "null" else number_text(value)


def _array_text(items: Array, start: str = "[", end: str = "]") -> str:
    if len(items) > FEW_ITEMS:
        return f"{start}{', '.join(map(rego_text, paced(items)))}{end}"
    for item in items:
        if type(item) is not str:
            break
    else:
        letters = "".join(items)  # most often these are names, which need no escapes
        if items and letters.isprintable() and '"' not in letters and "\\" not in letters:
            return f'{start}"{_BETWEEN_STRINGS.join(items)}"{end}'
    texts = []
    for item in items:
        texts.append(WRITERS.get(type(item), _scalar_text)(item))
    return f"{start}{', '.join(texts)}{end}"


def _set_text(members: Set) -> str:
    return _array_text(sorted_members(members), "{", "}") if members else "set()"


def _object_text(entries: Object) -> str:
    is_simple = len(entries) <= FEW_ITEMS
    for key in entries if is_simple else ():
        if type(key) is not str or not key.isalnum():  # a letter or a digit needs no escape
            is_simple = False
    if not is_simple:
        texts = [f"{rego_text(key)}: {rego_text(item)}" for key, item in sorted_items(entries)]
        return f"{{{', '.join(texts)}}}"
    texts = []
    for key in sorted(entries) if len(entries) > 1 else entries:
        item = entries[key]
        kind = type(item)
        if kind is str and item.isalnum():
            texts.append(f'"{key}": "{item}"')
        elif kind is int and -_LARGE < item < _LARGE:
            texts.append(f'"{key}": {item}')
        else:
            texts.append(f'"{key}": {WRITERS.get(kind, _scalar_text)(item)}')
    return f"{{{', '.join(texts)}}}"


WRITERS: dict[type, Callable[[Any], str]] = {
    str: quote,
    int: number_text,
    bool: {True: "true", False: "false"}.__getitem__,
    list: _array_text,
    dict: _object_text,
    frozenset: _set_text,
}
