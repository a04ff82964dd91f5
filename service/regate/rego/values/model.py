"""How Rego values are held, compared and ordered.

A value is what a JSON parser makes (None, bool, number, str, list, dict) or a `frozenset`.
Values are never changed once built.

Python holds that `True == 1`, and cannot hash a list. So set members and object keys are
stored as *keys*: null, numbers and strings stand for themselves, and the rest are wrapped in a
`Key`. Go in with `to_key`, and come out with `from_key`, `sorted_members` or `sorted_items`.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable
from enum import Enum
from itertools import chain
from operator import getitem
from typing import Any, Final, TypeAlias

from regate.compat.limits import FEW_ITEMS, MANY_ITEMS, before_long_work, in_pieces, paced
from regate.rego.errors import ForeignValueError
from regate.rego.values.numbers import Exact

Value: TypeAlias = Any
Array: TypeAlias = list[Value]
Object: TypeAlias = dict[Any, Value]
Set: TypeAlias = frozenset[Any]


class Undefined(Enum):
    """The type of `UNDEFINED`, the answer when no rule gives a value. It is falsy."""

    UNDEFINED = "undefined"

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "UNDEFINED"

    __str__ = __repr__


UNDEFINED: Final = Undefined.UNDEFINED

TYPE_NAMES: Final[dict[type, str]] = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    Exact: "number",
    str: "string",
    list: "array",
    dict: "object",
    frozenset: "set",
}
COLLECTION_TYPES: Final = (list, dict, frozenset)
# The types whose values are their own keys.
PLAIN_KEY_TYPES: Final = frozenset({str, int, float, Exact, type(None)})
SCALAR_TYPES: Final = PLAIN_KEY_TYPES | {bool}

# An `order_key` starts with the rank of its type.
_NULL, _BOOLEAN, _NUMBER, _STRING, _ARRAY, _OBJECT, _SET = range(7)


class Key(tuple[Any, ...]):
    """A boolean or a collection as a key: its `order_key`, with the value attached."""

    value: Value


def type_name(value: Value) -> str:
    try:
        return TYPE_NAMES[type(value)]
    except KeyError:
        raise ForeignValueError(type(value).__name__) from None


def order_key(value: Value) -> tuple[Any, ...]:
    """A hashable stand-in that Python compares as Rego compares the value."""
    kind = type(value)
    if kind is str:
        return (_STRING, value)
    if kind is dict:
        # Each key and item adds its rank and then itself, which spares a string its own tuple.
        parts: list[Any] = [_OBJECT]
        for key in sorted_keys(value) if len(value) > 1 else value:
            item = value[key]
            if type(key) is str and type(item) is str:
                parts += (_STRING, key, _STRING, item)
            else:
                parts += (_STRING, key) if type(key) is str else _ranked(_key_order(key))
                parts += (_STRING, item) if type(item) is str else _ranked(order_key(item))
        return tuple(parts)
    if kind is list:
        parts = [_ARRAY]
        for item in value if len(value) <= FEW_ITEMS else paced(value):
            parts.append((_STRING, item) if type(item) is str else order_key(item))
        return tuple(parts)
    if kind is int or kind is float or kind is Exact:
        return (_NUMBER, value)
    if kind is bool:
        return (_BOOLEAN, value)
    if kind is frozenset:
        return (_SET, *map(_key_order, sorted_keys(value)))
    if value is None:
        return (_NULL,)
    raise ForeignValueError(kind.__name__)


def _ranked(order: tuple[Any, ...]) -> tuple[int, tuple[Any, ...]]:
    return order[0], order


def _key_order(key: Any) -> tuple[Any, ...]:
    if type(key) is str:
        return (_STRING, key)
    return key if type(key) is Key else order_key(key)


def to_key(value: Value) -> Any:
    if type(value) in PLAIN_KEY_TYPES:
        return value
    key = Key(order_key(value))
    key.value = value
    return key


def from_key(key: Any) -> Value:
    return key.value if type(key) is Key else key


def make_set(members: Iterable[Value]) -> Set:
    return frozenset([each if type(each) is str else to_key(each) for each in members])


def sorted_in_steps(items: Collection[Any], key: Callable[[Any], Any] | None = None) -> list[Any]:
    """What `sorted` gives, which for many items would hold the GIL until it had finished.

    This is a sample sort: it sorts short runs, cuts them all at the same pivots, and then sorts
    what lies between each two pivots.
    """
    if len(items) <= MANY_ITEMS:
        return sorted(items, key=key)
    before_long_work()
    if key:
        keyed = [(key(item), index, item) for index, item in enumerate(paced(items))]
        return [item for _, _, item in paced(sorted_in_steps(keyed))]
    runs = list(map(sorted, in_pieces(list(items), MANY_ITEMS)))
    samples = [item for run in runs for item in run[:: max(MANY_ITEMS // len(runs), 2)]]
    starts, result = [0] * len(runs), []
    for pivot in sorted_in_steps(samples)[:: len(runs)]:
        before_long_work()
        ends = [bisect_left(run, pivot) for run in runs]
        result += sorted(chain(*map(getitem, runs, map(slice, starts, ends))))
        starts = ends
    return result + sorted(chain(*(run[at:] for run, at in zip(runs, starts, strict=True))))


def sorted_keys(collection: Set | Object) -> list[Any]:
    """The keys, still wrapped, of a set or an object, in Rego's order."""
    try:
        return sorted(collection) if len(collection) <= MANY_ITEMS else sorted_in_steps(collection)
    except TypeError:  # mixed types
        return sorted_in_steps(collection, _key_order)


def sorted_members(members: Set) -> Array:
    keys = sorted_keys(members)
    # Null and the booleans come first, and the collections last.
    if keys and (type(keys[-1]) is Key or type(keys[0]) is Key or keys[0] is None):
        return list(map(from_key, keys))
    return keys


def sorted_distinct(values: Array, key: Callable[[Value], Any] = order_key) -> Array:
    """What `sorted_members(make_set(values))` gives, without making the set.

    Another `key` must compare these values as `order_key` does.
    """
    firsts: dict[Any, Value] = {}
    for value in values:
        firsts.setdefault(key(value), value)
    members = []
    for each in sorted(firsts) if len(firsts) <= MANY_ITEMS else sorted_in_steps(firsts):
        members.append(firsts[each])
    return members


def sorted_items(entries: Object) -> list[tuple[Value, Value]]:
    try:  # keys differ, so values are never compared
        items = (
            sorted(entries.items())
            if len(entries) <= MANY_ITEMS
            else sorted_in_steps(entries.items())
        )
        if not items or type(items[0][0]) is not Key:
            return items
    except TypeError:  # mixed types
        pass
    return [(from_key(key), entries[key]) for key in sorted_keys(entries)]


def equal(left: Value, right: Value) -> bool:
    if left == right:
        return type(left) is str or _same_booleans(left, right)
    if type(left) is not type(right):
        # A tuple differs from every array, which must not pass for an answer.
        type_name(left)
        type_name(right)
    return False


def _same_booleans(left: Value, right: Value) -> bool:
    """Whether two values that Python finds equal have their booleans in the same places."""
    if left is right:
        return True
    places: Iterable[Any]
    if isinstance(left, dict):
        places = left
    elif isinstance(left, list):
        places = range(len(left))
    else:
        return type(left) is not bool and type(right) is not bool
    for place in places:
        if type(item := left[place]) is not str and not _same_booleans(item, right[place]):
            return False
    return True


def compare(left: Value, right: Value) -> int:
    """-1, 0 or 1, by Rego's total order."""
    first, second = order_key(left), order_key(right)
    return (first > second) - (first < second)
