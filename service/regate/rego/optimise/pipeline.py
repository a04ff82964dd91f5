"""The optimisation passes, in order. Each rewrites a procedure in place."""

from regate.rego.planning.steps import Procedure


def optimise(procedure: Procedure) -> None:
    pass
