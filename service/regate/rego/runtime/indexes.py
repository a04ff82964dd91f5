"""The indexes that optimised code consults.

An index only ever leaves out what would have failed. When the errors of built-ins are being
watched it leaves out nothing, since how something fails then matters.
"""

from collections.abc import Callable

from regate.rego.errors import EVAL_CONFLICT_ERROR, RegoError
from regate.rego.runtime.access import is_collection
from regate.rego.runtime.context import Context
from regate.rego.values import COLLECTION_TYPES, UNDEFINED, Array, Value, to_key

Function = Callable[..., Value]
Listing = Callable[[Value], Array]  # one of `access`'s ways to list a collection

_UNFILED = object()
# Shorter collections are quicker to scan.
_SHORTEST_IN_DATA = 4
SHORTEST_IN_DECISION = 16


def candidates_in_data(
    context: Context, index_of: Function, listing: Listing, source: Value, wanted: Value
) -> Array:
    """The items of part of the base data that `index_of` files under the wanted value."""
    if (
        type(source) not in COLLECTION_TYPES
        or len(source) < _SHORTEST_IN_DATA
        or context.options.watches_errors
    ):
        return listing(source)
    memo, entry = context.store.memo, (index_of, id(source))
    if entry not in memo:
        memo[entry] = (index_of(context, listing(source)), source)
    items: Array = memo[entry][0].get(wanted if type(wanted) is str else to_key(wanted), [])
    return items


def candidates_in_decision(
    context: Context, index_of: Function, listing: Listing, source: Value, wanted: Value
) -> Array:
    """Like `candidates_in_data`, for any other collection. It is indexed on its second scan."""
    if type(source) in COLLECTION_TYPES and len(source) >= SHORTEST_IN_DECISION:
        memo, entry = context.memo, (index_of, id(source))
        if entry in memo and not context.options.watches_errors:
            if memo[entry][0] is None:
                memo[entry] = (index_of(context, listing(source)), source)
            items: Array = memo[entry][0].get(wanted if type(wanted) is str else to_key(wanted), [])
            return items
        memo[entry] = (None, source)
    return listing(source)


def is_new(context: Context, seen: set[str], value: Value) -> bool:
    """False if the value is a string that is already in `seen`, to which it is added."""
    if type(value) is not str:
        return True  # `1` and `1.0` are equal, and yet are written differently
    if value in seen:
        return context.options.watches_errors
    seen.add(value)
    return True


def scalar_key(value: Value) -> object:
    """The key of a value in a rule index, which holds only scalars."""
    return _UNFILED if value is UNDEFINED or is_collection(value) else to_key(value)


def no_text(value: Value) -> object:
    """The key for a prefix or segment of a value that is no string. It matches nothing."""
    scalar_key(value)  # raises for a foreign value, which may turn out to be a string
    return _UNFILED


def segment(text: str, delimiter: str, position: int) -> object:
    segments = text.split(delimiter, position + 1)
    return segments[position] if position < len(segments) else _UNFILED


def despite_conflict(error: RegoError, every_definition: tuple[int, ...]) -> tuple[int, ...]:
    """A conflict in a rule that an index reads counts only if a body comes to read the rule."""
    if error.code != EVAL_CONFLICT_ERROR:
        raise error
    return every_definition
