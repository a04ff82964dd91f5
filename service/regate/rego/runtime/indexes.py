"""The indexes that optimised code consults.

An index only ever leaves out what would have failed. When the errors of built-ins are being
watched it leaves out nothing, since how something fails then matters.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from regate.rego.errors import EVAL_CONFLICT_ERROR, RegoError
from regate.rego.runtime.access import entries_of, is_collection, lookup, unordered_entries_of
from regate.rego.runtime.context import Context
from regate.rego.values import UNDEFINED, Array, Value, to_key

Function = Callable[..., Value]
Listing = Callable[[Value], Array]  # one of `access`'s ways to list a collection

_COLLECTIONS = (list, dict, frozenset)
# Shorter collections are quicker to scan.
_SHORTEST_IN_DATA = 4
_SHORTEST_IN_DECISION = 16


def candidates_in_data(
    context: Context, keys_of: Function, listing: Listing, source: Value, wanted: Value
) -> Array:
    """The items of part of the base data for which `keys_of` gives the wanted value."""
    if (
        type(source) not in _COLLECTIONS
        or len(source) < _SHORTEST_IN_DATA
        or context.options.watches_errors
    ):
        return listing(source)
    memo, entry = context.store.memo, (keys_of, id(source))
    if entry not in memo:
        memo[entry] = (_index(context, keys_of, listing, source), source)
    items: Array = memo[entry][0].get(to_key(wanted), [])
    return items


def candidates_in_decision(
    context: Context, keys_of: Function, listing: Listing, source: Value, wanted: Value
) -> Array:
    """The same for any other collection, which is indexed when it is scanned a second time."""
    if type(source) in _COLLECTIONS and len(source) >= _SHORTEST_IN_DECISION:
        memo, entry = context.memo, (keys_of, id(source))
        if entry in memo and not context.options.watches_errors:
            if memo[entry][0] is None:
                memo[entry] = (_index(context, keys_of, listing, source), source)
            items: Array = memo[entry][0].get(to_key(wanted), [])
            return items
        memo[entry] = (None, source)
    return listing(source)


def _index(
    context: Context, keys_of: Function, listing: Listing, source: Value
) -> dict[Any, Array]:
    index: dict[Any, Array] = {}
    with_keys = listing in (entries_of, unordered_entries_of)
    for item in context.meter(listing(source)):
        keys = keys_of(context, *item) if with_keys else keys_of(context, item)
        for key in map(to_key, keys) if len(keys) < 2 else set(map(to_key, keys)):
            if key in index:
                index[key].append(item)
            else:
                index[key] = [item]
    return index


class Branch(NamedTuple):
    """Definitions by the value at a path below one of the origins, or by prefixes of it."""

    origin: int
    keys: tuple[str | int, ...]
    prefix_lengths: list[int] | None
    children: dict[Any, "RuleIndex"]


class RuleIndex:
    __slots__ = ("always", "branches", "only")

    def __init__(self, always: list[int], branches: list[Branch]) -> None:
        self.always = always
        self.branches = branches
        is_simple = not always and len(branches) == 1 and not branches[0].prefix_lengths
        self.only = branches[0] if is_simple else None

    def select(
        self, context: Context, definitions: list[Function], *origins: Any
    ) -> list[Function]:
        """The definitions that might hold, in order. An origin is a value, or a rule's function."""
        if context.options.watches_errors:
            return definitions
        node = self
        while node.only:  # the usual shape: one question at each level, and a string to answer it
            origin, keys, _, children = node.only
            value = origins[origin]
            for key in keys:
                value = value.get(key) if type(value) is dict else None
            if type(value) is not str:
                break
            if value not in children:
                return []
            node = children[value]
        if not node.branches and len(node.always) == 1:
            return [definitions[node.always[0]]]
        return node._search(context, definitions, origins)

    def _search(
        self, context: Context, definitions: list[Function], origins: tuple[Any, ...]
    ) -> list[Function]:
        numbers: list[int] = []
        reached = [self]
        for node in reached:
            numbers += node.always
            for origin, keys, prefix_lengths, children in node.branches:
                value = origins[origin]
                if callable(value):
                    try:
                        value = value(context)
                    except RegoError as error:
                        if error.code != EVAL_CONFLICT_ERROR:
                            raise
                        return definitions  # it counts only if a body comes to read the rule
                for key in keys:
                    value = value.get(key, UNDEFINED) if type(value) is dict else lookup(value, key)
                if type(value) is not str:
                    if prefix_lengths or value is UNDEFINED or is_collection(value):
                        continue
                    value = to_key(value)
                if not prefix_lengths:
                    if value in children:
                        reached.append(children[value])
                    continue
                for length in prefix_lengths:
                    if length <= len(value) and value[:length] in children:
                        reached.append(children[value[:length]])
        return [definitions[number] for number in sorted(numbers)]
