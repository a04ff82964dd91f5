"""Tests a result where it is computed, and does not test what cannot be `false`."""

from regate.rego.optimise.plans import all_bodies, count_readers
from regate.rego.planning.steps import (
    Apply,
    Collect,
    Const,
    Emit,
    Holds,
    Operand,
    Procedure,
    Step,
    can_be,
    is_always,
)


def merge_conditions(procedure: Procedure) -> None:
    readers = count_readers(procedure)
    for body in all_bodies(procedure.result):
        kept: list[Step] = []
        for step in body:
            previous = kept[-1] if kept else None
            if type(step) is not Holds:
                kept.append(step)
            elif _is_a_predicate(previous, step.operand) and readers[step.operand] == 1:
                assert isinstance(previous, Apply)
                previous.is_condition = True
            elif _can_be_false(step.operand, previous):
                kept.append(step)
        body[:] = kept


def _is_a_predicate(step: Step | None, result: Operand) -> bool:
    is_call = type(step) is Apply and step.target is result and not step.builtin.nondeterministic
    return is_call and is_always(bool, result)


def _can_be_false(operand: Operand, previous: Step | None) -> bool:
    if isinstance(operand, Const):
        return operand.value is False
    match previous:
        case Collect(kind="first" | "single") if previous.target is operand:
            emits = (emit for *_, emit in previous.bodies if isinstance(emit, Emit))
            return any(_can_be_false(emit.value, None) for emit in emits)
    return can_be(bool, operand)
