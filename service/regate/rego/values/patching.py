"""Changing a document at a path, as JSON Patch does. A set is addressed by its members."""

import re
from collections.abc import Callable, Sequence
from operator import delitem, setitem
from typing import Any, NamedTuple

from regate.rego.values.model import UNDEFINED, Value, equal, to_key, type_name
from regate.rego.values.text import rego_text

_INDEX = re.compile(r"0|[1-9][0-9]{0,17}|[-+]0{1,18}|\+[0-9]{1,18}")


class PatchError(ValueError):
    """The path does not lead to where the change could be made."""


class Copy(NamedTuple):
    """A container that a draft has changed. The `edits` turn the original into it."""

    original: Any
    changed: Any
    edits: list[tuple[Callable[..., object], tuple[Any, ...]]]


class Draft:
    """The original is never changed: a container is copied when it is first written to."""

    def __init__(self, root: Value, copy: Callable[[Any], Any] = lambda each: each.copy()) -> None:
        self.root = root  # `UNDEFINED` once it has been removed
        self.copies: dict[int, Copy] = {}  # by the id of the changed container
        self.displaced: list[Value] = []  # what has been removed or replaced
        self._copy = copy

    def get(self, path: Sequence[Value]) -> Value:
        if (node := self.root) is UNDEFINED:
            raise PatchError("the whole document has been removed")
        for step in path:
            node = _child(node, step)
        return node

    def add(self, path: Sequence[Value], value: Value) -> None:
        """Sets a key of an object, or inserts into an array or a set."""
        self._edit(path, "add", value)

    def replace(self, path: Sequence[Value], value: Value) -> None:
        self.get(path)
        self._edit(path, "replace", value)

    def remove(self, path: Sequence[Value]) -> None:
        self.get(path)
        self._edit(path, "remove", UNDEFINED)

    def make_parents(self, path: Sequence[Value]) -> None:
        """Adds each object that is missing on the way to the path."""
        for depth in range(1, len(path)):
            holder = self.get(path[: depth - 1])
            if type(holder) is dict and path[depth - 1] not in holder:
                self.add(path[:depth], {})

    def _edit(self, path: Sequence[Value], op: str, value: Value) -> None:
        if not path:
            self.displaced.append(self.root)
            self.root = value
            return
        # From the top down, so that `copy` may reuse a container that its parent has let go of.
        trail = [self._own(self.get(()))]
        for step in path[:-1]:
            trail.append(self._own(_child(trail[-1], step)))
        node = self._changed(trail.pop(), path[-1], op, value)
        for step in reversed(path[:-1]):
            node = self._with_child(trail.pop(), step, node)
        self.root = node

    def _own(self, node: Value) -> Value:
        if type(node) not in (dict, list) or id(node) in self.copies:
            return node
        changed = self._copy(node)
        self.copies[id(changed)] = Copy(node, changed, [])
        return changed

    def _with_child(self, node: Value, step: Value, child: Value) -> Value:
        if type(node) is frozenset:
            self.copies.clear()  # a member must not change once it is hashed
            return node - {to_key(step)} | {to_key(child)}
        if _child(node, step) is not child:
            self._apply(node, setitem, _position(node, step, len(node) - 1), child)
        return node

    def _changed(self, node: Value, step: Value, op: str, value: Value) -> Value:
        kind = type_name(node)
        if kind == "set":
            if op != "remove" and not equal(step, value):
                raise PatchError(
                    f"set key {rego_text(step)} does not equal the value to be inserted"
                )
            return node - {to_key(step)} if op == "remove" else node | {to_key(value)}
        if kind not in ("object", "array"):
            raise PatchError(f"expected a collection but got {kind}")
        position = _position(node, step, len(node))
        if kind == "array" and op == "add":
            self._apply(node, list.insert, position, value)
            return node
        if kind == "array" or position in node:
            self.displaced.append(node[position])
        if op == "remove":
            self._apply(node, delitem, position)
        else:
            self._apply(node, setitem, position, value)
        return node

    def _apply(self, node: Value, edit: Callable[..., object], *arguments: Value) -> None:
        edit(node, *arguments)
        if copy := self.copies.get(id(node)):
            copy.edits.append((edit, arguments))


def _child(node: Value, step: Value) -> Value:
    kind = type_name(node)
    if kind == "array":
        return node[_position(node, step, len(node) - 1)]
    if kind not in ("object", "set") or to_key(step) not in node:
        raise PatchError(f"path {rego_text(step)} does not exist")
    return node[to_key(step)] if kind == "object" else step


def _position(node: Value, step: Value, highest_index: int) -> Any:
    if type(node) is dict:
        return to_key(step)
    index = step
    if type(step) is str:
        index = len(node) if step == "-" else int(step) if _INDEX.fullmatch(step) else None
    if type(index) is not int or not 0 <= index <= highest_index:
        raise PatchError(f"invalid array index {rego_text(step)}")
    return index
