"""A partial set rule, made a set only for those who need one.

Telling members apart means hashing each in full. A loop that feeds another set, or that looks
for any one match, is not misled by a repeat, and a single member cannot be one.
"""

from collections.abc import Callable

from regate.rego.runtime.access import unordered_entries_of, unordered_values_of
from regate.rego.runtime.context import Context
from regate.rego.values import Array, Value, make_set, sorted_members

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

    def values(self, context: Context) -> Array:
        """What `rule[_]` gives, in any order and perhaps with repeats."""
        emitted = self._few_emitted(context)
        return unordered_values_of(self.value(context)) if emitted is None else emitted

    def entries(self, context: Context) -> list[tuple[Value, Value]]:
        emitted = self._few_emitted(context)
        if emitted is None:
            return unordered_entries_of(self.value(context))
        return list(zip(emitted, emitted, strict=True)) if emitted else []

    def answer(self, context: Context) -> Value:
        """The rule as a whole decision: the set, or the array that has the same JSON."""
        if self._lasting:
            return self.value(context)
        emitted = self._produce(context)
        return emitted if len(emitted) < 2 else sorted_members(make_set(emitted))

    def _few_emitted(self, context: Context) -> Array | None:
        memo = context.memo
        if self._lasting or self._name in memo:  # the latter also where `with` has replaced it
            return None
        if self not in memo:
            memo[self] = self._produce(context)
        emitted: Array = memo[self]
        return emitted if len(emitted) <= _FEW else None
