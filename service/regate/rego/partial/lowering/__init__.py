"""Writes a residual as Rego, in OPA's form: alternative queries, and the rules that they use.

Evaluated on the unknowns, the queries together have the solutions of the original query, and
raise a conflict where it does.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from regate.compat.limits import check_time
from regate.rego.analysis.pipeline import analyse, analyse_query
from regate.rego.builtins import Builtin
from regate.rego.errors import TYPE_ERROR, RegoError
from regate.rego.location import NOWHERE
from regate.rego.partial.atoms import MEMBER
from regate.rego.partial.formulas import disjunction
from regate.rego.partial.iteration import COLLECTIONS
from regate.rego.partial.lowering.bodies import BodyWriter
from regate.rego.partial.lowering.normal_form import Binding, Line, ways_to_yield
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
from regate.rego.syntax.nodes import Body, Module


class PartialRego(NamedTuple):
    queries: list[Body]  # an empty one is true
    support: list[Module]


def as_rego(residual: Residual, builtins: Mapping[str, Builtin]) -> PartialRego:
    """Inlining can bring together types that never match, as when `f(x)` tests `x == 1` and is
    given `split(input.path, "/")[0]`. That is merely false, but Rego would refuse to compile it.
    """
    rego = _written(residual, SupportRules(hides_types=False))
    if _can_mismatch([*residual.solutions, *(each.condition for each in residual.conflicts)]):
        try:
            analysis = analyse(rego.support, builtins)
            for query in rego.queries:
                check_time()
                analyse_query(analysis, query, (), ())
        except RegoError as error:
            if error.code != TYPE_ERROR:
                raise
            return _written(residual, SupportRules(hides_types=True))
    return rego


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
    ways = [
        [*way, *map(Binding, residual.variables, _row(solution))]
        for way, solution in ways_to_yield(residual.solutions)
    ]
    if residual.conflicts:
        conflict = support.conflict(disjunction(each.condition for each in residual.conflicts))
        checks, ways = ([Not(conflict, NOWHERE)], ways) if ways else ([conflict], [[]])
    queries = [BodyWriter(support).whole([*checks, *way])[0] for way in ways]
    return PartialRego(queries, support.modules())


def _row(solution: Yield) -> list[Term]:
    if type(solution.value) is Collection:
        return list(solution.value.items)
    assert type(solution.value) is Constant
    return list(map(Constant, solution.value.value))
