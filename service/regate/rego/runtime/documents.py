"""`data` as a policy sees it: rules and packages laid over the base data."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import Struct, field

from regate.rego.errors import EVAL_CONFLICT_ERROR, RegoError
from regate.rego.location import Location
from regate.rego.runtime.access import entries_of, lookup_path, lookup_stored, lookup_stored_path
from regate.rego.runtime.context import Context
from regate.rego.values import UNDEFINED, Array, Object, Value, equal, from_key, sorted_keys, to_key

DUPLICATE_KEY = "object keys must be unique"
# As in OPA, `data` as a whole leaves this out, though a ref can name it.
_ROOT, _SYSTEM = "data", "system"


class Document(Struct, eq=False):
    """A package or a rule. `name` is its key in `Context.memo`."""

    name: str
    children: dict[Any, "Document"] = field(default_factory=dict)
    evaluate: Callable[[Context], Value] | None = None  # None for a package

    def subtree(
        self, keys: tuple[Value, ...] = ()
    ) -> Iterator[tuple[tuple[Value, ...], "Document"]]:
        yield keys, self
        for key, child in self.children.items():
            yield from child.subtree((*keys, from_key(key)))


class Cursor(NamedTuple):
    """A package on the way down a ref. None of its rules is evaluated until it is reached."""

    document: Document
    base: Value


def cursor_at(context: Context, document: Document, base: Value) -> Value:
    if document.evaluate:
        return document.evaluate(context)
    if document.name in context.memo:  # already built, or replaced by `with`
        return context.memo[document.name]
    return Cursor(document, base)


def cursor_into(context: Context, document: Document, keys: Array) -> Value:
    return cursor_at(context, document, lookup_stored_path(context.store.data, keys))


def cursor_step(context: Context, source: Value, key: Value) -> Value:
    if type(source) is not Cursor:
        return lookup_stored(source, key)
    base = lookup_stored(source.base, key)
    child = source.document.children.get(to_key(key))
    return cursor_at(context, child, base) if child else base


def cursor_keys(source: Value) -> Array:
    if type(source) is not Cursor:
        return [key for key, _ in entries_of(source)]
    stored = [key for key, _ in entries_of(source.base)]
    taken = set(map(to_key, stored))
    return stored + [from_key(k) for k in sorted_keys(source.document.children) if k not in taken]


def cursor_value(context: Context, source: Value) -> Value:
    if type(source) is not Cursor:
        return source
    if source.document.name == _ROOT:  # not remembered, or a later ref would miss `system`
        root = Document(_ROOT, _without_system(source.document.children))
        return _overlay(_without_system(source.base), _rules_of(context, root))
    value = _overlay(source.base, _rules_of(context, source.document))
    context.memo[source.document.name] = value
    return value


def _without_system(entries: Any) -> Any:
    if type(entries) is not dict or _SYSTEM not in entries:
        return entries
    return {key: item for key, item in entries.items() if key != _SYSTEM}


def _rules_of(context: Context, package: Document) -> Object:
    values = {}
    for key, child in package.children.items():
        value = cursor_at(context, child, UNDEFINED)
        if value is not UNDEFINED:
            values[key] = _rules_of(context, child) if type(value) is Cursor else value
    return values


def _overlay(base: Value, virtual: Value) -> Value:
    """Objects merge. Where anything else meets, the base data wins."""
    if base is UNDEFINED:
        return virtual
    if type(base) is not dict or type(virtual) is not dict:
        return base
    return base | {key: _overlay(base.get(key, UNDEFINED), item) for key, item in virtual.items()}


def value_at(context: Context, root: Document, keys: Sequence[Value]) -> Value:
    source = cursor_at(context, root, context.store.data)
    document: Document | None = root
    for depth, key in enumerate(keys):
        if document and document.evaluate:  # unlike base data, a rule's value tells 1 from "1"
            return lookup_path(source, keys[depth:])
        source = cursor_step(context, source, key)
        document = document.children.get(to_key(key)) if document else None
    return cursor_value(context, source)


def rule_at_keys(context: Context, name: str, rule: Callable[..., Value], *keys: Value) -> Value:
    """One member of a partial rule, without computing the others."""
    memo = context.memo
    if name in memo:
        return lookup_path(memo[name], keys)
    entry = (name, *map(to_key, keys))
    if entry not in memo:
        memo[entry] = rule(context, *keys)
    return memo[entry]


class _Branch(dict[Any, Any]):
    """An object that ref heads are still adding to, unlike one that a rule gave as its value."""


def nest(rows: Array, location: Location) -> Object:
    """The object that ref heads define. A row is `[is_member, value, *keys]`."""
    root = _Branch()
    for is_member, value, *keys, last in rows:
        branch = root
        for key in keys:
            branch = branch.setdefault(to_key(key), _Branch())
            if type(branch) is not _Branch:
                raise conflict(DUPLICATE_KEY, location)
        leaf = branch.setdefault(to_key(last), set() if is_member else value)
        if is_member and type(leaf) is set:
            leaf.add(to_key(value))
        elif is_member or type(leaf) in (set, _Branch) or not equal(leaf, value):
            raise conflict(DUPLICATE_KEY, location)
    return {key: _finish(item) for key, item in root.items()}


def _finish(node: Any) -> Value:
    if type(node) is _Branch:
        return {key: _finish(item) for key, item in node.items()}
    return frozenset(node) if type(node) is set else node


def conflict(message: str, location: Location) -> RegoError:
    return RegoError(EVAL_CONFLICT_ERROR, message, location)
