"""Looks nothing up twice on the way through a body."""

from regate.rego import ir
from regate.rego.ir.walk import renaming


def share_lookups(procedure: ir.Procedure) -> None:
    for body in procedure.result.bodies:
        _share(body, {}, {})


def _share(
    body: list[ir.Step], known: dict[object, ir.Local], same: dict[ir.Local, ir.Operand]
) -> None:
    kept, learnt = [], []
    for step in body:
        if same:
            step.rename(renaming(same))
        if type(step) is ir.Lookup:
            question = (step.source, step.stored, *map(_identity, step.keys))
            if question in known:
                same[step.target] = known[question]
                continue
            known[question] = step.target
            learnt.append(question)
        for inner in step.bodies:
            _share(inner, known, same)
        kept.append(step)
    body[:] = kept
    for question in learnt:
        del known[question]


def _identity(key: ir.Operand) -> object:
    return key.value if type(key) is ir.Const and type(key.value) in (str, int) else key
