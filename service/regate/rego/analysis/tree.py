"""All rules of a policy, by their path under `data`."""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import Any, TypeAlias

from msgspec import Struct, field

from regate.rego.syntax.nodes import Annotation, Constant, Module, Rule, Term
from regate.rego.values import Value, from_key, rego_text, to_key

Path: TypeAlias = tuple[Any, ...]  # keys, as `to_key` makes them


class Kind(Enum):
    NAMESPACE = auto()  # a package, or the `p` of `p.q := 1`
    COMPLETE = auto()
    FUNCTION = auto()
    SET = auto()
    OBJECT = auto()  # rules with a computed key, as in `p[k] := v` and `p[k].q contains v`


class RuleNode(Struct, eq=False):
    """The rules whose heads start with the constant keys `path`.

    `written` holds them as parsed. `rules` holds them as analysed, where `Rule.path` is only
    what follows those keys.
    """

    path: Path
    children: dict[Any, "RuleNode"] = field(default_factory=dict)
    written: list[Rule] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    kind: Kind = Kind.NAMESPACE

    @property
    def name(self) -> str:
        return ref_text(["data", *map(from_key, self.path)])

    @property
    def arity(self) -> int:
        return len(self.written[0].args or ())

    def descend(self, path: Iterable[Any]) -> "RuleNode":
        node = self
        for key in path:
            if key not in node.children:
                node.children[key] = RuleNode((*node.path, key))
            node = node.children[key]
        return node

    def find(self, path: Iterable[Any]) -> "RuleNode | None":
        node = self
        for key in path:
            if key not in node.children:
                return None
            node = node.children[key]
        return node

    def subtree(self) -> Iterator["RuleNode"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            if node.children:
                pending += reversed(node.children.values())

    def rule_nodes(self) -> Iterator["RuleNode"]:
        return (node for node in self.subtree() if node.written)


class RuleTree:
    def __init__(self, modules: Sequence[Module]) -> None:
        self.root = RuleNode(())
        self.node_of: dict[Rule, RuleNode] = {}
        # The rules that a package's modules may name without its path.
        self.exports: dict[tuple[str, ...], set[str]] = {}
        self.annotations: dict[tuple[str, ...], list[Annotation]] = {}  # of each package
        for module in modules:
            self.annotations.setdefault(module.package, []).extend(module.annotations)
            package = self.root.descend(module.package)
            self.exports.setdefault(module.package, set()).update(r.name for r in module.rules)
            for rule in module.rules:
                keys = [rule.name, *map(to_key, constant_prefix(rule.path))]
                node = self.node_of[rule] = package.descend(keys)
                if not node.written:
                    node.kind = kind_of(rule)
                node.written.append(rule)

    def outline(self) -> list[tuple[Path, str, Kind]]:
        """The path, name and kind of each package and rule, after its parent."""
        names = {(): self.root.name}
        for node in self.root.subtree():
            for key, child in node.children.items():
                names[child.path] = names[node.path] + step_text(from_key(key))
        return [(node.path, names[node.path], node.kind) for node in self.root.subtree()]

    def is_complete_rule(self, name: Sequence[str]) -> bool:
        node = self.root.find(name[1:]) if name[0] == "data" else None
        return node is not None and node.kind is Kind.COMPLETE

    def function(self, name: Sequence[str]) -> RuleNode | None:
        """The node that a resolved call names, if it is a rule written with parentheses."""
        node = self.root.find(name[1:]) if name[0] == "data" else None
        return node if node and any(rule.args is not None for rule in node.written) else None


def kind_of(written: Rule) -> Kind:
    if written.args:
        return Kind.FUNCTION
    if written.path and len(constant_prefix(written.path)) < len(written.path):
        return Kind.OBJECT
    return Kind.SET if written.contains else Kind.COMPLETE


def constant_prefix(path: Sequence[Term]) -> list[Value]:
    values = []
    for step in path:
        if not isinstance(step, Constant):
            break
        values.append(step.value)
    return values


def ref_text(ref: Sequence[Value]) -> str:
    return str(ref[0]) + "".join(map(step_text, ref[1:]))


def step_text(key: Value) -> str:
    return f".{key}" if type(key) is str and key.isidentifier() else f"[{rego_text(key)}]"
