"""The `object.*` built-ins. OPA declares most of their results as `any`, so these do too."""

from collections.abc import Container

from regate.compat.limits import check_time, paced
from regate.rego.builtins.registry import builtin, wrong_element
from regate.rego.errors import EVAL_TYPE_ERROR, BuiltinError
from regate.rego.values import Array, Object, Set, Value, equal, make_set, to_key, type_name


class MismatchError(BuiltinError):
    """Operands that are each of a right type, but not together."""

    code = EVAL_TYPE_ERROR


@builtin("object.get")
def get(entries: Object, key: Value, default: Value) -> Value:
    if type(key) is str:
        return entries.get(key, default)
    if type(key) is not list:
        return entries.get(to_key(key), default)
    node: Value = entries
    for step in key:
        if type(node) is dict:
            try:
                node = node[step if type(step) is str else to_key(step)]
            except KeyError:
                return default
        elif type(node) is list and type(step) is int and 0 <= step < len(node):
            node = node[step]
        elif type_name(node) == "set" and to_key(step) in node:
            node = step
        else:
            return default
    return node


@builtin("object.keys")
def keys(entries: Object) -> Set:
    return frozenset(entries)


@builtin("object.filter")
def keep(entries: Object, names: Object | Set | Array) -> Value:
    kept = _key_set(names)
    return {key: item for key, item in paced(entries.items()) if key in kept}


@builtin("object.remove")
def remove(entries: Object, names: Object | Set | Array) -> Value:
    removed = _key_set(names)
    return {key: item for key, item in paced(entries.items()) if key not in removed}


def _key_set(names: Object | Set | Array) -> Container[Value]:
    return make_set(paced(names)) if isinstance(names, list) else names


@builtin("object.union")
def union(base: Object, overrides: Object) -> Value:
    merged = base.copy()
    _merge_into(merged, overrides)
    return merged


@builtin("object.union_n")
def union_all(objects: list[Object]) -> Value:
    merged: Object = {}
    for entries in paced(objects):
        if type(entries) is not dict:
            raise wrong_element(1, objects, entries, "object")
        _merge_into(merged, entries)
    return merged


def _merge_into(merged: Object, overrides: Object) -> None:
    for key, item in paced(overrides.items()):
        if key in merged and type_name(item) == type_name(merged[key]) == "object":
            item = union(merged[key], item)
        merged[key] = item


@builtin("object.subset")
def subset(whole: Array | Object | Set, part: Array | Object | Set) -> Value:
    if isinstance(whole, list) and isinstance(part, frozenset):
        return _array_covers(whole, part)
    if type(whole) is not type(part):
        raise MismatchError(
            "both arguments object.subset must be of the same type or array and set"
        )
    return _includes(whole, part)


def _includes(whole: Value, part: Value) -> bool:
    kind = type_name(whole)
    if kind != type_name(part):
        return False
    if kind == "object":
        return all(
            key in whole and _includes(whole[key], item) for key, item in paced(part.items())
        )
    if kind == "array":
        for start in range(len(whole) - len(part) + 1):
            check_time()
            if equal(whole[start : start + len(part)], part):
                return True
        return False
    return bool(part <= whole) if kind == "set" else equal(whole, part)


def _array_covers(items: Array, members: Set) -> bool:
    """OPA counts hits, repeated ones too: it finds `{1, 2}` in `[1, 1]`, and nothing in `[]`."""
    return bool(items) and sum(to_key(item) in members for item in paced(items)) >= len(members)
