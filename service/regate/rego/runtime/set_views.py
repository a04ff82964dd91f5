"""A partial set rule, made a set only for those who need one.

Telling members apart means hashing each in full. A loop that feeds another set, or that looks
for any one match, is not misled by a repeat, and a single member cannot be one.
"""

from collections.abc import Callable

from regate.rego.runtime.access import unordered_entries_of, unordered_values_of
from regate.rego.runtime.context import Context
from regate.rego.values import Array, Value, make_set, sorted_distinct

# With more members than this, repeats could cost more than finding them does.
_FEW = 32


class SetViews:
    """`produce` lists what the rule's bodies emit. If `lasting`, that follows from data alone."""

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
        """The same for `rule[key]`. What `with` puts in the rule's place need not be a set."""
        if self._lasting or self._name in context.memo:
            return unordered_entries_of(self.value(context))
        entries = []
        for member in self.values(context, most):
            entries.append((member, member))
        return entries

    def answer(self, context: Context) -> Value:
        """The rule as a whole decision: the set, or the array that has the same JSON."""
        if self._lasting:
            return self.value(context)
        emitted = self._produce(context)
        return emitted if len(emitted) < 2 else sorted_distinct(emitted)
