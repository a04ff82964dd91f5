"""`with`. Each modifier derives a new context, so nothing leaks into the rest of the body."""

from collections.abc import Callable, Sequence

from regate.rego.runtime.access import lookup_path
from regate.rego.runtime.context import Context, Store
from regate.rego.runtime.documents import Document
from regate.rego.values import Array, Value, to_key

Function = Callable[..., Value]  # takes a context, then the operands


class Derived(Context):
    """A context with fresh caches, in which some documents and functions are replaced."""

    _unmocked: "Derived | None" = None

    def __init__(self, parent: Context, store: Store) -> None:
        super().__init__(parent.input, store, parent.options)
        self.continue_from(parent)
        inherited = parent if isinstance(parent, Derived) else None
        self.documents: dict[str, Value] = dict(inherited.documents) if inherited else {}
        self.mocks: dict[str, Function] = dict(inherited.mocks) if inherited else {}

    def seeded(self) -> "Derived":
        """A replaced rule is one whose value is already in the caches."""
        self.memo.update(self.documents)
        self.store.memo.update(self.documents)
        return self

    @property
    def unmocked(self) -> "Derived":
        # Not a `cached_property`, which would hold a lock while `check_time` pauses the thread.
        if self._unmocked is None:
            self._unmocked = _with_own_store(self, self.store.data).seeded()
            self._unmocked.mocks = {}
        return self._unmocked


def with_input(parent: Context, keys: Array, value: Value) -> Context:
    context = Derived(parent, parent.store)
    context.input = _replaced(parent.input, keys, value)
    return context.seeded()


def with_data(parent: Context, root: Document, keys: Array, value: Value) -> Context:
    context = _with_own_store(parent, _replaced(parent.store.data, keys, value))
    document: Document | None = root
    for depth, key in enumerate(keys):
        if document is None:
            break
        if document.name in context.documents:
            outer = context.documents[document.name]
            context.documents[document.name] = _replaced(outer, keys[depth:], value)
        document = document.children.get(to_key(key))
    for below, hidden in document.subtree() if document else ():
        context.documents[hidden.name] = lookup_path(value, below)
    return context.seeded()


def with_function(parent: Context, name: str, replacement: Function) -> Context:
    def mock(caller: Derived, *operands: Value) -> Value:
        # A mock that calls the function that it replaces gets the original.
        return replacement(caller.unmocked, *operands)

    context = _with_own_store(parent, parent.store.data)
    context.mocks[name] = mock
    return context.seeded()


def with_result(parent: Context, name: str, result: Value) -> Context:
    return with_function(parent, name, lambda *_: result)


def call_mockable(context: Context, name: str, original: Function, *operands: Value) -> Value:
    function = context.mocks.get(name, original) if isinstance(context, Derived) else original
    return function(context, *operands)


def _with_own_store(parent: Context, data: Value) -> Derived:
    return Derived(parent, Store(data, parent.host))


def _replaced(document: Value, keys: Sequence[Value], value: Value) -> Value:
    if not keys:
        return value
    entries = document if type(document) is dict else {}
    key = to_key(keys[0])
    return entries | {key: _replaced(entries.get(key), keys[1:], value)}
