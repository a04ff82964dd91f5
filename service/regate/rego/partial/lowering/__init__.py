"""Writes a residual as Rego, in OPA's form: alternative queries, and the rules that they use.

Evaluated on the unknowns, the queries together have the solutions of the original query, and
raise a conflict where it does.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from regate.compat.limits import before_long_work, check_time
from regate.rego.analysis.pipeline import analyse, analyse_query
from regate.rego.builtins import Builtin
from regate.rego.errors import TYPE_ERROR, RegoError
from regate.rego.location import NOWHERE
from regate.rego.partial.atoms import MEMBER
from regate.rego.partial.formulas import disjunction, note_defined
from regate.rego.partial.iteration import COLLECTIONS
from regate.rego.partial.lowering.bodies import BodyWriter
from regate.rego.partial.lowering.normal_form import Binding, Line, Way, spread, without_defined
from regate.rego.partial.lowering.support import SupportRules
from regate.rego.partial.residual import (
    Call,
    Collection,
    Comprehension,
    Constant,
    Node,
    Not,
    Residual,
    Term,
    Use,
    Yield,
)
from regate.rego.partial.variables import parts_of
from regate.rego.runtime.access import is_collection
from regate.rego.syntax.json_tree import TreeWriter, json_tree
from regate.rego.syntax.nodes import Body, Module
from regate.rego.syntax.tree import walk
from regate.rego.values import Object

# Nodes in one query, or in all support rules. Analysis does not watch the clock.
_MOST_CHECKED, _MOST_CHECKED_INLINE = 50_000, 500


class PartialRego(NamedTuple):
    queries: list[Body]  # an empty one is true
    support: list[Module]

    def as_json(self) -> Object:
        queries = [TreeWriter().query(query) for query in self.queries]
        fields = {"queries": queries, "support": list(map(json_tree, self.support))}
        return {name: value for name, value in fields.items() if value}

    def as_text(self) -> tuple[list[str], list[str]]:
        """That of each query, and of each module."""
        from regate.rego.syntax.printer import print_tree

        return list(map(print_tree, self.queries)), list(map(print_tree, self.support))


def as_rego(residual: Residual, builtins: Mapping[str, Builtin]) -> PartialRego:
    """Inlining can bring together types that never match, as when `f(x)` tests `x == 1` and is
    given `split(input.path, "/")[0]`. That is merely false, but Rego would refuse to compile it.
    """
    rego = _written(residual, SupportRules(hides_types=False))
    nodes = [*residual.solutions, *(each.condition for each in residual.conflicts)]
    if _can_mismatch(nodes) and not _passes_type_check(rego, builtins):
        return _written(residual, SupportRules(hides_types=True))
    return rego


def _passes_type_check(rego: PartialRego, builtins: Mapping[str, Builtin]) -> bool:
    rules = [rule for module in rego.support for rule in module.rules]
    for nodes in [walk(rules), *map(walk, rego.queries)]:
        size = len(list(islice(nodes, _MOST_CHECKED)))
        if size == _MOST_CHECKED:
            return False
        if size > _MOST_CHECKED_INLINE:
            before_long_work()
    try:
        analysis = analyse(rego.support, builtins)
        for query in rego.queries:
            check_time()
            analyse_query(analysis, query, (), ())
    except RegoError as error:
        if error.code != TYPE_ERROR:
            raise
        return False
    return True


def _can_mismatch(nodes: Iterable[Node]) -> bool:
    """Evaluation has compared the types of terms, but not those of what they hold."""
    for node in nodes:
        parts = parts_of(node)
        if type(node) is Call:
            if node.name == "equal" or not COLLECTIONS.isdisjoint(node.types or ()):
                return True
            parts = parts[:1] if node.name == MEMBER and type(parts[1]) is Constant else parts
        elif type(node) is Yield:
            parts = _row(node)
        elif type(node) in (Collection, Comprehension, Use) or (
            type(node) is Constant and is_collection(node.value)
        ):
            return True
        if _can_mismatch(parts):
            return True
    return False


def _written(residual: Residual, support: SupportRules) -> PartialRego:
    checks: list[Line] = []
    ways = [_bound(way, residual.variables, given) for way, given in spread(residual.solutions)]
    if residual.conflicts:
        conflict = support.conflict(disjunction(each.condition for each in residual.conflicts))
        checks = [Not(conflict, NOWHERE) if ways else conflict]
        ways = ways or [[Binding(name, Constant(None)) for name in residual.variables]]
    queries = [BodyWriter(support).whole([*checks, *way])[0] for way in ways]
    return PartialRego(queries, support.modules())


def _bound(way: Way, variables: Sequence[str], solution: Yield) -> Way:
    """With the query's variables. `x = input.a` itself demands `input.a`."""
    demanded: set[Hashable] = set()
    note_defined(solution.value, demanded)
    return [*without_defined(way, demanded), *map(Binding, variables, _row(solution))]


def _row(solution: Yield) -> list[Term]:
    if type(solution.value) is Collection:
        return list(solution.value.items)
    assert type(solution.value) is Constant
    return list(map(Constant, solution.value.value))
