"""What an engine is given, and what it must do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from regate.rego.builtins import Builtin
from regate.rego.query import QueryText, Solution
from regate.rego.runtime.context import Options, Store
from regate.rego.syntax.nodes import Module
from regate.rego.values import Value

# Takes the input, the base data and the options. Returns `UNDEFINED`, or a Rego value with
# the document's JSON.
Decision: TypeAlias = Callable[[Value, Store, Options], Value]
Solver: TypeAlias = Callable[[Value, Store, Options], list[Solution]]


@dataclass(frozen=True, kw_only=True)
class Setup:
    modules: Sequence[Module]
    builtins: Mapping[str, Builtin]
    strict: bool = False
    optimize: bool = True


class Engine(Protocol):
    """Built from a `Setup`, and the engine that it replaces, whose work it may reuse.

    It holds no data, so data can change without compiling. It raises only `RegoError`.
    """

    def decision(self, keys: Sequence[Value]) -> Decision:
        """The document at these keys under `data`. Cheap, since clients choose the keys."""

    def solver(self, query: QueryText) -> Solver: ...
