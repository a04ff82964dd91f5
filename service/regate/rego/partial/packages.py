"""A package as a value, or under a computed key, as `runtime.documents` has it for known ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import final

from regate.rego.analysis.tree import Kind, RuleNode
from regate.rego.location import Location
from regate.rego.partial.atoms import equality
from regate.rego.partial.branches import (
    Leaf,
    Outcome,
    Tree,
    conflicts_in,
    either,
    graft,
    guarded,
    narrowed,
    result_of,
    succeeds,
    tree_of,
    where,
)
from regate.rego.partial.collectors import gathered
from regate.rego.partial.formulas import disjunction, negation
from regate.rego.partial.iteration import entries
from regate.rego.partial.lookups import lookup, settled
from regate.rego.partial.residual import TRUE, Formula
from regate.rego.partial.scopes import Scope
from regate.rego.partial.values import Partial, Patched, is_known, slot_at
from regate.rego.values import UNDEFINED, from_key, sorted_keys, to_key

_SYSTEM = "system"  # as in OPA, `data` as a whole leaves it out


@final
@dataclass(slots=True, eq=False)
class Package:
    """On the way down a ref. None of its rules is evaluated until it is reached."""

    node: RuleNode
    base: Partial  # a slot


class Packages:
    """Those of one scope. `rule` gives the result of a rule that is no function."""

    def __init__(self, scope: Scope, rule: Callable[[RuleNode], Partial], at: Location) -> None:
        self._scope, self._rule, self._at = scope, rule, at

    def enter(self, node: RuleNode) -> Partial:
        if node.kind is not Kind.NAMESPACE:
            return UNDEFINED if node.kind is Kind.FUNCTION else self._rule(node)
        if replacement := self._scope.replacement(node.path):
            return settled(replacement[0], self._at)
        return Package(node, slot_at(self._scope.data, map(from_key, node.path)))

    def step(self, source: Partial, key: Partial) -> Partial:
        at = self._at
        if type(source) is not Package:
            return lookup(source, key, at, stored=True)
        children = source.node.children
        if is_known(key):
            child = children.get(to_key(key))
            return self.enter(child) if child else lookup(source.base, key, at, stored=True)
        outcomes: list[Outcome] = [
            narrowed(equality(key, from_key(name), at), self.enter(child))
            for name, child in children.items()
        ]
        stored = lookup(source.base, key, at, stored=True)
        return either([*outcomes, narrowed(self._is_no_child(source, key), stored)])

    def value(self, source: Partial) -> Partial:
        if type(source) is not Package:
            return source
        at, base = self._at, source.base
        if not (base is UNDEFINED or type(base) in (dict, Patched)):
            return settled(base, at)
        tree: Tree = where(entries(base, at), lambda entry: self._is_no_child(source, entry.key))
        for name, child in source.node.children.items():
            if child.path != (_SYSTEM,):
                tree += tree_of(self.value(self.enter(child)), from_key(name))
        if not source.node.path:
            tree = where(tree, lambda entry: negation(equality(entry.key, _SYSTEM, at)))
        whole = gathered("object", tree, at)
        return result_of([(TRUE, whole)], conflicts_in(tree, stops_early=False))

    def _is_no_child(self, package: Package, key: Partial) -> Formula:
        names = map(from_key, package.node.children)
        return negation(disjunction(equality(key, name, self._at) for name in names))


def keys_of(source: Partial, at: Location) -> Partial:
    """An array: the keys of the base data, and then those that only rules have."""
    base = source.base if type(source) is Package else source
    keys = graft(entries(base, at, in_order=True), lambda entry: [Leaf(entry.key)])
    for name in map(from_key, sorted_keys(source.node.children) if base is not source else ()):
        is_stored = succeeds(tree_of(lookup(base, name, at)))
        keys += guarded(negation(is_stored), [Leaf(name)])
    return gathered("array", keys, at)
