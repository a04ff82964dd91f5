"""The values of `rego.metadata.rule()` and `rego.metadata.chain()`, which are constants."""

from collections.abc import Iterator, Sequence

from regate.rego.analysis.tree import RuleTree
from regate.rego.errors import TYPE_ERROR, RegoError
from regate.rego.syntax.nodes import Annotation, Module, Rule
from regate.rego.syntax.tree import annotations_in
from regate.rego.values import Array, Object, from_key

RULE_CALL, CHAIN_CALL = ("rego", "metadata", "rule"), ("rego", "metadata", "chain")
METADATA_CALLS = (RULE_CALL, CHAIN_CALL)


class Metadata:
    def __init__(self, tree: RuleTree) -> None:
        self._tree = tree
        self.read_chain = False

    def of_rule(self, rule: Rule) -> Object:
        own = scoped(rule.annotations, "rule")
        return own[-1].fields if own else {}

    def chain(self, rule: Rule, package: tuple[str, ...]) -> Array:
        """The rule's annotations, then those of its document, its package and those above."""
        self.read_chain = True
        node = self._tree.node_of[rule]
        path = [from_key(key) for key in node.path]
        links = _links(path, scoped(rule.annotations, "rule")[::-1]) or [{"path": path}]
        for sibling in node.written:
            links += _links(path, scoped(sibling.annotations, "document"))
        links += self._package_links(package, "package")
        for length in range(len(package), 0, -1):
            links += self._package_links(package[:length], "subpackages")
        return links

    def _package_links(self, package: tuple[str, ...], scope: str) -> Array:
        return _links(list(package), scoped(self._tree.annotations.get(package, ()), scope))


def redeclared_annotations(modules: Sequence[Module], tree: RuleTree) -> Iterator[RegoError]:
    """A package or a document has one block of each scope, whichever file holds it."""
    seen: dict[object, Annotation] = {}
    for module in modules:
        blocks = [(module.package, block) for block in module.annotations]
        for rule in (each for each in module.rules if each.annotations):
            blocks += [(tree.node_of[rule].path, b) for b in scoped(rule.annotations, "document")]
        for path, block in blocks:
            scope = block.fields["scope"]
            if (first := seen.setdefault((path, scope), block)) is not block:
                message = f"{scope} annotation redeclared: {first.location}"
                yield RegoError(TYPE_ERROR, message, block.location)


def schema_blocks(modules: Sequence[Module]) -> list[Annotation]:
    blocks = (block for module in modules for block in annotations_in(module))
    return [block for block in blocks if "schemas" in block.fields]


def scoped(annotations: Sequence[Annotation], scope: str) -> list[Annotation]:
    return [annotation for annotation in annotations if annotation.fields["scope"] == scope]


def _links(path: Array, annotations: Sequence[Annotation]) -> Array:
    return [{"path": path, "annotations": annotation.fields} for annotation in annotations]
