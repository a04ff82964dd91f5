"""The border between Rego values and the plain JSON values that callers give and get."""

from typing import Any

from regate.compat.limits import FEW_ITEMS, paced
from regate.rego.values.json_text import string_keyed
from regate.rego.values.model import PLAIN_KEY_TYPES, Key, Value, sorted_keys, type_name

_SCALAR_TYPES = PLAIN_KEY_TYPES | {bool}


def to_plain(value: Value) -> Any:
    """A copy as plain JSON: sets become sorted lists, and every key a string."""
    kind = type(value)
    if kind is list:
        items = []
        for item in value if len(value) <= FEW_ITEMS else paced(value):
            items.append(item if type(item) in _SCALAR_TYPES else to_plain(item))
        return items
    if kind is dict:
        if not value:
            return {}
        entries = value.copy()
        for key in value:
            if type(key) is not str:
                return {key: to_plain(item) for key, item in string_keyed(value).items()}
            if type(value[key]) not in _SCALAR_TYPES:
                entries[key] = to_plain(value[key])
        return entries
    if kind is frozenset:
        members = []
        for key in sorted_keys(value) if len(value) > 1 else value:
            members.append(to_plain(key.value) if type(key) is Key else key)
        return members
    type_name(value)
    return value
