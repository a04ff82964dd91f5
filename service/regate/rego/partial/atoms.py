"""The tests of a body, as formulas. Each is decided at once if what is known of its values can."""

import operator
from collections.abc import Callable, Sized

from regate.rego.location import Location
from regate.rego.partial.branches import succeeds, where
from regate.rego.partial.formulas import conjunction, disjunction, negation
from regate.rego.partial.iteration import COLLECTIONS, entries, is_listed
from regate.rego.partial.residual import (
    FALSE,
    TRUE,
    Call,
    Collection,
    Comprehension,
    Constant,
    Equal,
    ForAll,
    Formula,
    Holds,
    Ref,
    Term,
    Variable,
)
from regate.rego.partial.values import (
    BOOLEAN,
    Partial,
    can_be,
    is_always,
    is_known,
    term_of,
    types_of,
    value_of,
)
from regate.rego.runtime import access
from regate.rego.values import COLLECTION_TYPES, Value, equal, type_name

MEMBER = "internal.member_2"
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "equal": operator.eq,
    "neq": operator.ne,
    "lt": operator.lt,
    "lte": operator.le,
    "gt": operator.gt,
    "gte": operator.ge,
}


def truth(value: bool) -> Formula:
    return TRUE if value else FALSE


def holds(value: Partial, at: Location) -> Formula:
    if is_known(value) or not can_be(value, BOOLEAN):
        return truth(value is not False)
    if type(value) is Call and len(value.args) == 2:
        left, right = map(value_of, value.args)
        if value.name == "equal":
            return equality(left, right, at)
        if value.name == MEMBER:
            return membership(left, right, at)
        if value.name in _COMPARISONS and (test := _emptiness(value.name, left, right, at)):
            return test
    return Holds(value, at)


def equality(left: Partial, right: Partial, at: Location) -> Formula:
    if is_swapped := is_known(left):
        if is_known(right):
            return truth(equal(left, right))
        left, right = right, left
    if type(left) is not Ref and (types := types_of(left)) is not None:
        if not can_be(right, types):
            return FALSE
        if test := _by_parts(term_of(left), right, at):
            return test
    first, second = term_of(left), term_of(right)
    if first.identity == second.identity:
        return TRUE
    return Equal(first, second, at, is_swapped=is_swapped)


def _by_parts(left: Term, right: Partial, at: Location) -> Formula | None:
    """Equality with a term whose type is known, if there is a simpler way to say it."""
    if type(right) is bool and types_of(left) == BOOLEAN:
        return holds(left, at) if right else negation(holds(left, at), at)
    if type(left) is Comprehension and type(right) in COLLECTION_TYPES and not right:
        return negation(_has_entries(left, at), at)
    if type(left) is Collection and left.kind == "array" and type(right) in (list, Collection):
        others = right if type(right) is list else list(map(value_of, right.items))
        pairs = zip(map(value_of, left.items), others, strict=False)
        is_as_long = truth(len(others) == len(left.items))
        return conjunction([is_as_long, *(equality(one, other, at) for one, other in pairs)])
    return _emptiness("equal", left, right, at)


def _emptiness(name: str, left: Partial, right: Partial, at: Location) -> Formula | None:
    """A comparison such as `count(violations) > 0`, which only asks whether there are any."""
    count, bound = (right, left) if is_known(left) else (left, right)
    if type(count) is not Call or count.name != "count" or type(bound) is not int or bound > 1:
        return None
    compare = _COMPARISONS[name]
    none, one, two = (compare(n, bound) if count is left else compare(bound, n) for n in range(3))
    if one != two or type(count.args[0]) is not Comprehension:
        return None
    if none == one:
        return truth(one)
    some = _has_entries(count.args[0], at)
    return some if one else negation(some, at)


def _has_entries(collection: Partial, at: Location) -> Formula:
    return succeeds(entries(collection, at, keyed=False))


def membership(item: Partial, collection: Partial, at: Location) -> Formula:
    if not can_be(collection, COLLECTIONS) or (is_known(collection) and not collection):
        return FALSE
    if is_listed(collection) and (is_known(item) or not is_known(collection)):
        if type(collection) is frozenset:
            return truth(access.lookup(collection, item) is item)
        members = entries(collection, at, keyed=False)
        return succeeds(where(members, lambda member: equality(item, member.value, at)))
    return Holds(Call(MEMBER, (term_of(item), term_of(collection)), at, BOOLEAN), at)


def finds(key: Term, known: Value, at: Location, *, in_array: bool, stored: bool) -> Formula:
    """Whether the key selects the entry of a known collection whose key is `known`."""
    ways = [_is_index(key, known, at) if in_array else equality(key, known, at)]
    # Paths into base data are text: see `lookup_stored`.
    if stored and in_array and can_be(key, ["string"]):
        ways.append(Holds(Call("regex.match", (Constant(f"^0*{known}$"), key), at, BOOLEAN), at))
    elif stored and type(known) is str and (number := _spelled_by(known)) is not None:
        ways.append(_is_index(key, number, at))
    return disjunction(ways)


def _is_index(key: Term, index: int, at: Location) -> Formula:
    return Equal(key, Constant(index), at, as_index=True) if can_be(key, ["number"]) else FALSE


def _spelled_by(text: str) -> int | None:
    digits = text.removeprefix("-")
    is_number = digits.isascii() and digits.isdigit() and len(digits) < 100
    return int(text) if is_number and str(int(text)) == text else None


def is_collection(value: Partial, at: Location) -> Formula:
    if not can_be(value, COLLECTIONS):
        return FALSE
    if is_listed(value):
        return TRUE
    return ForAll(Variable("key"), Variable("x"), value, TRUE, at)


def has_shape(value: Partial, kind: type[Sized], length: int, at: Location) -> Formula:
    """Whether it can match a pattern: an array, or an object, of this length."""
    if is_known(value):
        return truth(access.has_shape(value, kind, length))
    name, term = type_name(kind()), term_of(value)
    if not can_be(term, [name]):
        return FALSE
    if type(term) is Collection:
        return truth(len(term.items) == length * (1 if kind is list else 2))
    is_kind = Holds(Call(f"is_{name}", (term,), at, BOOLEAN), at)
    size = Call("count", (term,), at, frozenset({"number"}))
    return conjunction([TRUE if is_always(term, name) else is_kind, equality(size, length, at)])
