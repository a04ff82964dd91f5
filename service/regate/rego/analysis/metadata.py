"""The values of `rego.metadata.rule()` and `rego.metadata.chain()`, which are constants."""

from collections.abc import Sequence

from regate.rego.analysis.tree import RuleTree
from regate.rego.syntax.nodes import Annotation, Module, Rule
from regate.rego.values import Array, Object, from_key


class Metadata:
    def __init__(self, modules: Sequence[Module], tree: RuleTree) -> None:
        self._modules = modules
        self._tree = tree
        self.consulted = False

    def of_rule(self, rule: Rule) -> Object:
        self.consulted = True
        own = _scoped(rule.annotations, "rule")
        return own[-1].fields if own else {}

    def chain(self, rule: Rule, package: tuple[str, ...]) -> Array:
        """The rule's annotations, then those of its document, its package and those above."""
        self.consulted = True
        node = self._tree.node_of[rule]
        path = [from_key(key) for key in node.path]
        links = _links(path, _scoped(rule.annotations, "rule")[::-1]) or [{"path": path}]
        for sibling in node.written:
            links += _links(path, _scoped(sibling.annotations, "document"))
        links += self._package_links(package, "package")
        for length in range(len(package), 0, -1):
            links += self._package_links(package[:length], "subpackages")
        return links

    def _package_links(self, package: tuple[str, ...], scope: str) -> Array:
        blocks = [a for m in self._modules if m.package == package for a in m.annotations]
        return _links(list(package), _scoped(blocks, scope))


def _scoped(annotations: Sequence[Annotation], scope: str) -> list[Annotation]:
    return [annotation for annotation in annotations if annotation.fields["scope"] == scope]


def _links(path: Array, annotations: Sequence[Annotation]) -> Array:
    return [{"path": path, "annotations": annotation.fields} for annotation in annotations]
