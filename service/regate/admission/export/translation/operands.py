"""A Rego term in CEL: where it is defined, its value there, and the types that it can have."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial

from regate.admission.export.translation.expressions import (
    FALSE,
    NO_ITEMS,
    NO_TEXT,
    NULL,
    TRUE,
    ZERO,
    Expr,
    all_of,
    any_of,
    choice,
    code,
    dyn,
    exists,
    failure,
    fresh,
    guarded,
    is_of_type,
    list_of,
    map_of,
    negation,
    operator,
    refused,
    scalar,
    size,
    truth,
)
from regate.rego.location import Location
from regate.rego.runtime.access import entries_of
from regate.rego.values import UNDEFINED, Value, equal, type_name
from regate.rego.values.json_text import json_text
from regate.rego.values.numbers import EXACT_FLOAT_BOUND

JSON = frozenset({"null", "boolean", "number", "string", "array", "object"})
# Words that CEL's grammar keeps for itself.
KEYWORDS = frozenset(
    "as break const continue else false for function if import in let loop namespace null "  # noqa: SIM905
    "package return true var void while".split()
)
_CEL_TYPES = {
    "null": ["null_type"],
    "boolean": ["bool"],
    "number": ["int", "double"],
    "string": ["string"],
    "array": ["list"],
    "object": ["map"],
    "set": ["list"],  # among other types only in a value that is refused
}
_FILLERS = {"string": NO_TEXT, "number": ZERO, "array": NO_ITEMS, "object": code("{}")}
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
NO_INTEGER = "an integer is required"
UNSEEN = "CEL is not given this part of the Namespace"


@dataclass(frozen=True, slots=True)
class Operand:
    """With several `types`, its value has CEL's type `dyn`. A set is a sorted list."""

    value: Expr
    types: frozenset[str]
    at: Location
    defined: Expr = TRUE
    known: Value = UNDEFINED  # if it is a constant
    members: Expr | None = None  # of an array or a set, in any order. A set's may repeat
    items: tuple["Operand", ...] | None = None  # of an array that is written out
    is_integer: bool = False  # if it is a number
    holds_strings: bool = False  # and nothing else, if it is a collection
    may_be_list: bool = False  # even in a built-in kind, where Rego reads a named field of it
    unseen: tuple[tuple[str, ...], ...] = ()  # paths in a Namespace that only Rego is shown

    def is_always(self, name: str) -> bool:
        return self.types == {name}

    def has_type(self, *names: str) -> Expr:
        if self.types.isdisjoint(names) or self.types <= {*names}:
            return truth(not self.types.isdisjoint(names))
        words = [word for name in names if name in self.types for word in _CEL_TYPES[name]]
        return any_of(*(is_of_type(self.value, word) for word in words))

    def is_int(self) -> Expr:
        if self.is_integer or "number" not in self.types:
            return self.has_type("number")
        return is_of_type(self.as_dyn(), "int")

    def as_index(self) -> tuple[Expr, Expr]:
        """Whether it is an integer, and which.

        A webhook is sent 1.0 as 1 in a custom resource, but as it is in an embedded document.
        """
        if self.is_integer or "number" not in self.types:
            return self.is_int(), guarded(self.is_int(), self.value, ZERO)
        number = dyn(self.as_type("number"))
        is_small = all_of(operator(number, ">=", ZERO), operator(number, "<", scalar(2**31)))
        index = guarded(is_small, code("int($)", number, is_partial=True), ZERO)
        is_written_so = any_of(self.is_int(), failure(NO_INTEGER, index))
        return all_of(self.has_type("number"), operator(number, "==", index), is_written_so), index

    def as_type(self, name: str) -> Expr:
        """Its value if it has this type, and otherwise some value that has."""
        return guarded(self.has_type(name), self.value, _FILLERS[name])

    def as_dyn(self) -> Expr:
        if self.is_always("set"):
            return refused("CEL cannot hold a set inside another value", self.at)
        return self.value if len(self.types) > 1 else dyn(self.value)

    def entries(self) -> Expr:
        """What a loop with two variables runs over. A scalar has no entries."""
        if self.is_always("set"):
            return self.members or self.value
        return guarded(self.has_type("array", "object"), self.value, NO_ITEMS)


def typed(name: str, value: Expr, at: Location, defined: Expr = TRUE) -> Operand:
    return Operand(value, frozenset({name}), at, defined)


def integer(value: Expr, at: Location, defined: Expr = TRUE) -> Operand:
    return Operand(value, frozenset({"number"}), at, defined, is_integer=True)


def unavailable(reason: str, at: Location) -> Operand:
    """Also for a part of a refused value, which may hold sets, or keys that are no strings.

    With fewer types, a test of it could be settled as false, and the refusal be lost with it.
    """
    return Operand(refused(reason, at), JSON | {"set"}, at, refused(reason, at))


def constant(value: Value, at: Location, *, is_compared: bool = False) -> Operand:
    """With `is_compared`, nothing else is done with it, so it may hold 1 in place of 1.0."""
    name, part = type_name(value), partial(constant, at=at, is_compared=is_compared)
    if name == "object":
        made = object_of([(part(key), part(item)) for key, item in entries_of(value)], at)
    elif name in ("array", "set"):
        made = array_of([part(item) for _, item in entries_of(value)], at)
        made = replace(made, types=frozenset({name}))
    elif name == "number":
        made = _number(value, at, is_compared)
    elif name == "string" and _SURROGATE.search(value):
        made = typed(name, refused("CEL cannot hold half of a surrogate pair", at), at)
    else:
        made = typed(name, scalar(value), at)
    return replace(made, known=value)


def _number(value: Value, at: Location, is_compared: bool) -> Operand:
    exact = Decimal(written := json_text(value))
    if EXACT_FLOAT_BOUND <= abs(exact) <= 2**64:
        reason = f"CEL cannot tell {written} from the numbers next to it"
    elif abs(exact) < EXACT_FLOAT_BOUND and exact == int(exact):
        if is_compared or type(value) is int:
            return integer(scalar(int(exact)), at)
        reason = f"{written} can only be compared, unless it is written as an integer"
    elif Decimal(repr(float(exact))) == exact:
        return typed("number", scalar(float(exact)), at)
    else:
        reason = f"CEL cannot hold the number {written}"
    return typed("number", refused(reason, at), at)


def array_of(items: Sequence[Operand], at: Location) -> Operand:
    are_strings = all(item.is_always("string") for item in items)
    # CEL may take a computed string for `dyn`, and refuses a list that mixes types.
    are_literals = are_strings and not any(item.value.parts or item.value.free for item in items)
    value = list_of([item.value if are_literals else item.as_dyn() for item in items])
    made = typed("array", value, at, all_of(*(item.defined for item in items)))
    return replace(made, items=(*items,), holds_strings=are_strings)


def object_of(pairs: Sequence[tuple[Operand, Operand]], at: Location) -> Operand:
    value = map_of([(key.value, item.as_dyn()) for key, item in pairs])
    if not all(key.is_always("string") for key, _ in pairs):
        value = refused("an object's keys must be strings", at)
    return typed("object", value, at, all_of(*(part.defined for pair in pairs for part in pair)))


def fields_of(source: Operand, names: Sequence[str], at: Location, *, is_typed: bool) -> Operand:
    """`source.a.b`. CEL's `?` passes over a scalar, as Rego does, but fails on a list.

    With `is_typed`, a schema is trusted to keep lists away. Otherwise each step is tested.
    """
    if "object" not in source.types:
        return Operand(dyn(NULL), JSON, at, FALSE)
    if source.value.refusal:
        return unavailable(*source.value.refusal)
    below = (path for path in source.unseen if all(map(str.__eq__, path, names)))
    if () in (unseen := tuple(path[len(names) :] for path in below)):
        return unavailable(UNSEEN, at)
    head, keys = source.as_dyn(), list[Expr]()
    tests = [negation(source.has_type("array")) if source.may_be_list or not is_typed else TRUE]
    maybe = surely = "$"
    for place, name in enumerate(names):
        if place and not is_typed:
            found = code(f"{maybe}.orValue(null)", head, *keys, is_partial=True)
            tests.append(negation(is_of_type(found, "list")))
        if _NAME.fullmatch(name) and name not in KEYWORDS:
            maybe, surely = f"{maybe}.?{name}", f"{surely}.{name}"
        else:
            maybe, surely = f"{maybe}[?$]", f"{surely}[$]"
            keys.append(constant(name, at).value)
    is_safe = all_of(*tests) == TRUE
    has = f"has({surely})" if len(names) == 1 and not keys else f"{maybe}.hasValue()"
    is_there = all_of(*tests, code(has, head, *keys, is_partial=not is_safe))
    is_there = guarded(TRUE, is_there, FALSE)
    shorter = code(f"{maybe}.orValue(dyn(null))", head, *keys) if is_safe else None
    value = guarded(
        is_there, code(surely, head, *keys, is_partial=True), dyn(NULL), shorter=shorter
    )
    return Operand(value, JSON, at, all_of(source.defined, is_there), unseen=unseen)


def item_of(source: Operand, key: Operand, at: Location) -> Operand:
    """`source[key]`, for any key."""
    if source.unseen and type(key.known) is str:
        return fields_of(source, [key.known], at, is_typed=False)
    if source.unseen:
        return unavailable(UNSEEN, at)
    both = all_of(source.defined, key.defined)
    if source.is_always("set"):
        return replace(key, defined=all_of(both, is_member(key, source)))
    if source.value.refusal and not source.types.isdisjoint({"array", "object"}):
        return unavailable(*source.value.refusal)
    name, entries = key.as_type("string"), source.as_type("object")
    in_object = all_of(
        source.has_type("object"), key.has_type("string"), operator(name, "in", entries)
    )
    is_index, index = key.as_index()
    in_array = all_of(
        source.has_type("array"),
        is_index,
        truth(key.known >= 0) if type(key.known) is int else operator(index, ">=", ZERO),
        operator(index, "<", size(source.as_type("array"))),
    )
    is_there = any_of(in_object, in_array)
    may_be_double = "number" in key.types and not key.is_integer
    step = choice(in_array, dyn(index), key.as_dyn()) if may_be_double else key.value
    found = code("$[$]", source.as_dyn(), step, is_partial=True)
    if source.holds_strings:
        return typed("string", guarded(is_there, found, NO_TEXT), at, all_of(both, is_there))
    value = guarded(is_there, found, dyn(NULL))
    return Operand(value, JSON, at, all_of(both, is_there), may_be_list=True)


def are_equal(left: Operand, right: Operand) -> Expr:
    """Of operands that are defined. On JSON, CEL's equality is Rego's."""
    if left.types.isdisjoint(right.types):
        return FALSE
    if left.known is not UNDEFINED and right.known is not UNDEFINED:
        return truth(equal(left.known, right.known))
    if left.is_always("set") and right.is_always("set"):
        return code("sets.equivalent($, $)", dyn(left.entries()), dyn(right.entries()))
    if "set" in left.types | right.types:
        return operator(left.as_dyn(), "==", right.as_dyn())
    if left.types == right.types and not left.types & {"string", "boolean"}:
        is_alike = left.is_integer and right.is_integer
        return operator(left.value if is_alike else left.as_dyn(), "==", right.value)
    return operator(left.value, "==", right.value)


def is_member(item: Operand, collection: Operand) -> Expr:
    if collection.holds_strings and "string" not in item.types:
        return FALSE
    sought = item.value if item.is_always("string") else item.as_dyn()
    if collection.is_always("array") or collection.is_always("set"):
        return operator(sought, "in", collection.members or collection.value)
    key, each = fresh(sought, stem="_k"), fresh(sought)
    return exists(collection.entries(), [key, each], operator(each, "==", sought))


def one_of(test: Expr, then: Operand, otherwise: Operand) -> Operand:
    if test in (TRUE, FALSE):
        return then if test == TRUE else otherwise
    types = then.types | otherwise.types
    if "set" in types and len(types) > 1:
        refusal = then.value.refusal or otherwise.value.refusal
        return unavailable(*refusal or ("CEL cannot tell a set from other values", then.at))
    if types == {"set"}:
        members = choice(test, dyn(then.entries()), dyn(otherwise.entries()))
        value = choice(test, dyn(then.value), dyn(otherwise.value))
        return Operand(value, types, then.at, members=members)
    if types in ({"string"}, {"boolean"}):
        value = choice(test, then.value, otherwise.value)
    else:
        value = choice(test, then.as_dyn(), otherwise.as_dyn())
    is_integer = all(each.is_integer or "number" not in each.types for each in (then, otherwise))
    may_be_list = any(each.may_be_list or each.is_always("array") for each in (then, otherwise))
    made = Operand(value, types, then.at, is_integer=is_integer, may_be_list=may_be_list)
    return replace(made, unseen=then.unseen + otherwise.unseen)
