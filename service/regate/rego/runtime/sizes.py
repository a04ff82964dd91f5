"""The size of a value as it would be written out, where a shared part counts each time."""

from collections.abc import Collection

from regate.rego.runtime.context import Context
from regate.rego.values import Key, Value

_CHARACTERS_IN_AN_ITEM = 16

# By the id of a collection. Holding the collection keeps its id from being used again.
Sizes = dict[int, tuple[int, Value]]


def check_size(context: Context, value: Value) -> None:
    """Fails the decision if the value, written out, would pass the limit on items.

    The value of a context, as `with` derives one, is its input.
    """
    context.reserve(_size([value.input if isinstance(value, Context) else value], {}))


def check_argument_size(context: Context, call: object, value: Value) -> None:
    """Like `check_size`, but a loop that passes one value again and again has it measured once."""
    if context.memo.get(call) is not value:
        check_size(context, value)
        context.memo[call] = value


def check_member_size(context: Context, collection: object, *parts: Value) -> None:
    """Like `check_size`, for all members added so far. `collection` only identifies the total."""
    sizes, before = context.memo.get(collection) or ({}, 0)
    total = before + _size(parts, sizes)
    context.memo[collection] = sizes, total
    context.reserve(total if total > context.options.max_items else total - before)


def _size(values: Collection[Value], sizes: Sizes) -> int:
    size, characters = len(values), 0
    for each in values:
        kind = type(each)
        if kind is str:
            characters += len(each)
        elif kind is dict or kind is list or kind is frozenset:
            if id(each) not in sizes:
                entries = _size(each.values(), sizes) if kind is dict else 0
                sizes[id(each)] = entries + _size(each, sizes), each
            size += sizes[id(each)][0]
        elif kind is Key:
            size += _size([each.value], sizes)
    return size + characters // _CHARACTERS_IN_AN_ITEM
