"""Finds and renames the variables of a residual's nodes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar, get_args

from regate.compat.limits import check_time
from regate.rego.partial import residual
from regate.rego.partial.residual import DATA, INPUT, Constant, Each, Exists, ForAll, Node, Variable

SomeNode = TypeVar("SomeNode", bound=Node)

_NODES = frozenset(get_args(Node))
_PARTS: dict[type, Callable[[Any], Sequence[Node]]] = {
    Constant: lambda _: (),
    Variable: lambda _: (),
    residual.Ref: lambda ref: (ref.head, *ref.path),
    residual.Call: lambda call: call.args,
    residual.Use: lambda use: use.args,
    residual.Collection: lambda collection: collection.items,
    residual.Comprehension: lambda comprehension: comprehension.generators,
    residual.Defined: lambda atom: (atom.term,),
    residual.Holds: lambda atom: (atom.term,),
    residual.Equal: lambda atom: (atom.left, atom.right),
    residual.And: lambda formula: formula.parts,
    residual.Or: lambda formula: formula.parts,
    residual.Not: lambda formula: (formula.part,),
    Exists: lambda loop: (loop.domain, loop.body),
    ForAll: lambda loop: (loop.domain, loop.body),
    residual.Yield: lambda leaf: (leaf.value,) if leaf.key is None else (leaf.key, leaf.value),
    residual.When: lambda guarded: (guarded.condition, *guarded.then),
    Each: lambda loop: (loop.domain, *loop.then),
}


def parts_of(node: Node) -> Sequence[Node]:
    """The nodes directly in it, without the variables that it binds."""
    return _PARTS[type(node)](node)


def free_variables(nodes: Iterable[Node]) -> list[Variable]:
    """Those that the nodes use and do not bind, in order. `INPUT` and `DATA` are not among them."""
    found: dict[Variable, None] = {}
    for node in nodes:
        if type(node) is Variable:
            if node is not INPUT and node is not DATA:
                found[node] = None
        elif type(node) is Exists or type(node) is ForAll or type(node) is Each:
            check_time()
            inner = free_variables(parts_of(node))
            found |= {each: None for each in inner if each not in (node.key, node.value)}
        elif type(node) is not Constant:
            found |= dict.fromkeys(free_variables(parts_of(node)))
    return list(found)


def renamed(node: SomeNode, names: Mapping[Any, Any]) -> SomeNode:
    """The node with other variables in place of some, or the node itself if it has none of them."""
    if type(node) is Variable or type(node) is Constant or not names:
        same: SomeNode = names.get(node, node)
        return same
    changes: dict[str, Any] = {}
    for field in fields(node):
        before: Any = getattr(node, field.name) if field.init else None
        if type(before) is tuple:
            if (after := tuple([renamed(each, names) for each in before])) != before:
                changes[field.name] = after
        elif type(before) in _NODES and (other := renamed(before, names)) is not before:
            changes[field.name] = other
    return replace(node, **changes) if changes else node
