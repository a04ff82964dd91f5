"""Notes the types that locals must have, so that code generation can leave checks out."""

from regate.rego import ir

_COLLECTED: dict[str, type] = {"array": list, "set": frozenset, "object": dict}


def infer_types(steps: list[ir.Step]) -> None:
    for step in steps:
        if type(step) is ir.Build:
            step.target.types = frozenset({step.kind})
        elif type(step) is ir.Collect and step.kind in _COLLECTED:
            step.target.types = frozenset({_COLLECTED[step.kind]})
        elif type(step) is ir.Apply:
            step.target.types = step.builtin.result_types
            if step.builtin.name in ("minus", "plus"):
                for kind in (int, frozenset):
                    if all(ir.is_always(kind, arg) for arg in step.args):
                        step.target.types = frozenset({kind})
    for step in reversed(steps):  # inner ones first
        if type(step) is ir.Collect and step.kind in ("single", "first"):
            emitted = [ir.types_of(body[-1].operands()[0]) for body in step.bodies]
            if emitted and None not in emitted:
                step.target.types = frozenset().union(*filter(None, emitted))
