"""Subscripts and iteration, for the cases that generated code does not do inline."""

from collections.abc import Iterable, Sized

from regate.rego.values import (
    UNDEFINED,
    Array,
    Key,
    Value,
    sorted_items,
    sorted_keys,
    sorted_members,
    to_key,
    type_name,
)


def lookup(source: Value, key: Value) -> Value:
    kind = type(source)
    if kind is dict:
        return source.get(to_key(key), UNDEFINED)
    if kind is list:
        return source[key] if type(key) is int and 0 <= key < len(source) else UNDEFINED
    if kind is frozenset:
        return key if to_key(key) in source else UNDEFINED
    _refuse_foreign(source)
    return UNDEFINED


def lookup_stored(source: Value, key: Value) -> Value:
    """A subscript of base data, whose paths are text: `data.a[1]` and `data.a["1"]` agree."""
    if type(source) is dict and type(key) is int and key not in source:
        return source.get(str(key), UNDEFINED)
    if type(source) is list and type(key) is str and key.isascii() and key.isdigit():
        return lookup(source, int(key[:20]))
    return lookup(source, key)


def lookup_path(source: Value, keys: Iterable[Value]) -> Value:
    for key in keys:
        source = lookup(source, key)
    return source


def lookup_stored_path(source: Value, keys: Iterable[Value]) -> Value:
    for key in keys:
        source = lookup_stored(source, key)
    return source


def values_of(source: Value) -> Array:
    """What `source[_]` gives, in Rego's order. Nothing for a scalar."""
    kind = type(source)
    if kind is dict:
        return [source[key] for key in sorted_keys(source)]
    if kind is frozenset:
        return sorted_members(source)
    return unordered_values_of(source)


def entries_of(source: Value) -> list[tuple[Value, Value]]:
    """The keys and values that `source[key]` gives, in Rego's order."""
    kind = type(source)
    if kind is dict:
        return sorted_items(source)
    if kind is frozenset:
        return [(member, member) for member in values_of(source)]
    return unordered_entries_of(source)


def unordered_values_of(source: Value) -> Array:
    kind = type(source)
    if kind is dict:
        return list(source.values())
    if kind is frozenset:
        return [key.value if type(key) is Key else key for key in source] if source else []
    if kind is list:
        array: Array = source
        return array
    _refuse_foreign(source)
    return []


def unordered_entries_of(source: Value) -> list[tuple[Value, Value]]:
    kind = type(source)
    if kind is list:
        return list(enumerate(source))
    if kind is dict:
        return sorted_items(source) if Key in map(type, source) else list(source.items())
    if kind is frozenset:
        return [(member, member) for member in unordered_values_of(source)]
    _refuse_foreign(source)
    return []


def is_collection(value: Value) -> bool:
    return type_name(value) in ("array", "object", "set")


def has_items(value: Value) -> bool:
    return value is not UNDEFINED and is_collection(value) and len(value) > 0


def has_shape(value: Value, kind: type[Sized], length: int) -> bool:
    if type(value) is kind:
        return len(value) == length
    _refuse_foreign(value)
    return False


def _refuse_foreign(value: Value) -> None:
    """Raises for a foreign object, so that a tuple never passes for a value with no members."""
    if value is not UNDEFINED:
        type_name(value)
