"""Gathers what bodies emit: into the one value of a rule, or into a collection."""

from collections.abc import Hashable, Sequence
from itertools import combinations

from regate.compat.limits import check_time, paced
from regate.rego.location import Location
from regate.rego.partial.atoms import equality
from regate.rego.partial.branches import (
    Case,
    Guarded,
    Leaf,
    Loop,
    Tree,
    conflicts_in,
    generators_of,
    graft,
    guarded,
    leaves,
    partition,
    result_of,
    succeeds,
)
from regate.rego.partial.formulas import conjunction, disjunction, exists, negation
from regate.rego.partial.overlap import are_exclusive, can_overlap
from regate.rego.partial.residual import (
    FALSE,
    TRUE,
    Call,
    Collection,
    Comprehension,
    Conflict,
    Constant,
    Formula,
    Holds,
    Ref,
)
from regate.rego.partial.values import (
    BOOLEAN,
    CollectionKind,
    Partial,
    are_known,
    identity_of,
    is_known,
    term_of,
)
from regate.rego.partial.variables import free_variables
from regate.rego.runtime.documents import DUPLICATE_KEY
from regate.rego.values import from_key, make_set, to_key

_MOST_COMPARED = 32  # values of a rule whose conditions are compared in pairs


def first_value(bodies: Sequence[Tree], at: Location) -> Partial:
    """That of the first body that has one. No body gives two that differ."""
    if len(bodies) == 1 and len(bodies[0]) == 1 and type(leaf := bodies[0][0]) is Leaf:
        return leaf.value
    ranked = [_grouped(_ways(tree, at)) for tree in bodies]
    cases: list[Case] = []
    if len({identity for ways in ranked for identity in ways}) == 1:
        cases = [case for ways in ranked for case in ways.values()]
    else:
        for rank, ways in enumerate(ranked):
            for identity, (condition, value) in ways.items():
                check_time()
                earlier = [c for w in ranked[:rank] for i, (c, _) in w.items() if i != identity]
                cases.append((conjunction([negation(disjunction(earlier)), condition]), value))
    conflicts = conflicts_in([node for tree in bodies for node in tree], stops_early=True)
    return result_of(list(_grouped(cases).values()), conflicts)


def single_value(tree: Tree, message: str, at: Location) -> Partial:
    """The value on which all leaves must agree."""
    conflicts = conflicts_in(tree, stops_early=False)
    cases = list(_grouped(_ways(tree, at)).values())
    if _has_values_of_loops(tree):
        disagree = _has_several(tree, at)
        cases = [(succeeds(tree), first_of(tree, at))]
    elif len(cases) < 2 or are_exclusive([condition for condition, _ in cases]):
        disagree = FALSE
    elif len(cases) > _MOST_COMPARED:
        disagree = _has_several(tree, at)
        cases = [(succeeds(tree), first_of(tree, at))]
    else:
        disagree, cases = _compared(cases, at)
    if disagree is not FALSE:
        conflicts.append(Conflict(disagree, message, at))
    return result_of(cases, conflicts)


def agreed_value(tree: Tree, at: Location) -> Partial:
    """The value of leaves that are known to agree."""
    cases = list(_grouped(_ways(tree, at)).values())
    if len(cases) > 1 and not are_known(value for _, value in cases):
        is_few = len(cases) <= _MOST_COMPARED
        cases = _compared(cases, at)[1] if is_few else [(succeeds(tree), first_of(tree, at))]
    return result_of(cases)


def first_of(tree: Tree, at: Location) -> Ref:
    """A term for the value of the first leaf that is reached."""
    values = graft(tree, lambda leaf: [Leaf(leaf.value)])
    return Ref(Comprehension("array", generators_of(values), at), (Constant(0),), at)


def _compared(cases: list[Case], at: Location) -> tuple[Formula, list[Case]]:
    """Where two cases disagree. Then the cases, of which a later gives way to one that agrees."""
    disagreements, narrowed = [], list(cases)
    for (_, (first, one)), (place, (second, other)) in combinations(enumerate(cases), 2):
        if can_overlap(first, second):
            agree = equality(one, other, at)
            disagreements.append(conjunction([first, second, negation(agree, at)]))
            if agree is not FALSE:
                narrowed[place] = conjunction([negation(first), narrowed[place][0]]), other
    return disjunction(disagreements), narrowed


def _ways(tree: Tree, at: Location) -> list[Case]:
    """The condition and the value of each leaf. Leaves in a loop give the first one's value."""
    ways: list[Case] = []
    for node in paced(tree):
        if type(node) is Leaf:
            ways.append((TRUE, node.value))
        elif type(node) is Guarded:
            for condition, value in _grouped(_ways(node.then, at)).values():
                if (both := conjunction([node.condition, condition])) is not FALSE:
                    ways.append((both, value))
        elif type(node) is Loop:
            if _has_values_of_loops([node]):
                ways.append((succeeds([node]), first_of([node], at)))
                continue
            for body, value in _grouped(_ways(node.then, at)).values():
                ways.append((exists(node.key, node.value, node.domain, body, node.location), value))
    return ways


def _grouped(ways: list[Case]) -> dict[Hashable, Case]:
    """One case for each value."""
    if len(ways) == 1:
        return {identity_of(ways[0][1]): ways[0]}
    groups: dict[Hashable, list[Case]] = {}
    for way in paced(ways):
        groups.setdefault(identity_of(way[1]), []).append(way)
    return {key: (disjunction([c for c, _ in same]), same[0][1]) for key, same in groups.items()}


def _has_values_of_loops(tree: Tree) -> bool:
    for node in tree:
        if type(node) is Loop:
            terms = [term_of(leaf.value) for leaf in leaves(node.then) if not is_known(leaf.value)]
            if not {node.key, node.value}.isdisjoint(free_variables(terms)):
                return True
        if (type(node) is Loop or type(node) is Guarded) and _has_values_of_loops(node.then):
            return True
    return False


def _count(tree: Tree, at: Location) -> Call:
    values = Comprehension("set", generators_of(graft(tree, lambda leaf: [Leaf(leaf.value)])), at)
    return Call("count", (values,), at, frozenset({"number"}))


def _has_several(tree: Tree, at: Location) -> Formula:
    return Holds(Call("gt", (_count(tree, at), Constant(1)), at, BOOLEAN), at)


def collected(kind: CollectionKind, tree: Tree, at: Location) -> Partial:
    conflicts = conflicts_in(tree, stops_early=False)
    if kind == "object" and (clash := _clashing_keys(tree, at)) is not FALSE:
        conflicts.append(Conflict(clash, DUPLICATE_KEY, at))
    return result_of([(TRUE, gathered(kind, tree, at))], conflicts)


def gathered(kind: CollectionKind, tree: Tree, at: Location) -> Partial:
    """The collection of the leaves, of which those with one key agree."""
    certain = [node for node in tree if type(node) is Leaf]
    if len(certain) == len(tree) and are_known(leaf.key for leaf in certain):
        if kind != "object":
            return built(kind, [leaf.value for leaf in certain], at)
        return built(kind, [part for leaf in certain for part in (leaf.key, leaf.value)], at)
    generators = generators_of(tree)
    return Comprehension(kind, generators, at) if generators else built(kind, [], at)


def _clashing_keys(tree: Tree, at: Location) -> Formula:
    every = list(leaves(tree))
    if are_known(leaf.key for leaf in every):
        if len({to_key(leaf.key) for leaf in paced(every)}) == len(every) and not _loops(tree):
            return FALSE
        groups = partition(tree, lambda leaf: to_key(leaf.key)).values()
        return disjunction(_disagreement(group, at) for group in groups)
    if len({identity_of(leaf.value) for leaf in every}) == 1 and not _has_values_of_loops(tree):
        return FALSE
    loops = _loops(tree)
    if len(every) == 1 and len(loops) == 1 and every[0].key is loops[0].key:
        return FALSE
    pairs = graft(tree, lambda leaf: [Leaf(built("array", [leaf.key, leaf.value], at))])
    keys = graft(tree, lambda leaf: [Leaf(leaf.key)])
    return Holds(Call("gt", (_count(pairs, at), _count(keys, at)), at, BOOLEAN), at)


def _disagreement(tree: Tree, at: Location) -> Formula:
    conflicts = getattr(single_value(tree, DUPLICATE_KEY, at), "conflicts", ())
    return disjunction(conflict.condition for conflict in conflicts)


def _loops(tree: Tree) -> list[Loop]:
    found = [node for node in tree if type(node) is Loop]
    for node in tree:
        if type(node) is Loop or type(node) is Guarded:
            found += _loops(node.then)
    return found


def built(kind: CollectionKind, items: list[Partial], at: Location) -> Partial:
    """A literal. An object's items are its keys and values in turn, and a later key wins."""
    if kind != "object":
        if are_known(items):
            return items if kind == "array" else make_set(items)
        return Collection(kind, tuple(map(term_of, items)), at)
    keys, values = items[::2], items[1::2]
    if are_known(keys):
        entries = dict(zip(map(to_key, keys), values, strict=True))
        if are_known(values):
            return entries
        items = [part for key, value in entries.items() for part in (from_key(key), value)]
    elif len(keys) > 1:
        tree: Tree = []
        for place, key in enumerate(keys):
            is_hidden = disjunction(equality(key, later, at) for later in keys[place + 1 :])
            tree += guarded(negation(is_hidden), [Leaf(values[place], key)])
        return Comprehension(kind, generators_of(tree), at)
    return Collection(kind, tuple(map(term_of, items)), at)
