"""Questions about types: whether two can match, and what a subscript of one can give."""

from collections.abc import Iterable

from regate.rego.typecheck.types import (
    ANY,
    NUMBER,
    ArrayOf,
    ObjectOf,
    OneOf,
    Record,
    SetOf,
    Tuple,
    Type,
    choices,
    type_of_value,
    union,
)
from regate.rego.values import Value, from_key, to_key


def overlap(left: Type, right: Type) -> bool:
    """Whether the two can match. Like OPA, this overlooks that both collections could be empty."""
    if left is ANY or right is ANY or left is right:
        return True
    match left, right:
        case (OneOf(), _) | (_, OneOf()):
            return any(overlap(one, other) for one in choices(left) for other in choices(right))
        case Tuple(items=ours), Tuple(items=theirs):
            return len(ours) == len(theirs) and all(map(overlap, ours, theirs))
        case (Tuple(items=items), ArrayOf(item=item)) | (ArrayOf(item=item), Tuple(items=items)):
            return all(overlap(each, item) for each in items)
        case (
            (ArrayOf(item=one), ArrayOf(item=other))
            | (SetOf(member=one), SetOf(member=other))
            | (ObjectOf(value=one), ObjectOf(value=other))
        ):
            return overlap(one, other)
        case Record(fields=fields), Record(fields=others):
            same_keys = fields.keys() == others.keys()
            return same_keys and all(overlap(kind, others[key]) for key, kind in fields.items())
        case Record(), ObjectOf():
            return overlap(right, left)
        case ObjectOf(key=keys, value=item), Record(fields=fields):
            # OPA passes over a field whose key is of another type, and may know the keys better.
            checked = (kind for key, kind in fields.items() if type_of_value(from_key(key)) is keys)
            return all(overlap(kind, item) for kind in checked)
    return False


def key_type(collection: Type) -> Type | None:
    """None if it is no collection."""
    match collection:
        case Tuple() | ArrayOf():
            return NUMBER
        case Record():
            return union(type_of_value(from_key(key)) for key in collection.fields)
        case ObjectOf():
            return collection.key
        case OneOf():
            return _union_of_known(map(key_type, collection.choices))
    return element_type(collection)


def element_type(collection: Type) -> Type | None:
    """None if it is no collection."""
    match collection:
        case Tuple():
            return union(collection.items)
        case Record():
            return union(collection.fields.values())
        case ArrayOf(item=element) | SetOf(member=element) | ObjectOf(value=element):
            return element
        case OneOf():
            return _union_of_known(map(element_type, collection.choices))
    return ANY if collection is ANY else None


def select(collection: Type, key: Value) -> Type | None:
    """The type of `collection[key]`. None if that is never defined."""
    match collection:
        case OneOf():
            return _union_of_known(select(choice, key) for choice in collection.choices)
        case Record():
            return collection.fields.get(to_key(key))
        case Tuple() if type(key) is int:
            return collection.items[key] if 0 <= key < len(collection.items) else None
        case ArrayOf() if type(key) is int and key < 0:
            return None
    keys = key_type(collection)
    return element_type(collection) if keys and overlap(keys, type_of_value(key)) else None


def _union_of_known(kinds: Iterable[Type | None]) -> Type | None:
    known = [kind for kind in kinds if kind]
    return union(known) if known else None
