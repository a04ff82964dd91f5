"""Loops over values that are not known. One over a comprehension becomes that one's own loops."""

from regate.rego.location import Location
from regate.rego.partial.branches import Leaf, Loop, Tree, graft, instance_of
from regate.rego.partial.residual import Collection, Comprehension, Variable
from regate.rego.partial.values import Partial, Patched, can_be, is_known, term_of, value_of
from regate.rego.runtime.access import entries_of

COLLECTIONS = frozenset({"array", "set", "object"})


def is_listed(source: Partial) -> bool:
    """Whether `entries` sees into it, given that it need not keep their order or give keys."""
    return is_known(source) or type(term_of(source)) in (Collection, Comprehension)


def entries(
    source: Partial, at: Location, *, in_order: bool = False, keyed: bool = True, name: str = "x"
) -> Tree:
    """A leaf for each entry. Unless `in_order`, they come in any order, and some may repeat."""
    if is_known(source):
        return [Leaf(value, key) for key, value in entries_of(source)]
    if not can_be(source, COLLECTIONS):
        return []
    term = source.read_at(at) if type(source) is Patched else term_of(source)
    if type(term) is Collection and (term.kind == "array" or not in_order):
        items = list(map(value_of, term.items))
        if term.kind == "object":
            return list(map(Leaf, items[1::2], items[::2]))
        return list(map(Leaf, items, items if term.kind == "set" else range(len(items))))
    if type(term) is Comprehension and not (keyed if term.kind == "array" else in_order):
        tree = instance_of(term.generators)
        if term.kind == "set":
            return graft(tree, lambda member: [Leaf(member.value, member.value)])
        return tree
    key, value = Variable("key"), Variable(name)
    return [Loop(key, value, term, [Leaf(value, key)], at)]
