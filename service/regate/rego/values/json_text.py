"""Values as plain JSON for callers, and as JSON text in the very bytes that OPA writes."""

import re
from json.encoder import encode_basestring
from typing import Any

from regate.compat.limits import FEW_ITEMS, LONG_TEXT, in_pieces, paced
from regate.compat.numbers import number_text
from regate.compat.patterns import lazy_pattern
from regate.rego.values.model import (
    SCALAR_TYPES,
    Key,
    Object,
    Value,
    sorted_items,
    sorted_keys,
    sorted_members,
    type_name,
)

_ESCAPED_BY_GO = lazy_pattern("[<>&\u2028\u2029\ud800-\udfff]")


def json_text(value: Value) -> str:
    kind = type(value)
    if kind is str:
        return json_string(value)
    if kind is dict:
        entries = (
            sorted(string_keyed(value).items())
            if len(value) <= FEW_ITEMS
            else paced(sorted_items(string_keyed(value)))
        )
        return f"{{{','.join([f'{json_string(key)}:{json_text(item)}' for key, item in entries])}}}"
    if kind is list:
        items = value if len(value) <= FEW_ITEMS else paced(value)
        return f"[{','.join(map(json_text, items))}]"
    if kind is frozenset:
        return json_text(sorted_members(value))
    if kind is bool:
        return "true" if value else "false"
    return "null" if type_name(value) == "null" else number_text(value)


def json_string(text: str) -> str:
    if len(text) > LONG_TEXT:
        return f'"{"".join(json_string(piece)[1:-1] for piece in in_pieces(text))}"'
    return _ESCAPED_BY_GO.sub(_escape, encode_basestring(text))


def string_keyed(entries: Object) -> dict[str, Value]:
    """The object with each key that is not a string replaced by its JSON text.

    Where keys then collide, as in `{1: "a", "1": "b"}`, the last in Rego's order wins.
    """
    for key in entries:
        if type(key) is not str:
            return {k if type(k) is str else json_text(k): v for k, v in sorted_items(entries)}
    return entries


def _escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\u{code:04x}" if code < 0xD800 else "\\ufffd"


def to_plain(value: Value) -> Any:
    """A copy as plain JSON: sets become sorted lists, and every key a string."""
    kind = type(value)
    if kind is list:
        if not value:
            return []
        items = []
        for item in value if len(value) <= FEW_ITEMS else paced(value):
            items.append(item if type(item) in SCALAR_TYPES else to_plain(item))
        return items
    if kind is dict:
        if not value:
            return {}
        entries = value.copy()
        for key, item in value.items():
            if type(key) is not str:
                return {key: to_plain(item) for key, item in string_keyed(value).items()}
            if type(item) is not str and type(item) not in SCALAR_TYPES:
                entries[key] = to_plain(item)
        return entries
    if kind is frozenset:
        members = sorted_keys(value) if len(value) > 1 else [*value]
        for member in members:
            if type(member) is Key:
                return [to_plain(key.value) if type(key) is Key else key for key in members]
        return members
    type_name(value)
    return value
