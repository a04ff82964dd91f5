"""What an engine is given, and what it must do."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, TypeAlias

from msgspec import Struct

from regate.rego.builtins import Builtin
from regate.rego.paths import numbered_keys, path_keys
from regate.rego.query import QueryText, Solution
from regate.rego.runtime.context import Options, Store
from regate.rego.syntax.nodes import Module
from regate.rego.values import UNDEFINED, Value

# Takes the input, the base data and the options. Returns `UNDEFINED`, or a Rego value with
# the document's JSON.
Decision: TypeAlias = Callable[[Value, Store, Options], Value]
Solver: TypeAlias = Callable[[Value, Store, Options], list[Solution]]


class Setup(Struct, frozen=True, kw_only=True):
    modules: Sequence[Module]
    builtins: Mapping[str, Builtin]
    strict: bool = False
    optimize: bool = True
    lazy: bool = False  # compile only the rules that a decision can reach, just before it


class Engine(Protocol):
    """Built from a `Setup`, the engine that it replaces, and a memo. It may reuse their work.

    It holds no data, so data can change without compiling. It raises only `RegoError`.
    """

    def decision(self, keys: Sequence[Value]) -> Decision:
        """The document at these keys under `data`. Cheap, since clients choose the keys."""

    def solver(self, query: QueryText) -> Solver: ...


def decision_at(engine: Engine, path: str) -> Decision:
    """In `accounts/42`, the last key is the number or, if that finds nothing, the string."""
    by_text = engine.decision(path_keys(path))
    if not (keys := numbered_keys(path)):
        return by_text
    by_number = engine.decision(keys)

    def decide(input: Value, store: Store, options: Options) -> Value:
        value = by_number(input, store, options)
        return by_text(input, store, options) if value is UNDEFINED else value

    return decide
