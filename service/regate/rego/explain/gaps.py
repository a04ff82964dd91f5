"""Describes a path that leads nowhere, with the nearest one that exists."""

from difflib import SequenceMatcher
from itertools import islice

from regate.rego.explain.documents import Gap, Place
from regate.rego.explain.reasons import Note
from regate.rego.explain.wording import a_type, brief, listing, subscript
from regate.rego.values import UNDEFINED, Value

_LIKE, _MISTYPED = 0.7, 0.85  # `initContainers` is like `containers`, but no typo
_MOST_KEYS, _LISTED_KEYS, _LONGEST_KEY = 1000, 6, 100


def describe_gap(gap: Gap, *, written: bool) -> Note:
    """Only a key that is `written` in the policy can be a typo."""
    place, (key, *rest) = gap
    value = {} if place.node and place.value is UNDEFINED else place.value
    if value is UNDEFINED:
        return Note("missing", f"{place.path} is undefined: none was given", suspect=True)
    if type(value) not in (dict, list, frozenset):
        lack = "items" if key is UNDEFINED else f"{subscript(key)}"
        text = f"{place.path} is {_scalar(value)}, which has no {lack}"
        return Note("types", text, suspect=value is not None)
    if key is UNDEFINED:
        return Note("empty", f"{place.path} is empty")
    missing = f"{place.path}{subscript(key)} is undefined"
    if type(value) is list and type(key) is not int:
        text = f"{missing}: {place.path} is an array, whose keys are positions"
        return Note("types", text, suspect=True)
    names = _names(place, value)
    if type(key) is not str and brief(key) in names:
        text = f"{missing}; there is the string key {brief(brief(key))}"
        return Note("types", text, suspect=True)
    likeness, nearest = max(((_likeness(key, name), name) for name in names), default=(0, ""))
    if likeness < _MISTYPED and written and (elsewhere := _deeper(place.path, value, [key, *rest])):
        return Note("missing", f"{missing}; there is {elsewhere}", suspect=True)
    if likeness >= _LIKE:
        text = f"{missing}; there is {place.path}{subscript(nearest)}"
        return Note("missing", text, suspect=likeness >= _MISTYPED if written else likeness == 1)
    if type(value) is frozenset or not names:
        return Note("missing", f"{missing}; {place.path} is {brief(value)}")
    keys = [subscript(name).removeprefix(".").strip("[]") for name in names[:_LISTED_KEYS]]
    known = listing(keys, more=len(names) > len(keys))
    return Note("missing", f"{missing}; {place.path} has {known}")


def _scalar(value: Value) -> str:
    return "null" if value is None else f"{a_type(value)} ({brief(value)})"


def _names(place: Place, value: Value) -> list[str]:
    keys = [] if type(value) is list else list(islice(value, _MOST_KEYS))
    keys += islice(place.node.children, _MOST_KEYS) if place.node else ()
    return sorted({key for key in keys if type(key) is str})


def _likeness(key: Value, name: str) -> float:
    if type(key) is not str or max(len(key), len(name)) > _LONGEST_KEY:
        return 0
    first, second = (text.lower().replace("_", "").replace("-", "") for text in (key, name))
    matcher = SequenceMatcher(None, first, second)
    if (shared := matcher.quick_ratio()) < _LIKE:
        return 0
    # The same letters in another order are a slip of the fingers.
    return max(matcher.ratio(), _MISTYPED if shared == 1 else 0)


def _deeper(path: str, value: Value, keys: list[Value]) -> str | None:
    """The same keys further down, where the policy has left out a level."""
    pending = [(path, value)] if type(value) is dict else []
    for above, parent in pending:
        for key, child in islice(parent.items(), _MOST_KEYS):
            if type(child) is dict and type(key) is str and len(pending) < _MOST_KEYS:
                pending.append((below := above + subscript(key), child))
                if _has_path(child, keys):
                    return below + subscript(keys[0])
    return None


def _has_path(value: Value, keys: list[Value]) -> bool:
    for depth, key in enumerate(keys):
        if type(key) is not str:
            return depth > 0
        if type(value) is not dict or key not in value:
            return False
        value = value[key]
    return True
