"""What is known of the types of a policy's rules and functions."""

from collections.abc import Mapping, Sequence, Set

from regate.rego.analysis.tree import Path, RuleTree
from regate.rego.builtins import Builtin
from regate.rego.syntax.nodes import Constant, Term
from regate.rego.typecheck.signatures import Signature, signature_of
from regate.rego.typecheck.types import ANY, ANY_OBJECT, Type
from regate.rego.values import to_key


class DocumentTypes:
    def __init__(self, tree: RuleTree, builtins: Mapping[str, Builtin]) -> None:
        self._root = tree.root
        self._builtins = builtins
        self.values: dict[Path, Type] = {}
        self.functions: dict[tuple[str, ...], Signature] = {}  # by `Call.name`

    def declare(self, path: Path, inferred: Type | Signature) -> None:
        if isinstance(inferred, Signature):
            self.functions["data", *path] = inferred
        else:
            self.values[path] = inferred

    def limited_to(self, paths: Set[Path]) -> dict[Path, Type | Signature]:
        """What was inferred for these rules."""
        inferred = ((p, self.functions.get(("data", *p)) or self.values.get(p)) for p in paths)
        return {path: each for path, each in inferred if each is not None}

    def under_data(self, path: Sequence[Term]) -> tuple[Type, int]:
        """The type of the rule that a ref under `data` reaches, and the steps that lead there."""
        node = self._root
        for steps, step in enumerate(path, start=1):
            if not isinstance(step, Constant) or (key := to_key(step.value)) not in node.children:
                break
            node = node.children[key]
            if node.written:
                return self.values.get(node.path, ANY), steps
        else:  # a package, or the `p` of `p.q := 1`
            if any(below.path in self.values for below in node.rule_nodes()):
                return ANY_OBJECT, len(path)
        return ANY, 0

    def signature(self, name: tuple[str, ...]) -> Signature | None:
        if name not in self.functions and (builtin := self._builtins.get(".".join(name))):
            self.functions[name] = signature_of(builtin)
        return self.functions.get(name)
