"""Which modules of an earlier revision need no new analysis.

What a module's rules mean depends on their text, and on the shape of the rule tree along the
paths that they mention. It does not depend on the bodies of other rules.
"""

from collections.abc import Set

from msgspec import Struct

from regate.rego.analysis.tree import Path, RuleTree
from regate.rego.analysis.usage import Usage
from regate.rego.syntax.nodes import Rule


class AnalysedModule(Struct, frozen=True):
    rules: list[tuple[Rule, Usage]]  # in the order of `Module.rules`
    mentions: Set[Path] | None  # None if it depends on more, as through `rego.metadata.chain`


class ShapeChange:
    def __init__(self, before: RuleTree, after: RuleTree) -> None:
        self._changed = {path for path, _ in _shape(before) ^ _shape(after)}
        self._above = {path[:length] for path in self._changed for length in range(len(path))}

    def affects(self, module: AnalysedModule) -> bool:
        if module.mentions is None:
            return True
        return bool(self._changed) and any(map(self._touches, module.mentions))

    def _touches(self, path: Path) -> bool:
        prefixes = (path[:length] for length in range(len(path) + 1))
        return path in self._above or not self._changed.isdisjoint(prefixes)


def _shape(tree: RuleTree) -> set[tuple[Path, object]]:
    return {
        (node.path, (node.kind, frozenset(map(_form, node.written))))
        for node in tree.root.subtree()
    }


def _form(rule: Rule) -> object:
    return rule.name, len(rule.path), rule.contains, None if rule.args is None else len(rule.args)
