"""The documents and functions that an expression sees, which `with` can replace."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from regate.rego.analysis.tree import Path
from regate.rego.errors import COMPILE_ERROR, RegoError
from regate.rego.location import Location
from regate.rego.partial.values import (
    Partial,
    Patched,
    are_known,
    can_be,
    is_known,
    slot_at,
)
from regate.rego.values import Value, from_key, to_key

Function: TypeAlias = Callable[["Scope", list[Partial]], Partial]


@dataclass(slots=True, eq=False)
class Scope:
    """`input`, `data` and the documents are slots."""

    input: Partial
    data: Partial  # the base data
    documents: dict[Path, Partial]  # what stands for all rules at and below each path
    mocks: dict[str, Function] = field(default_factory=dict)
    is_original: bool = field(default=False, init=False)  # no `with` has made it
    memo: dict[Hashable, Partial] = field(default_factory=dict, init=False)

    def replacement(self, path: Path) -> list[Partial]:
        """A list of the one slot that stands for the rule or package, or an empty one."""
        for length in range(len(path) + 1) if self.documents else ():
            if path[:length] in self.documents:
                return [slot_at(self.documents[path[:length]], map(from_key, path[length:]))]
        return []

    def with_input(self, keys: Partial, value: Partial, at: Location) -> "Scope":
        return replace(self, input=_replaced(self.input, _known(keys, at), value))

    def with_data(self, keys: Partial, value: Partial, at: Location) -> "Scope":
        path = tuple(map(to_key, keys := _known(keys, at)))
        documents = {at: slot for at, slot in self.documents.items() if at[: len(path)] != path}
        above = min((at for at in documents if path[: len(at)] == at), key=len, default=path)
        documents[above] = _replaced(documents.get(above), keys[len(above) :], value)
        return replace(self, data=_replaced(self.data, keys, value), documents=documents)

    def with_function(self, name: str, replacement: Function) -> "Scope":
        def mock(caller: Scope, args: list[Partial]) -> Partial:
            # A mock that calls the function that it replaces gets the original.
            return replacement(replace(caller, mocks={}), args)

        return replace(self, mocks=self.mocks | {name: mock})


def _known(keys: Partial, at: Location) -> list[Value]:
    if type(keys) is not list:
        raise RegoError(COMPILE_ERROR, "the target of `with` depends on an unknown", at)
    return keys


def _replaced(document: Partial, keys: Sequence[Value], value: Partial) -> Partial:
    if not keys:
        return value
    if not (type(document) is dict or (not is_known(document) and can_be(document, ["object"]))):
        document = {}
    entry = {to_key(keys[0]): _replaced(slot_at(document, keys[:1]), keys[1:], value)}
    if type(document) is Patched:
        return Patched(document.base, document.slots | entry)
    if type(document) is dict and are_known(entry.values()):
        return document | entry
    return Patched(document, entry)
