"""Calls of built-ins. One with an operand that is not known stays in the residual."""

from collections.abc import Callable, Iterable

from regate.rego.builtins.registry import Builtin, CallSite, python_types
from regate.rego.location import Location
from regate.rego.partial.atoms import MEMBER, membership
from regate.rego.partial.branches import (
    Leaf,
    Outcome,
    either,
    graft,
    leaves,
    narrowed,
    succeeds,
    tree_of,
    where,
)
from regate.rego.partial.collectors import built, gathered
from regate.rego.partial.formulas import negation
from regate.rego.partial.iteration import entries, is_listed
from regate.rego.partial.lookups import lookup_path
from regate.rego.partial.residual import TRUE, Call, Collection, Defined, Formula
from regate.rego.partial.values import (
    CollectionKind,
    Partial,
    can_be,
    is_always,
    is_known,
    term_of,
    types_of,
)
from regate.rego.values import UNDEFINED
from regate.rego.values.model import TYPE_NAMES

_TYPE_TESTS = {f"is_{name}": name for name in TYPE_NAMES.values()}
_NEVER_FAIL = frozenset(
    {"equal", "neq", "lt", "lte", "gt", "gte", "type_name", "walk", *_TYPE_TESTS}
    | {MEMBER, "internal.member_3"}
)


class BuiltinCall:
    """One call in a policy."""

    def __init__(self, builtin: Builtin, at: Location) -> None:
        self.site = CallSite(builtin, at)
        self.is_deterministic = not builtin.nondeterministic
        self._name, self._at = builtin.name, at
        self._operand_types = [_names(types) for types in builtin.operand_types]
        self._types = _names(python_types(builtin.result_annotation))

    def residual(self, args: list[Partial], *, must_fail: bool) -> Partial:
        """With `must_fail`, a call that is sure to fail stays, as it is to raise an error."""
        name, at = self._name, self._at
        if name not in _NEVER_FAIL and not must_fail:
            for arg, types in zip(args, self._operand_types, strict=True):
                if types and not can_be(arg, types):
                    return UNDEFINED
        if name in _TYPE_TESTS and (types := types_of(args[0])):
            if len(types) == 1 or _TYPE_TESTS[name] not in types:
                return _TYPE_TESTS[name] in types
        elif name in _SEEN_THROUGH and (result := _SEEN_THROUGH[name](at, *args)) is not _OPAQUE:
            return result
        call = Call(name, tuple(map(term_of, args)), at, self._types)
        if name in _NEVER_FAIL or (name == "count" and is_listed(args[0])):
            return call
        return Outcome([(Defined(call, at), call)])


def _names(types: Iterable[type] | None) -> frozenset[str] | None:
    return None if types is None else frozenset(TYPE_NAMES[t] for t in types if t in TYPE_NAMES)


_OPAQUE = object()


def _is_listed(value: Partial, kind: str) -> bool:
    return is_listed(value) and is_always(value, kind)


def _count(_: Location, value: Partial) -> Partial:
    return len(value.items) if type(value) is Collection and value.kind == "array" else _OPAQUE


def _filter(keeps_members: bool) -> Callable[[Location, Partial, Partial], Partial]:
    """The intersection, or the difference, of sets."""

    def combine(at: Location, left: Partial, right: Partial) -> Partial:
        if not (_is_listed(left, "set") and _is_listed(right, "set")):
            return _OPAQUE

        def is_kept(member: Leaf) -> Formula:
            is_in = membership(member.value, right, at)
            return is_in if keeps_members else negation(is_in, at)

        kept = where(entries(left, at), is_kept)
        return gathered("set", graft(kept, lambda member: [Leaf(member.value)]), at)

    return combine


def _join(kind: CollectionKind) -> Callable[[Location, Partial, Partial], Partial]:
    """The union of sets, or two arrays in a row."""

    def combine(at: Location, left: Partial, right: Partial) -> Partial:
        if not (_is_listed(left, kind) and _is_listed(right, kind)):
            return _OPAQUE
        both = [*entries(left, at, keyed=False), *entries(right, at, keyed=False)]
        return gathered(kind, graft(both, lambda item: [Leaf(item.value)]), at)

    return combine


def _get(at: Location, source: Partial, key: Partial, default: Partial) -> Partial:
    """`object.get(input, "user", {})` need not mention the unknown parts of the input."""
    if not (_is_listed(source, "object") and is_known(key)):
        return _OPAQUE
    found = lookup_path(source, key if type(key) is list else [key], at)
    is_missing = negation(succeeds(tree_of(found)), at)
    return either([narrowed(TRUE, found), narrowed(is_missing, default)])


def _union(at: Location, left: Partial, right: Partial) -> Partial:
    """Of two object literals, unless values at one key might be merged in turn."""
    ours, theirs = _literal_entries(left, at), _literal_entries(right, at)
    if ours is None or theirs is None:
        return _OPAQUE
    shared = ours.keys() & theirs.keys()
    if any(can_be(ours[key], ["object"]) and can_be(theirs[key], ["object"]) for key in shared):
        return _OPAQUE
    return built("object", [part for entry in (ours | theirs).items() for part in entry], at)


def _literal_entries(value: Partial, at: Location) -> dict[str, Partial] | None:
    if type(value) not in (dict, Collection) or not is_always(value, "object"):
        return None
    found = list(leaves(entries(value, at)))
    is_named = all(type(leaf.key) is str for leaf in found)
    return {leaf.key: leaf.value for leaf in found} if is_named else None


_SEEN_THROUGH: dict[str, Callable[..., Partial]] = {
    "and": _filter(keeps_members=True),
    "array.concat": _join("array"),
    "count": _count,
    "minus": _filter(keeps_members=False),
    "object.get": _get,
    "object.union": _union,
    "or": _join("set"),
}
