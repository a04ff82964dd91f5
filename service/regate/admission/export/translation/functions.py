"""The built-ins that translate. Each takes operands that are defined, and says where it is."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from regate.admission.export.translation import units
from regate.admission.export.translation.expressions import (
    FALSE,
    NO_ITEMS,
    TRUE,
    ZERO,
    Expr,
    added,
    all_of,
    choice,
    dyn,
    exists,
    failure,
    fresh,
    guarded,
    loop,
    negation,
    operator,
    refused,
    scalar,
    size,
)
from regate.admission.export.translation.lists import distinct, kept, set_of
from regate.admission.export.translation.numbers import (
    SYMBOLS,
    arithmetic,
    compared,
    divided,
    is_whole,
    to_number,
    whole,
)
from regate.admission.export.translation.operands import (
    JSON,
    Operand,
    are_equal,
    constant,
    integer,
    is_member,
    item_of,
    one_of,
    typed,
    unavailable,
)
from regate.admission.export.translation.strings import STRING_FUNCTIONS
from regate.rego.location import Location
from regate.rego.partial.atoms import MEMBER
from regate.rego.values import UNDEFINED


def _test(write: Callable[..., Expr]) -> Callable[..., Operand]:
    return lambda at, *operands: typed("boolean", write(*operands), at)


def _is_type(name: str, source: Operand) -> Expr:
    return source.has_type(name)


def _type_name(at: Location, source: Operand) -> Operand:
    first, *others = sorted(source.types)
    name = scalar(first)
    for each in others:
        name = choice(source.has_type(each), scalar(each), name)
    return typed("string", name, at)


def _count(at: Location, source: Operand) -> Operand:
    if source.is_always("set"):
        has_repeats = source.members is not None
        return integer(size(distinct(source.entries()) if has_repeats else source.value), at)
    is_sized = source.has_type("string", "array", "object")
    return integer(size(source.members or guarded(is_sized, source.value, NO_ITEMS)), at, is_sized)


def _has_entry(key: Operand, item: Operand, source: Operand) -> Expr:
    if source.is_always("set"):
        return FALSE  # as in OPA, although `some key, item in` a set finds its members
    found = item_of(source, key, source.at)
    return all_of(found.defined, are_equal(found, item))


def _get(at: Location, source: Operand, key: Operand, default: Operand) -> Operand:
    if key.known == [] or (key.is_always("array") and key.items is None):
        return unavailable("the path of `object.get` must be written out", at)
    found = replace(source, defined=TRUE)
    for step in key.items if key.items and key.is_always("array") else [key]:
        found = item_of(found, replace(step, defined=TRUE), at)
    made = one_of(found.defined, found, default)
    if len(key.types) > 1:
        reason = "the key of `object.get` must not be a list"
        unread = Operand(failure(reason, source.value, key.value, default.value), JSON, at)
        made = one_of(key.has_type("array"), unread, made)
    return replace(made, defined=source.has_type("object"), known=UNDEFINED)


def _keys(at: Location, source: Operand) -> Operand:
    if source.value.refusal:
        return unavailable(*source.value.refusal)
    keys = loop("map", source.as_type("object"), [key := fresh()], key)
    return replace(set_of(keys, at, holds_strings=True), defined=source.has_type("object"))


def _combine(name: str, at: Location, left: Operand, right: Operand) -> Operand:
    if not (left.is_always("set") and right.is_always("set")):
        if "set" in left.types & right.types:
            return unavailable("CEL cannot tell a set from a list", at)
        if name == "minus":
            return arithmetic("-")(at, left, right)
        return replace(constant(frozenset(), at), defined=FALSE)
    ours, theirs = dyn(left.entries()), dyn(right.entries())
    if name == "or":
        are_strings = left.holds_strings and right.holds_strings
        return set_of(added([ours, theirs], NO_ITEMS), at, holds_strings=are_strings)
    is_shared = operator(each := fresh(theirs), "in", theirs)
    members = loop("filter", ours, [each], is_shared if name == "and" else negation(is_shared))
    return set_of(members, at, holds_strings=left.holds_strings)


def _concatenated(at: Location, left: Operand, right: Operand) -> Operand:
    value = added([dyn(left.as_type("array")), dyn(right.as_type("array"))], NO_ITEMS)
    made = typed("array", value, at, all_of(left.has_type("array"), right.has_type("array")))
    return replace(made, holds_strings=left.holds_strings and right.holds_strings)


def _slice(at: Location, source: Operand, start: Operand, stop: Operand) -> Operand:
    index, item = fresh(start.value, stop.value, stem="_i"), fresh(start.value, stop.value)
    is_inside = all_of(operator(index, ">=", whole(start)), operator(index, "<", whole(stop)))
    defined = all_of(source.has_type("array"), is_whole(start), is_whole(stop))
    made = typed("array", kept(source.as_type("array"), index, item, is_inside), at, defined)
    return replace(made, holds_strings=source.holds_strings)


def _sort(at: Location, source: Operand) -> Operand:
    if not source.is_always("set"):
        made = unavailable("CEL can sort only a set", at)
        return typed("array", made.value, at, source.has_type("array"))
    return replace(typed("array", source.value, at), holds_strings=source.holds_strings)


def _any_or_all(wanted: bool, at: Location, source: Operand) -> Operand:
    key, each = fresh(stem="_k"), fresh()
    is_true = operator(each, "==", TRUE)
    found = exists(dyn(source.entries()), [key, each], is_true if wanted else negation(is_true))
    return typed(
        "boolean", found if wanted else negation(found), at, source.has_type("array", "set")
    )


def _absolute(at: Location, source: Operand) -> Operand:
    value = whole(source)
    flipped = operator(ZERO, "-", value, may_fail=True)
    return integer(
        choice(operator(value, "<", ZERO), flipped, value), at, source.has_type("number")
    )


def _marshalled(at: Location, _source: Operand) -> Operand:
    """It never fails, so a message that uses it does not keep a rule from being translated."""
    return typed("string", refused("CEL has no equivalent of `json.marshal`", at), at)


FUNCTIONS: dict[str, Callable[..., Operand]] = {
    **STRING_FUNCTIONS,
    **{name: _test(partial(compared, name)) for name in SYMBOLS},
    **{f"is_{name}": _test(partial(_is_type, name)) for name in (*JSON, "set")},
    **{name: partial(_combine, name) for name in ("and", "or", "minus")},
    **{name: partial(units.parse, name) for name in units.UNITS},
    MEMBER: _test(is_member),
    "abs": _absolute,
    "all": partial(_any_or_all, False),
    "any": partial(_any_or_all, True),
    "array.concat": _concatenated,
    "array.slice": _slice,
    "count": _count,
    "div": divided,
    "equal": _test(are_equal),
    "internal.member_3": _test(_has_entry),
    "json.marshal": _marshalled,
    "mul": arithmetic("*"),
    "neq": _test(lambda left, right: negation(are_equal(left, right))),
    "object.get": _get,
    "object.keys": _keys,
    "plus": arithmetic("+"),
    "rem": arithmetic("%"),
    "sort": _sort,
    "to_number": to_number,
    "type_name": _type_name,
}
