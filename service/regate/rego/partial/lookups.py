"""Subscripts, where the collection or the key is not known."""

from collections.abc import Sequence

from regate.compat.limits import FEW_ITEMS, paced
from regate.rego.location import Location
from regate.rego.partial.atoms import equality, finds, membership
from regate.rego.partial.branches import (
    Leaf,
    Outcome,
    Tree,
    either,
    guarded,
    narrowed,
    provided,
    succeeds,
    where,
)
from regate.rego.partial.collectors import agreed_value
from regate.rego.partial.formulas import disjunction, negation
from regate.rego.partial.iteration import COLLECTIONS, entries
from regate.rego.partial.residual import DATA, INPUT, Collection, Comprehension, Defined, Ref
from regate.rego.partial.values import (
    Partial,
    Patched,
    can_be,
    extended,
    is_always,
    is_known,
    is_object,
    presence,
    term_of,
    types_of,
    value_of,
)
from regate.rego.runtime import access
from regate.rego.values import UNDEFINED, from_key, to_key


def settled(slot: Partial, at: Location) -> Partial:
    """The result of reading a slot."""
    if is_known(slot):
        return slot
    if type(slot) is Ref:
        slot = Ref(slot.head, slot.path, at)
    return provided(presence(slot, at), slot)


def lookup_names(source: Partial, names: Sequence[str], at: Location, *, stored: bool) -> Partial:
    """The source is a slot."""
    for index, name in enumerate(names):
        if type(source) is dict:
            source = source.get(name, UNDEFINED)
        elif type(source) is Patched and name in source.slots:
            source = source.slots[name]
        elif type(source) is Patched and type(source.base) is dict:
            source = source.base.get(name, UNDEFINED)
        elif is_known(source):
            source = (access.lookup_stored if stored else access.lookup)(source, name)
        elif types_of(source) is None:
            ref = extended(source, names[index:], at)
            return Outcome([(Defined(ref, at), ref)])
        else:
            return lookup_path(source, names[index:], at, stored=stored)
    return settled(source, at)


def lookup_path(
    result: Partial, keys: Sequence[Partial], at: Location, *, stored: bool = False
) -> Partial:
    for key in keys:
        if type(result) is not Outcome:
            result = lookup(result, key, at, stored=stored)
            continue
        found = [narrowed(c, lookup(value, key, at, stored=stored)) for c, value in result.cases]
        result = either([Outcome([], result.conflicts), *found])
    return result


def lookup(source: Partial, key: Partial, at: Location, *, stored: bool = False) -> Partial:
    """The source is a slot."""
    if type(source) is Patched:
        return _in_patched(source, key, at, stored)
    if is_known(source):
        if is_known(key):
            return (access.lookup_stored if stored else access.lookup)(source, key)
        return _in_known(source, key, at, stored)
    if not can_be(source, COLLECTIONS if can_be(key, ["number"]) else ["object", "set"]):
        return UNDEFINED
    if type(source) is Collection and source.kind == "array" and is_known(key):
        return value_of(item) if (item := access.lookup(list(source.items), key)) else UNDEFINED
    if type(source) in (Collection, Comprehension) and source.kind != "array":
        found = where(entries(source, at), lambda entry: equality(entry.key, key, at))
        return provided(succeeds(found), key) if source.kind == "set" else agreed_value(found, at)
    ref = extended(source, [key], at)
    return Outcome([(Defined(ref, at), ref)])


def _in_known(source: Partial, key: Partial, at: Location, stored: bool) -> Partial:
    if source is UNDEFINED:
        return UNDEFINED
    if type(source) is frozenset and len(source) > FEW_ITEMS:
        return provided(membership(key, source, at), key)
    term, found = term_of(key), Tree()
    for known, value in paced(access.entries_of(source)):
        selects = finds(term, known, at, in_array=type(source) is list, stored=stored)
        found += guarded(selects, [Leaf(value)])
    return provided(succeeds(found), key) if type(source) is frozenset else agreed_value(found, at)


def _in_patched(source: Patched, key: Partial, at: Location, stored: bool) -> Partial:
    if is_known(key):
        for name in (to_key(key), str(key)) if stored and type(key) is int else (to_key(key),):
            if name in source.slots:
                return settled(source.slots[name], at)
        return _in_base(source, key, at, stored)
    term = term_of(key)
    tests = [finds(term, from_key(k), at, in_array=False, stored=stored) for k in source.slots]
    slots = [settled(slot, at) for slot in source.slots.values()]
    rest = narrowed(negation(disjunction(tests)), _in_base(source, key, at, stored))
    return either([*map(narrowed, tests, slots), rest])


def _in_base(source: Patched, key: Partial, at: Location, stored: bool) -> Partial:
    """`with` keeps nothing of an array or a set into which it writes."""
    base = source.base
    result = lookup(base, key, at, stored=stored)
    is_json = (base.head if type(base) is Ref else base) in (INPUT, DATA)
    if is_always(base, "object") or (is_json and type(key) is str):
        return result
    return either([narrowed(is_object(base, at), result)])
