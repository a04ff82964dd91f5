"""The members of a partial set rule, which are made into a real set only if that is needed.

Making a set hashes every member in full. A loop that fills another set, or that looks for any one
match, gives the same result if a member repeats, so it can use the plain list.
"""

from collections.abc import Callable

from regate.rego.runtime.access import unordered_entries_of, unordered_values_of
from regate.rego.runtime.context import Context
from regate.rego.values import Array, Value, make_set

# With more members than this, repeats could cost more than finding them does.
_FEW = 32


class SetViews:
    """`produce` lists what the rule's bodies emit. A `lasting` rule reads only `data`."""

    def __init__(self, name: str, produce: Callable[[Context], Array], *, lasting: bool) -> None:
        self._name = name
        self._produce = produce
        self._lasting = lasting

    def value(self, context: Context) -> Value:
        memo = context.store.memo if self._lasting else context.memo
        if self._name not in memo:
            memo[self._name] = make_set(memo[self] if self in memo else self._produce(context))
        return memo[self._name]

    def values(self, context: Context, most: int = _FEW) -> Array:
        """What `rule[_]` gives, in any order. Up to `most` members, it may have repeats."""
        memo = context.memo
        if not self._lasting and self._name not in memo:  # `with` puts a replacement there too
            emitted: Array | None = memo.get(self)
            if emitted is None:
                emitted = memo[self] = self._produce(context)
            if len(emitted) <= most:
                return emitted
        return unordered_values_of(self.value(context))

    def entries(self, context: Context, most: int = _FEW) -> list[tuple[Value, Value]]:
        """Like `values`, for `rule[key]`. A replacement by `with` need not be a set."""
        if self._lasting or self._name in context.memo:
            return unordered_entries_of(self.value(context))
        entries = []
        for member in self.values(context, most):
            entries.append((member, member))
        return entries
