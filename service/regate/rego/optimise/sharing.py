"""Looks nothing up twice on the way through a body."""

from regate.rego.optimise.plans import inner_bodies, substitute
from regate.rego.planning.steps import Const, Local, Lookup, Operand, Procedure, Step


def share_lookups(procedure: Procedure) -> None:
    for body in procedure.result.bodies:
        _share(body, {}, {})


def _share(body: list[Step], known: dict[object, Local], same: dict[Local, Operand]) -> None:
    kept, learnt = [], []
    for step in body:
        if same:
            substitute(step, same)
        if type(step) is Lookup:
            question = (step.source, step.stored, *map(_identity, step.keys))
            if question in known:
                same[step.target] = known[question]
                continue
            known[question] = step.target
            learnt.append(question)
        for inner in inner_bodies(step):
            _share(inner, known, same)
        kept.append(step)
    body[:] = kept
    for question in learnt:
        del known[question]


def _identity(key: Operand) -> object:
    return key.value if isinstance(key, Const) and type(key.value) in (str, int) else key
