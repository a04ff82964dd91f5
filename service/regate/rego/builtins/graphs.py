"""`walk`, and reachability in a graph given as an object of neighbours."""

from collections.abc import Iterable
from typing import Any

from regate.compat.limits import check_time, paced
from regate.rego.builtins.registry import builtin
from regate.rego.runtime.access import entries_of
from regate.rego.runtime.context import Context
from regate.rego.values import Array, Set, Value, from_key, to_key, type_name
from regate.rego.values.model import SCALAR_TYPES

# How many items are built between two looks at the limits.
_BATCH = 1024


class _Growth:
    """Holds a result whose size is not known in advance to the decision's limits."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._size = 0
        self._next_check = min(_BATCH, context.options.max_items)

    def add(self, items: int) -> None:
        self._size += items
        if self._size > self._next_check:
            limit = self._context.options.max_items
            self._context.reserve(self._size if self._size > limit else _BATCH)
            self._next_check = min(self._size + _BATCH, limit)


@builtin("walk", relation=True)
def walk(context: Context, document: Value) -> list[Array]:
    """Each `[path, value]`, a parent before its children."""
    growth = _Growth(context)
    pairs = []
    pending: list[Array] = [[[], document]]
    while pending:
        path, node = pair = pending.pop()
        pairs.append(pair)
        if type(node) not in SCALAR_TYPES and (children := entries_of(node)):
            growth.add(len(children) * (1 + len(path) // 16))
            pending += [[[*path, key], child] for key, child in reversed(children)]
    return pairs


@builtin("graph.reachable")
def reachable(graph: dict[Value, Array | Set], roots: Array | Set) -> Set:
    reached = set()
    pending = list(_keys(roots))
    while pending:
        node = pending.pop()
        if node in graph and node not in reached:
            reached.add(node)
            if len(reached) % _BATCH == 0:
                check_time()
            pending += _keys(graph[node])
    return frozenset(reached)


@builtin("graph.reachable_paths")
def reachable_paths(
    context: Context, graph: dict[Value, Array | Set], roots: Array | Set
) -> frozenset[Array]:
    """Each path ends at a node with no edges, or before a repeated or unknown one."""
    growth = _Growth(context)
    paths = set()
    pending = [(root,) for root in set(_keys(roots)) if root in graph]
    while pending:
        path: tuple[Any, ...] = pending.pop()
        neighbours = set(_keys(graph[path[-1]]))
        # OPA follows an edge from a root to itself once.
        visited = path if len(path) > 1 else ()
        onward = [node for node in neighbours if node in graph and node not in visited]
        growth.add(len(path) * (1 + len(onward)))
        if len(onward) < len(neighbours) or not neighbours:
            paths.add(to_key(list(map(from_key, path))))
        pending += [(*path, node) for node in onward]
    return frozenset(paths)


def _keys(nodes: Value) -> Iterable[Any]:
    kind = type_name(nodes)
    return map(to_key, paced(nodes)) if kind == "array" else nodes if kind == "set" else ()
