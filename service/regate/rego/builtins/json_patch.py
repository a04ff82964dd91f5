"""`json.patch`: RFC 6902, with paths as arrays too, and sets addressed by their members."""

import re
from collections.abc import Callable

from regate.rego.builtins.json_paths import parse_path
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.values import (
    UNDEFINED,
    Array,
    Object,
    Undefined,
    Value,
    equal,
    rego_text,
    to_key,
    type_name,
)

_INDEX = re.compile(r"0|[1-9][0-9]{0,17}|[-+]0{1,18}|\+[0-9]{1,18}")


@builtin("json.patch")
def patch(document: Value, operations: list[Object]) -> Value | Undefined:
    for operation in operations:
        if type_name(operation) != "object":
            raise BuiltinError("must be an array of JSON-Patch objects")
        document = _apply(document, operation)
    return document


def _apply(document: Value, operation: Object) -> Value:
    name, path = _attribute(operation, "op"), _path(operation, "path")
    if name == "add":
        return _add(document, path, _attribute(operation, "value"))
    if name == "remove":
        return _remove(document, path)
    if name == "replace":
        return _add(_remove(document, path), path, _attribute(operation, "value"))
    if name in ("move", "copy"):
        source = _path(operation, "from")
        value = _trail(document, source)[-1]
        return _add(_remove(document, source) if name == "move" else document, path, value)
    if name != "test":
        raise BuiltinError(f"unrecognized op {rego_text(name)}")
    if not equal(_trail(document, path)[-1], _attribute(operation, "value")):
        raise BuiltinError(f"test failed: the value at {rego_text(path)} differs")
    return document


def _attribute(operation: Object, name: str) -> Value:
    if name not in operation:
        raise BuiltinError(f"missing '{name}' attribute")
    return operation[name]


def _path(operation: Object, name: str) -> Array:
    return parse_path(_attribute(operation, name))


def _add(document: Value, path: Array, value: Value) -> Value:
    if not path:
        return value
    return _edit(document, path, lambda parent: _with_child(parent, path[-1], value))


def _remove(document: Value, path: Array) -> Value:
    if not path:
        return UNDEFINED
    return _edit(document, path, lambda parent: _without_child(parent, path[-1]))


def _edit(document: Value, path: Array, change: Callable[[Value], Value]) -> Value:
    """Change the parent of the path's target, and copy what lies above it."""
    *ancestors, parent = _trail(document, path[:-1])
    node = change(parent)
    for ancestor, step in zip(reversed(ancestors), reversed(path[:-1]), strict=True):
        rest = _without_child(ancestor, step)
        node = _with_child(rest, node if type(ancestor) is frozenset else step, node)
    return node


def _trail(document: Value, path: Array) -> Array:
    """The document, and each value on the way down the path."""
    if document is UNDEFINED:
        raise BuiltinError("the whole document has been removed")
    trail = [document]
    for step in path:
        trail.append(_child(trail[-1], step))
    return trail


def _child(node: Value, step: Value) -> Value:
    kind = type_name(node)
    if kind == "array":
        return node[_index(step, len(node), len(node) - 1)]
    if kind not in ("object", "set") or to_key(step) not in node:
        raise BuiltinError(f"path {rego_text(step)} does not exist")
    return node[to_key(step)] if kind == "object" else step


def _with_child(node: Value, step: Value, child: Value) -> Value:
    kind = type_name(node)
    if kind == "object":
        return {**node, to_key(step): child}
    if kind == "array":
        index = _index(step, len(node), len(node))
        return [*node[:index], child, *node[index:]]
    if kind != "set":
        raise BuiltinError(f"expected a collection but got {kind}")
    if not equal(step, child):
        raise BuiltinError(f"set key {rego_text(step)} does not equal the value to be inserted")
    return node | {to_key(child)}


def _without_child(node: Value, step: Value) -> Value:
    _child(node, step)
    if type(node) is frozenset:
        return node - {to_key(step)}
    rest = node.copy()
    del rest[to_key(step) if type(node) is dict else _index(step, len(node), len(node) - 1)]
    return rest


def _index(step: Value, length: int, highest: int) -> int:
    index = step
    if type(step) is str:
        index = length if step == "-" else int(step) if _INDEX.fullmatch(step) else None
    if type(index) is not int or not 0 <= index <= highest:
        raise BuiltinError(f"invalid array index {rego_text(step)}")
    return index
