"""The indexes and caches that optimised code consults.

An index only ever leaves out what would have failed. When the errors of built-ins are being
watched it leaves out nothing, since how something fails then matters.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from regate.rego.runtime.access import entries_of, lookup, values_of
from regate.rego.runtime.context import Context
from regate.rego.values import UNDEFINED, Array, Value, to_key, type_name

Function = Callable[..., Value]

_COLLECTIONS = (list, dict, frozenset)
# Shorter collections are quicker to scan.
_SHORTEST_IN_DATA = 4
_SHORTEST_IN_DECISION = 16


def remembered(function: Function, context: Context, *args: Value) -> Value:
    """The result of an earlier call with the very same arguments, if this decision made one."""
    key = (function, *[arg if type(arg) is str else id(arg) for arg in args])
    known = context.memo.get(key)
    if known is None:
        # Holding the arguments keeps their ids from being used again.
        known = context.memo[key] = (function(context, *args), args)
    return known[0]


def candidates_in_data(
    context: Context, keys_of: Function, with_keys: bool, source: Value, wanted: Value
) -> Array:
    """The items of part of the base data for which `keys_of` gives the wanted value."""
    if type(source) not in _COLLECTIONS or len(source) < _SHORTEST_IN_DATA or context.is_watched:
        return entries_of(source) if with_keys else values_of(source)
    memo, entry = context.store.memo, (keys_of, id(source))
    if entry not in memo:
        memo[entry] = (_index(context, keys_of, with_keys, source), source)
    items: Array = memo[entry][0].get(to_key(wanted), [])
    return items


def candidates_in_decision(
    context: Context, keys_of: Function, with_keys: bool, source: Value, wanted: Value
) -> Array:
    """The same for any other collection, which is indexed when it is scanned a second time."""
    if type(source) in _COLLECTIONS and len(source) >= _SHORTEST_IN_DECISION:
        memo, entry = context.memo, (keys_of, id(source))
        if entry in memo and not context.is_watched:
            if memo[entry][0] is None:
                memo[entry] = (_index(context, keys_of, with_keys, source), source)
            items: Array = memo[entry][0].get(to_key(wanted), [])
            return items
        memo[entry] = (None, source)
    return entries_of(source) if with_keys else values_of(source)


def _index(context: Context, keys_of: Function, with_keys: bool, source: Value) -> dict[Any, Array]:
    index: dict[Any, Array] = {}
    for item in context.meter(entries_of(source) if with_keys else values_of(source)):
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


@dataclass(frozen=True, slots=True)
class RuleIndex:
    always: list[int]
    branches: list[Branch]

    def select(
        self, context: Context, definitions: list[Function], *origins: Any
    ) -> list[Function]:
        """The definitions that might hold, in order. An origin is a value, or a rule's function."""
        if context.is_watched:
            return definitions
        numbers: list[int] = []
        self._gather(context, origins, numbers)
        numbers.sort()
        return [definitions[number] for number in numbers]

    def _gather(self, context: Context, origins: Sequence[Any], numbers: list[int]) -> None:
        numbers += self.always
        for origin, keys, prefix_lengths, children in self.branches:
            value = origins[origin]
            if callable(value):
                value = value(context)
            for key in keys:
                value = value.get(key, UNDEFINED) if type(value) is dict else lookup(value, key)
            if type(value) is not str:
                if value is UNDEFINED or type_name(value) in ("array", "object", "set"):
                    continue
                found = [] if prefix_lengths else [to_key(value)]
            elif prefix_lengths:
                found = [value[:length] for length in prefix_lengths if length <= len(value)]
            else:
                found = [value]
            for each in found:
                if each in children:
                    children[each]._gather(context, origins, numbers)
