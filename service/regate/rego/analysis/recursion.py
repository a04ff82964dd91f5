"""Orders rules so that each follows all that it uses. Rego allows no cycle."""

from collections.abc import Mapping, Set
from graphlib import CycleError, TopologicalSorter

from regate.rego.analysis.tree import Path, RuleNode, RuleTree
from regate.rego.errors import RECURSION_ERROR, RegoError


def dependency_order(tree: RuleTree, uses: Mapping[Path, Set[Path]]) -> list[RuleNode]:
    nodes = {node.path: node for node in tree.root.rule_nodes()}
    try:
        return [nodes[path] for path in TopologicalSorter(uses).static_order()]
    except CycleError as error:
        cycle = [nodes[path] for path in reversed(error.args[1])]
    chain = " -> ".join(node.name for node in cycle)
    message = f"rule {cycle[0].name} is recursive: {chain}"
    hint = "Rego has no recursion: `walk` and `graph.reachable` follow nested data"
    raise RegoError(RECURSION_ERROR, message, cycle[0].written[0].head_location, hint)
