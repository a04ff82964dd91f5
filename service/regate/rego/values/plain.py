"""The border between Rego values and the plain JSON values that callers give and get."""

from typing import Any

from regate.rego.values.json_text import string_keyed
from regate.rego.values.model import PLAIN_KEY_TYPES, Value, from_key, sorted_keys, type_name

_SCALAR_TYPES = PLAIN_KEY_TYPES | {bool}


def to_plain(value: Value) -> Any:
    """A copy as plain JSON: sets become sorted lists, and every key a string."""
    kind = type(value)
    if kind is dict:
        return {
            key: item if type(item) in _SCALAR_TYPES else to_plain(item)
            for key, item in string_keyed(value).items()
        }
    if kind is list:
        return [item if type(item) in _SCALAR_TYPES else to_plain(item) for item in value]
    if kind is frozenset:
        return [to_plain(from_key(key)) for key in sorted_keys(value)] if value else []
    type_name(value)
    return value
