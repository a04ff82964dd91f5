"""Writes a residual as Rego, in OPA's form: alternative queries, and the rules that they use.

Evaluated on the unknowns, the queries together have the solutions of the original query, and
raise a conflict where it does.
"""

from typing import NamedTuple

from regate.rego.location import NOWHERE
from regate.rego.partial.formulas import disjunction
from regate.rego.partial.lowering.bodies import BodyWriter
from regate.rego.partial.lowering.normal_form import Binding, Line, ways_to_yield
from regate.rego.partial.lowering.support import SupportRules
from regate.rego.partial.residual import Collection, Constant, Not, Residual, Term, Yield
from regate.rego.syntax.nodes import Body, Module


class PartialRego(NamedTuple):
    queries: list[Body]  # an empty one is true
    support: list[Module]


def as_rego(residual: Residual) -> PartialRego:
    support = SupportRules()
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
