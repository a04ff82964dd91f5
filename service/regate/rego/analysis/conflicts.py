"""Rules that cannot share a path, with each other or with base data."""

from collections.abc import Iterator

from regate.rego.analysis.tree import Kind, RuleNode, RuleTree, kind_of
from regate.rego.errors import COMPILE_ERROR, TYPE_ERROR, RegoError
from regate.rego.values import Value


def rule_conflicts(tree: RuleTree) -> Iterator[RegoError]:
    for node in tree.root.rule_nodes():
        first, *others = node.written
        if not (others or node.children):
            continue
        for rule in others:
            same_arity = len(rule.args or ()) == node.arity
            if kind_of(rule) is not node.kind or rule.contains != first.contains or not same_arity:
                hint = f"the definition at {first.location} has another form or argument count"
                message = f"conflicting rules {node.name} found"
                yield RegoError(TYPE_ERROR, message, rule.head_location, hint)
                break
        if extra_defaults := [rule for rule in node.written if rule.default][1:]:
            message = f"multiple default rules {node.name} found"
            yield RegoError(TYPE_ERROR, message, extra_defaults[0].head_location)
        if node.children and node.kind is not Kind.OBJECT:
            below = ", ".join(child.name for child in node.children.values())
            message = f"rule {node.name} conflicts with [{below}]"
            yield RegoError(TYPE_ERROR, message, first.head_location)


def data_conflicts(node: RuleNode, data: Value) -> Iterator[RegoError]:
    """The rules at or below a node that would hide, or be hidden by, the data at its path."""
    if node.written or type(data) is not dict:
        for hidden in node.rule_nodes():
            path = "/".join(map(str, hidden.path))
            message = f"conflicting rule for data path {path} found"
            yield RegoError(COMPILE_ERROR, message, hidden.written[0].head_location)
        return
    for key, child in node.children.items():
        if key in data:
            yield from data_conflicts(child, data[key])
