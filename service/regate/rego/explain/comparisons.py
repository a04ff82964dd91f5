"""Findings about comparisons: types that never agree, and the place where two values differ."""

import re
from itertools import islice

from regate.rego.explain.explanation import Note
from regate.rego.explain.wording import a_type, brief, subscript
from regate.rego.runtime.access import lookup, unordered_values_of
from regate.rego.values import (
    COLLECTION_TYPES,
    UNDEFINED,
    Value,
    compare,
    equal,
    from_key,
    sorted_keys,
    to_key,
    type_name,
)

_NUMERAL = re.compile(r"-?\d{1,30}(\.\d{1,30})?")
_MOST_ITEMS = 1000
_READ_AT_A_GLANCE = 24


def ordering_note(left: Value, right: Value) -> Note | None:
    """Notes a `<`, `<=`, `>` or `>=` across types, or between numbers written as strings."""
    if type_name(left) != type_name(right):
        low, high = (left, right) if compare(left, right) < 0 else (right, left)
        rule = f"{a_type(high)} is always greater than {a_type(low)}"
        return Note("types", f"{_mixed(left, right)}, and {rule}", suspect=True)
    if type(left) is str and _NUMERAL.fullmatch(left) and _NUMERAL.fullmatch(right):
        text = f"{brief(left)} and {brief(right)} are strings, so they compare letter by letter"
        return Note("types", text, suspect=True)
    return None


def equality_note(left: Value, right: Value) -> Note | None:
    if equal(left, right) or left is None or right is None:
        return None
    path, left, right = _first_difference(left, right)
    at = f"at {path}, " if path else ""
    if left is UNDEFINED or right is UNDEFINED:
        side, value = ("right", right) if left is UNDEFINED else ("left", left)
        return Note("difference", f"only the {side} side has {path}, which is {brief(value)}")
    if type_name(left) != type_name(right):
        # `x == false` and `x != ""` are usual ways to ask about a value of any type.
        suspect = _look_alike(left, right) or bool(left and right)
        return Note("types", f"{at}{_mixed(left, right)}, and they are never equal", suspect)
    if _look_alike(left, right):
        text = f"{at}{brief(left)} and {brief(right)} differ only in case or spaces"
        return Note("difference", text, suspect=True)
    if type(left) is frozenset and left and right:
        side, extra = ("left", left - right) if left - right else ("right", right - left)
        member = brief(from_key(sorted_keys(extra)[0]))
        return Note("difference", f"{at}only the {side} side has {member}")
    if path:
        return Note("difference", f"{at}{brief(left)} is not {brief(right)}")
    return None


def membership_note(item: Value, collection: Value) -> Note | None:
    """Notes the likely reason why `item in collection` is false."""
    if type(collection) not in COLLECTION_TYPES:
        text = f"{brief(collection)} is {a_type(collection)}, in which `in` finds nothing"
        return Note("types", text, suspect=collection is not None)
    if type(collection) is dict and to_key(item) in collection:
        text = f"{brief(item)} is a key of the object, and `in` looks at its values"
        return Note("types", text, suspect=True)
    for member in islice(unordered_values_of(collection), _MOST_ITEMS):
        if _look_alike(item, member):
            return equality_note(item, member)
    return None


def truth_note(value: Value) -> Note | None:
    """Notes a condition that holds although its value looks false, such as `0` or `""`."""
    if value is None or (type(value) is str and value.lower() in ("", "false")) or equal(value, 0):
        text = f"{brief(value)} counts as true: only false and undefined fail"
        return Note("types", text, suspect=True)
    return None


def _mixed(left: Value, right: Value) -> str:
    first, second = (
        "null" if value is None else f"the {type_name(value)} {brief(value, 40)}"
        for value in (left, right)
    )
    return f"{first} is compared with {second}"


def _look_alike(left: Value, right: Value) -> bool:
    if type(left) in COLLECTION_TYPES or type(right) in COLLECTION_TYPES:
        return {type(left), type(right)} == {list, frozenset}
    first, second = ((v if type(v) is str else brief(v)).strip().lower() for v in (left, right))
    return first == second


def _first_difference(left: Value, right: Value) -> tuple[str, Value, Value]:
    """Small values are left whole, unless what differs in them is easily missed."""
    path, whole = "", ("", left, right)
    while type(left) is type(right) and type(left) in (list, dict):
        if type(left) is list:
            keys = list(range(max(len(left), len(right))))
        else:
            keys = [from_key(key) for key in sorted_keys(left | right)]
        key = next(key for key in keys if not _same(lookup(left, key), lookup(right, key)))
        path, left, right = path + subscript(key), lookup(left, key), lookup(right, key)
    is_small = max(len(brief(side)) for side in whole[1:]) <= _READ_AT_A_GLANCE
    is_subtle = left is not UNDEFINED and right is not UNDEFINED and _look_alike(left, right)
    return whole if is_small and not is_subtle else (path, left, right)


def _same(left: Value, right: Value) -> bool:
    return left is not UNDEFINED and right is not UNDEFINED and equal(left, right)
