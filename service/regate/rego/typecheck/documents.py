"""The known types of rules and functions. A built-in's come from its Python annotations."""

from collections.abc import Mapping, Sequence, Set
from types import UnionType
from typing import Any, Union, get_args, get_origin

from msgspec import Struct

from regate.rego.analysis.tree import Path, RuleTree
from regate.rego.builtins import Builtin
from regate.rego.syntax.nodes import Constant, Term
from regate.rego.typecheck.types import (
    ANY,
    ANY_OBJECT,
    SCALARS,
    Type,
    array_of,
    object_of,
    set_of,
    union,
)
from regate.rego.values import Undefined, to_key
from regate.rego.values.model import TYPE_NAMES

# OPA declares that these may return anything, so it loads `upper(object.union(a, b))`.
_UNTYPED_RESULTS = frozenset(
    {"json.filter", "json.remove"}
    | {f"object.{name}" for name in ("filter", "remove", "subset", "union", "union_n")}
)


class Signature(Struct, frozen=True):
    operands: tuple[Type, ...]
    result: Type


def signature_of(builtin: Builtin) -> Signature:
    operands = tuple(map(_annotated_type, builtin.operand_annotations))
    if builtin.relation or builtin.name in _UNTYPED_RESULTS:
        return Signature(operands, ANY)
    return Signature(operands, _annotated_type(builtin.result_annotation))


def _annotated_type(annotation: Any) -> Type:
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        return union(_annotated_type(part) for part in parts if part is not Undefined)
    name = "null" if origin is None else TYPE_NAMES.get(origin, "")
    first, second, *_ = (*map(_annotated_type, parts), ANY, ANY)
    if name == "array":
        return array_of(first)
    if name == "set":
        return set_of(first)
    if name == "object":
        return object_of(first, second)
    return SCALARS.get(name, ANY)


class DocumentTypes:
    def __init__(self, tree: RuleTree, builtins: Mapping[str, Builtin]) -> None:
        self._root = tree.root
        self._builtins = builtins
        self.values: dict[Path, Type] = {}
        self.functions: dict[tuple[str, ...], Signature] = {}  # by `Call.name`

    def declare(self, path: Path, inferred: Type | Signature) -> None:
        if isinstance(inferred, Signature):
            self.functions["data", *path] = inferred
        else:
            self.values[path] = inferred

    def limited_to(self, paths: Set[Path]) -> dict[Path, Type | Signature]:
        """What was inferred for these rules."""
        inferred = ((p, self.functions.get(("data", *p)) or self.values.get(p)) for p in paths)
        return {path: each for path, each in inferred if each is not None}

    def under_data(self, path: Sequence[Term]) -> tuple[Type, int]:
        """The type of the rule that a ref under `data` reaches, and the steps that lead there."""
        node = self._root
        for steps, step in enumerate(path, start=1):
            if not isinstance(step, Constant) or (key := to_key(step.value)) not in node.children:
                break
            node = node.children[key]
            if node.written:
                return self.values.get(node.path, ANY), steps
        else:  # a package, or the `p` of `p.q := 1`
            if any(below.path in self.values for below in node.rule_nodes()):
                return ANY_OBJECT, len(path)
        return ANY, 0

    def signature(self, name: tuple[str, ...]) -> Signature | None:
        if name not in self.functions and (builtin := self._builtins.get(".".join(name))):
            self.functions[name] = signature_of(builtin)
        return self.functions.get(name)
