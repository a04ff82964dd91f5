"""The object that ref heads define, such as `p[a].q[b] contains c`, when its rows are not known.

As for `runtime.documents.nest`, a row is `[is_member, value, *keys]`.
"""

from regate.rego.location import Location
from regate.rego.partial.atoms import equality
from regate.rego.partial.branches import (
    Leaf,
    Outcome,
    Tree,
    conflicts_in,
    either,
    graft,
    leaves,
    narrowed,
    partition,
    result_of,
    succeeds,
    tree_of,
    where,
)
from regate.rego.partial.collectors import built, collected, gathered, single_value
from regate.rego.partial.formulas import conjunction, disjunction
from regate.rego.partial.iteration import entries
from regate.rego.partial.residual import FALSE, TRUE, Conflict
from regate.rego.partial.values import Partial, are_known, value_of
from regate.rego.runtime.documents import DUPLICATE_KEY
from regate.rego.values import from_key, to_key


def nested(rows: Partial, at: Location) -> Partial:
    tree, members = _by_first_key(rows, at), Tree()
    if are_known(leaf.key for leaf in leaves(tree)):
        for key, group in partition(tree, lambda leaf: to_key(leaf.key)).items():
            members += tree_of(_member(group, at), from_key(key))
    else:

        def with_its_like(row: Leaf) -> Tree:
            alike = where(_by_first_key(rows, at), lambda other: equality(other.key, row.key, at))
            return tree_of(_member(alike, at), row.key)

        members = graft(tree, with_its_like)
    whole = gathered("object", members, at)
    return result_of([(TRUE, whole)], conflicts_in(members, stops_early=False))


def _by_first_key(rows: Partial, at: Location) -> Tree:
    """Each leaf has a row's first key, and a Python list of the row's other parts."""

    def split(row: Leaf) -> Tree:
        parts = row.value if type(row.value) is list else map(value_of, row.value.items)
        is_member, value, key, *keys = parts
        return [Leaf([is_member, value, *keys], key)]

    return graft(entries(rows, at, keyed=False), split)


def _member(rows: Tree, at: Location) -> Partial:
    """What the rows with one first key put there: a value, a set or an object, but not two."""
    groups = partition(rows, lambda row: "object" if row.value[2:] else row.value[0])
    outcomes, conditions = [], list(map(succeeds, groups.values()))
    for (kind, group), condition in zip(groups.items(), conditions, strict=True):
        values = graft(group, lambda row: [Leaf(row.value[1])])
        if kind == "object":
            deeper = graft(group, lambda row: [Leaf(built("array", row.value, at))])
            outcomes.append(narrowed(condition, nested(gathered("array", deeper, at), at)))
        elif kind:
            outcomes.append(narrowed(condition, collected("set", values, at)))
        else:
            outcomes.append(narrowed(TRUE, single_value(values, DUPLICATE_KEY, at)))
    mixed = disjunction(
        conjunction([one, other]) for i, one in enumerate(conditions) for other in conditions[:i]
    )
    if mixed is not FALSE:
        outcomes.append(Outcome([], [Conflict(mixed, DUPLICATE_KEY, at)]))
    return either(outcomes)
