"""Keeps what need not be computed twice."""

from regate.rego import ir
from regate.rego.analysis.tree import Path
from regate.rego.ir.walk import free_locals
from regate.rego.optimise.facts import Facts


def keep_for_the_revision(procedure: ir.Procedure, path: Path | None, facts: Facts) -> None:
    """A rule that reads only `data` has one value for as long as the data lasts."""
    if procedure.memo and path in facts.static:
        procedure.memo = "store"


def remember_costly_calls(procedure: ir.Procedure, path: Path | None, facts: Facts) -> None:
    """Calls can fan out at each level, so a chain of functions could otherwise run for ever."""
    if path in facts.costly:
        procedure.memo, procedure.watches_clock = "decision", True
        procedure.forgets_undefined = False


def print_once(function: ir.Procedure) -> None:
    """OPA remembers a function's value for equal operands, so its `print` is not repeated."""
    function.memo, function.recalls_equal, function.forgets_undefined = "decision", True, True


def remembered_comprehension(collect: ir.Collect, procedure: ir.Procedure) -> ir.Step:
    """The comprehension, computed once for each set of values of the variables that it reads."""
    params = (procedure.context, *(v for v in free_locals([collect]) if v is not procedure.context))
    part = ir.PartLink(
        ir.Procedure(
            f"{procedure.name} comprehension at {collect.location}", params, collect, "decision"
        )
    )
    return ir.Invoke(collect.location, collect.target, part, params, partial=False)
