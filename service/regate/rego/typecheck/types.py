"""Types: how they are built and written, whether two can match, and what a subscript can give.

A type that outgrows `MAX_SIZE` forgets its elements, which bounds the cost of every operation.
The types of a schema are exempt: they count as one, since they are shared and never copied.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import product, starmap
from operator import attrgetter
from typing import Any, Final

from msgspec import Struct
from msgspec.structs import astuple

from regate.rego.values import COLLECTION_TYPES, Value, from_key, rego_text, to_key, type_name
from regate.rego.values.model import TYPE_NAMES

MAX_SIZE = 128
_SIZE = attrgetter("size")


class Type(Struct, frozen=True, kw_only=True):
    size: int = 1  # the last field of every type, and no part of its identity

    def __eq__(self, other: Any) -> bool:
        return type(self) is type(other) and astuple(self)[:-1] == astuple(other)[:-1]

    def __hash__(self) -> int:
        return hash(astuple(self)[:-1])


class Named(Type, frozen=True):
    """A kind of scalar, or `any`."""

    name: str

    def __str__(self) -> str:
        return self.name


class Tuple(Type, frozen=True):
    """An array of known length."""

    items: tuple[Type, ...]

    def __str__(self) -> str:
        return f"array<{', '.join(map(str, self.items))}>"


class ArrayOf(Type, frozen=True):
    item: Type

    def __str__(self) -> str:
        return f"array[{self.item}]"


class SetOf(Type, frozen=True):
    member: Type

    def __str__(self) -> str:
        return f"set[{self.member}]"


class Record(Type, frozen=True):
    """An object of known keys, which are scalars as `to_key` makes them."""

    fields: Mapping[Any, Type]
    is_open: bool = False  # it may have other keys too
    is_partial: bool = False  # it may lack some of these

    def __hash__(self) -> int:
        return len(self.fields)

    def __str__(self) -> str:
        if self.is_partial:
            return f"object<{', '.join(sorted(self.fields))}>"
        entries = [f"{_key_text(from_key(key))}: {kind}" for key, kind in self.fields.items()]
        return f"object<{', '.join(sorted(entries))}>{'[any: any]' * self.is_open}"


class ObjectOf(Type, frozen=True):
    key: Type
    value: Type

    def __str__(self) -> str:
        return f"object[{self.key}: {self.value}]"


class OneOf(Type, frozen=True):
    """Two or more types, none of them `any` or a `OneOf`."""

    choices: tuple[Type, ...]

    def __str__(self) -> str:
        return f"any<{', '.join(sorted(map(str, self.choices)))}>"


class Definition:
    """A type that is built when it is first needed, so that it can contain itself."""

    def __init__(self, build: Callable[[], Type]) -> None:
        self._build = build
        self.overlaps: dict[Type, bool] = {}

    @cached_property
    def kind(self) -> Type:
        return self._build()


class Defined(Type, frozen=True):
    """Stands only for an array's item or a record's field. Taking that out gives its type."""

    definition: Definition

    def __str__(self) -> str:
        kinds = choices(self.definition.kind)
        return " | ".join(sorted({str(outline(kind)).partition("[")[0] for kind in kinds}))


ANY: Final = Named("any")
SCALARS: Final = {name: Named(name) for name in ("null", "boolean", "number", "string")}
NUMBER: Final = SCALARS["number"]
ANY_ARRAY: Final = ArrayOf(ANY)
ANY_SET: Final = SetOf(ANY)
ANY_OBJECT: Final = ObjectOf(ANY, ANY)

_SCALAR_TYPES = {kind: SCALARS[name] for kind, name in TYPE_NAMES.items() if name in SCALARS}
_OUTLINES: dict[type, Type] = {
    Tuple: ANY_ARRAY,
    ArrayOf: ANY_ARRAY,
    SetOf: ANY_SET,
    Record: ANY_OBJECT,
    ObjectOf: ANY_OBJECT,
}


def outline(kind: Type) -> Type:
    """One choice, without what is known of its elements."""
    return _OUTLINES.get(type(kind), kind)


def choices(kind: Type) -> tuple[Type, ...]:
    return kind.choices if type(kind) is OneOf else (kind,)


def expanded(kind: Type) -> Type:
    return kind.definition.kind if type(kind) is Defined else kind


def tuple_of(items: Iterable[Type]) -> Type:
    parts = tuple(items)
    return _bounded(Tuple(parts, size=_size(parts))) if parts else ANY_ARRAY


def array_of(item: Type) -> Type:
    return _bounded(ArrayOf(item, size=item.size + 1))


def set_of(*members: Type) -> Type:
    member = union(members)
    return _bounded(SetOf(member, size=member.size + 1))


def record_of(fields: Mapping[Any, Type]) -> Type:
    if not fields:
        return ANY_OBJECT
    for key in fields:
        if type(key) is not str and type(from_key(key)) in COLLECTION_TYPES:
            return ANY_OBJECT
    return _bounded(Record(fields, size=_size(fields.values())))


def object_of(key: Type, value: Type) -> Type:
    return _bounded(ObjectOf(key, value, size=_size([key, value])))


def union(kinds: Iterable[Type]) -> Type:
    """As in OPA, sets merge into one, as do objects of unknown keys. No types give `any`."""
    kinds = list(kinds)
    if len(kinds) == 1 and type(kinds[0]) is not OneOf:
        return kinds[0]
    distinct: dict[Type, None] = {}
    size, outlined = 0, False
    for kind in kinds:
        if kind is ANY:
            return ANY
        for choice in choices(kind):
            if outlined:
                distinct[outline(choice)] = None
            elif choice not in distinct:
                distinct[choice] = None
                size += choice.size
                if size > MAX_SIZE:
                    distinct, outlined = dict.fromkeys(map(outline, distinct)), True
    if len(distinct) == 1:
        return next(iter(distinct))
    merged = [choice for choice in distinct if type(choice) not in (SetOf, ObjectOf)]
    if sets := [choice for choice in distinct if type(choice) is SetOf]:
        merged.append(sets[0] if len(sets) == 1 else set_of(*(each.member for each in sets)))
    if objects := [choice for choice in distinct if type(choice) is ObjectOf]:
        keys, values = [each.key for each in objects], [each.value for each in objects]
        merged.append(objects[0] if len(objects) == 1 else object_of(union(keys), union(values)))
    if len(merged) < 2:
        return merged[0] if merged else ANY
    return OneOf(tuple(merged), size=_size(merged))


def type_of_value(value: Value) -> Type:
    kind = type(value)
    if kind in _SCALAR_TYPES:
        return _SCALAR_TYPES[kind]
    if kind is list:
        return tuple_of(map(type_of_value, value)) if len(value) < MAX_SIZE else ANY_ARRAY
    if kind is frozenset:
        members = value if len(value) < MAX_SIZE else ()
        return set_of(*(type_of_value(from_key(member)) for member in members))
    if kind is dict:
        entries = value if len(value) < MAX_SIZE else {}
        return record_of({key: type_of_value(item) for key, item in entries.items()})
    return SCALARS[type_name(value)]


def _size(parts: Iterable[Type]) -> int:
    return 1 + sum(map(_SIZE, parts))


def _bounded(kind: Type) -> Type:
    return kind if kind.size <= MAX_SIZE else outline(kind)


def _key_text(key: Value) -> str:
    return key if type(key) is str and key.isprintable() else rego_text(key)


def overlap(left: Type, right: Type) -> bool:
    """Whether the two can match. Like OPA, this overlooks that both collections could be empty."""
    if left is ANY or right is ANY or left is right:
        return True
    if type(left) is Defined:
        return _overlap_once(left.definition, right)
    if type(right) is Defined:
        return _overlap_once(right.definition, left)
    if type(left) is OneOf or type(right) is OneOf:
        return any(starmap(overlap, product(choices(left), choices(right))))
    if outline(left) is not outline(right):
        return False
    match left, right:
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
        case Record(fields=fields) as first, Record(fields=others) as second:
            shared = (overlap(kind, others[key]) for key, kind in fields.items() if key in others)
            return _keys_fit(first, second) and _keys_fit(second, first) and all(shared)
        case Record(), ObjectOf():
            return overlap(right, left)
        case ObjectOf(key=keys, value=item), Record(fields=fields):
            # OPA passes over a field whose key is of another type, and may know the keys better.
            checked = (kind for key, kind in fields.items() if type_of_value(from_key(key)) is keys)
            return all(overlap(kind, item) for kind in checked)
    return False


def _overlap_once(definition: Definition, other: Type) -> bool:
    if other not in definition.overlaps:
        definition.overlaps[other] = True  # what comparing two recursive types comes back to
        with suppress(RecursionError):  # so far down, they are taken to match
            definition.overlaps[other] = overlap(definition.kind, other)
    return definition.overlaps[other]


def _keys_fit(record: Record, other: Record) -> bool:
    is_loose = record.is_partial or record.is_open or other.is_open
    return is_loose or record.fields.keys() <= other.fields.keys()


def key_type(collection: Type) -> Type | None:
    """The type of a collection's keys. None if it is no collection."""
    if collection is ANY:
        return ANY
    match collection:
        case Tuple() | ArrayOf():
            return NUMBER
        case Record(is_open=True):
            return ANY
        case Record():
            return union(type_of_value(from_key(key)) for key in collection.fields)
        case ObjectOf():
            return collection.key
        case OneOf():
            return _union_of_known(map(key_type, collection.choices))
    return element_type(collection)


def element_type(collection: Type) -> Type | None:
    """The type of a collection's elements. None if it is no collection."""
    if collection is ANY:
        return ANY
    match collection:
        case Tuple():
            return union(map(expanded, collection.items))
        case Record():
            return ANY if collection.is_open else union(map(expanded, collection.fields.values()))
        case ArrayOf(item=element) | SetOf(member=element) | ObjectOf(value=element):
            return expanded(element)
        case OneOf():
            return _union_of_known(map(element_type, collection.choices))
    return None


def select(collection: Type, key: Value) -> Type | None:
    """The type of `collection[key]`. None if that is never defined."""
    match collection:
        case OneOf():
            return _union_of_known(select(choice, key) for choice in collection.choices)
        case Record():
            found = collection.fields.get(to_key(key), ANY if collection.is_open else None)
            return found and expanded(found)
        case Tuple() if type(key) is int:
            return expanded(collection.items[key]) if 0 <= key < len(collection.items) else None
        case ArrayOf() if type(key) is int and key < 0:
            return None
    keys = key_type(collection)
    return element_type(collection) if keys and overlap(keys, type_of_value(key)) else None


def _union_of_known(kinds: Iterable[Type | None]) -> Type | None:
    known = [kind for kind in kinds if kind]
    return union(known) if known else None
