"""Keeps what need not be computed twice."""

from regate.rego.analysis.tree import Path
from regate.rego.optimise.facts import Facts
from regate.rego.optimise.plans import all_bodies, free_locals
from regate.rego.planning.steps import (
    Collect,
    Const,
    Invoke,
    PartLink,
    Procedure,
    RuleLink,
    Step,
)
from regate.rego.runtime.indexes import remembered


def keep_for_the_revision(procedure: Procedure, path: Path | None, facts: Facts) -> None:
    """A rule that reads only `data` has one value for as long as the data lasts."""
    if procedure.memo and path in facts.static:
        procedure.memo = "store"


def remember_deep_calls(procedure: Procedure, facts: Facts) -> None:
    for body in all_bodies(procedure.result) if facts.deep else ():
        for step in body:
            match step:
                case Invoke(function=RuleLink(path=path)) if path in facts.deep:
                    step.function, step.args = Const(remembered), (step.function, *step.args)


def remembered_comprehension(collect: Collect, procedure: Procedure) -> Step:
    """The comprehension, computed once for each set of values of the variables that it reads."""
    params = (procedure.context, *(v for v in free_locals([collect]) if v is not procedure.context))
    part = PartLink(Procedure(f"{procedure.name} comprehension", params, collect))
    return Invoke(collect.location, collect.target, Const(remembered), (part, *params), False)
