"""Lets code generation write a built-in as one Python operation, where it knows how."""

from regate.rego.optimise.plans import all_steps
from regate.rego.planning.steps import Apply, Procedure


def inline_builtins(procedure: Procedure) -> None:
    for step in all_steps([procedure.result]):
        if type(step) is Apply:
            step.inline = True
