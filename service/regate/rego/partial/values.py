"""The values that partial evaluation computes with: Rego values, terms, and documents with holes.

A *known* value is an ordinary Rego value, and is wrapped in a `Constant` only inside a term.
A value that a variable holds is defined, given the conditions that were met on the way to it.
A *slot*, such as the input, is a value that need not be defined: see `presence`.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, final

from regate.rego.location import NOWHERE, Location
from regate.rego.partial.formulas import conjunction, negation
from regate.rego.partial.residual import (
    FALSE,
    TRUE,
    Call,
    Collection,
    Comprehension,
    Constant,
    Defined,
    Each,
    Equal,
    Formula,
    Generator,
    Holds,
    Ref,
    Term,
    Use,
    Variable,
    When,
    Yield,
    value_identity,
)
from regate.rego.runtime.access import lookup
from regate.rego.values import UNDEFINED, Value, from_key, sorted_items, to_key, type_name

Partial: TypeAlias = Any  # a known value, a term that is no constant, or `Patched`
CollectionKind: TypeAlias = Literal["array", "set", "object"]

BOOLEAN = frozenset({"boolean"})


@final
@dataclass(slots=True, eq=False)
class Patched:
    """An object with the entries of `base`, except for `slots`. Unknowns and `with` make these."""

    base: Partial  # a known object, or the slot of a term, which need not be an object
    slots: dict[Any, Partial]  # by key, as `to_key` makes it
    presence: Formula = TRUE
    _term: Term | None = None

    @property
    def term(self) -> Term:
        if self._term is None:
            self._term = self.read_at(NOWHERE)
        return self._term

    def read_at(self, at: Location) -> Comprehension:
        """As `term`, with the place that an error about it is to name."""
        return Comprehension("object", (*self._kept(at), *self._given(at)), at)

    def _kept(self, at: Location) -> Iterable[Generator]:
        if type(self.base) is dict:
            kept = [pair for pair in sorted_items(self.base) if to_key(pair[0]) not in self.slots]
            return [Yield(Constant(value), Constant(key)) for key, value in kept]
        key, value = Variable("key"), Variable("value")
        others = conjunction([negation(Equal(key, _key(each), at)) for each in self.slots])
        loop = Each(key, value, self.base, (When(others, (Yield(value, key),)),), at)
        return [When(is_object(self.base, at), (loop,))]

    def _given(self, at: Location) -> Iterable[Generator]:
        for key, slot in self.slots.items():
            entry, condition = Yield(term_of(slot), _key(key)), presence(slot, at)
            yield entry if condition is TRUE else When(condition, (entry,))


_NOT_KNOWN = frozenset({Variable, Ref, Call, Collection, Comprehension, Use, Patched})


def is_known(value: Partial) -> bool:
    return type(value) not in _NOT_KNOWN


def are_known(values: Iterable[Partial]) -> bool:
    return _NOT_KNOWN.isdisjoint(map(type, values))


def term_of(value: Partial) -> Term:
    if type(value) not in _NOT_KNOWN:
        return Constant(value)
    term: Term = value.term if type(value) is Patched else value
    return term


def value_of(term: Term) -> Partial:
    return term.value if type(term) is Constant else term


def identity_of(value: Partial) -> Hashable:
    if type(value) not in _NOT_KNOWN:
        return value_identity(value)
    identity: Hashable = value if type(value) is Patched else value.identity
    return identity


def types_of(value: Partial) -> frozenset[str] | None:
    """The names of the types that it can have. None for any."""
    kind = type(value)
    if kind not in _NOT_KNOWN:
        return frozenset({type_name(value)})
    if kind is Collection or kind is Comprehension or kind is Patched:
        return frozenset({"object" if kind is Patched else value.kind})
    types: frozenset[str] | None = value.types if kind is Call else None
    return types


def can_be(value: Partial, names: Iterable[str]) -> bool:
    types = types_of(value)
    return types is None or not types.isdisjoint(names)


def is_always(value: Partial, name: str) -> bool:
    return types_of(value) == frozenset({name})


def is_object(term: Term, at: Location) -> Formula:
    return Holds(Call("is_object", (term,), at, BOOLEAN), at)


def presence(slot: Partial, at: Location) -> Formula:
    """Where the slot is defined."""
    if type(slot) is Patched:
        return slot.presence
    if is_known(slot) or type(slot) is Comprehension:
        return FALSE if slot is UNDEFINED else TRUE
    return Defined(slot, at)


def extended(source: Term, keys: Iterable[Partial], at: Location) -> Ref:
    path = tuple(map(term_of, keys))
    if type(source) is Ref:
        return Ref(source.head, source.path + path, at)
    return Ref(source, path, at)


def slot_at(slot: Partial, keys: Iterable[Value]) -> Partial:
    for key in keys:
        if type(slot) is Patched and to_key(key) in slot.slots:
            slot = slot.slots[to_key(key)]
            continue
        source = slot.base if type(slot) is Patched else slot
        if is_known(source):
            slot = lookup(source, key)
        elif can_be(source, ("object", "array", "set")):
            slot = extended(source, [key], NOWHERE)
        else:
            return UNDEFINED
    return slot


def _key(key: Any) -> Constant:
    return Constant(from_key(key))
