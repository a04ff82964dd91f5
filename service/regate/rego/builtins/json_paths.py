"""`json.filter`, `json.remove` and `json.patch`, which change a document at given paths."""

from typing import Any, TypeAlias

from regate.compat.limits import paced
from regate.rego.builtins.operands import elements
from regate.rego.builtins.registry import builtin
from regate.rego.values import Array, Object, Set, Value, from_key, make_set, to_key, type_name
from regate.rego.values.json_patch import parse_path, patch

# Paths merged by their common steps. None marks where one ends.
_Tree: TypeAlias = dict[Any, "_Tree | None"]


builtin("json.patch")(patch)


@builtin("json.filter")
def keep_paths(document: Object, paths: frozenset[str | Array] | list[str | Array]) -> Value:
    return _select(document, _tree(paths), keep=True)


@builtin("json.remove")
def remove_paths(document: Object, paths: frozenset[str | Array] | list[str | Array]) -> Value:
    return _select(document, _tree(paths), keep=False)


def _tree(paths: Set | Array) -> _Tree:
    root: _Tree = {}
    for steps in filter(None, map(parse_path, paced(elements(paths)))):
        *parents, last = map(to_key, steps)
        node = root
        for step in parents:
            child = node.setdefault(step, {})
            if child is None:
                break
            node = child
        else:
            node[last] = None
    return root


def _select(node: Value, tree: _Tree | None, *, keep: bool) -> Value:
    kind = type_name(node)
    if tree is None or kind not in ("object", "array", "set"):
        return node
    if kind == "array":  # only a string names an index: `["a", "0"]`, not `["a", 0]`
        children = {str(index): item for index, item in enumerate(paced(node))}
    else:
        children = node if kind == "object" else {key: from_key(key) for key in node}
    selected = {
        key: _select(child, tree.get(key), keep=keep)
        for key, child in paced(children.items())
        if (key in tree if keep else tree.get(key, tree) is not None)
    }
    if kind == "object":
        return selected
    return list(selected.values()) if kind == "array" else make_set(selected.values())
