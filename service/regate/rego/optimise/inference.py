"""Notes the types that locals must have, so that code generation can leave checks out."""

from functools import cache

from regate.rego.builtins.registry import Builtin, python_types
from regate.rego.optimise.plans import all_steps
from regate.rego.planning.steps import Apply, Build, Collect, Procedure, is_always
from regate.rego.values import Undefined

_COLLECTED: dict[str, type] = {"array": list, "set": frozenset, "object": dict}


def infer_types(procedure: Procedure) -> None:
    for step in all_steps([procedure.result]):
        if type(step) is Build:
            step.target.types = frozenset({step.kind})
        elif type(step) is Collect and step.kind in _COLLECTED:
            step.target.types = frozenset({_COLLECTED[step.kind]})
        elif type(step) is Apply:
            step.target.types = result_types(step.builtin)
            if step.builtin.name in ("minus", "plus"):
                for kind in (int, frozenset):
                    if all(is_always(kind, arg) for arg in step.args):
                        step.target.types = frozenset({kind})


@cache
def result_types(builtin: Builtin) -> frozenset[type] | None:
    types = python_types(builtin.result_annotation)
    return None if types is None else frozenset(types) - {Undefined}
