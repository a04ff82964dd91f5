"""Tests a result where it is computed, and does not test what cannot be `false`."""

from collections import Counter

from regate.rego import ir


def merge_conditions(bodies: list[list[ir.Step]], readers: Counter[ir.Operand]) -> None:
    for body in bodies:
        kept: list[ir.Step] = []
        for step in body:
            previous = kept[-1] if kept else None
            if type(step) is not ir.Holds:
                kept.append(step)
            elif _is_a_predicate(previous, step.operand) and readers[step.operand] == 1:
                assert type(previous) is ir.Apply
                previous.is_condition = True
            elif _can_be_false(step.operand, previous):
                kept.append(step)
        body[:] = kept


def _is_a_predicate(step: ir.Step | None, result: ir.Operand) -> bool:
    is_call = type(step) is ir.Apply and step.target is result and not step.builtin.nondeterministic
    return is_call and ir.is_always(bool, result)


def _can_be_false(operand: ir.Operand, previous: ir.Step | None) -> bool:
    if type(operand) is ir.Const:
        return operand.value is False
    is_collected = type(previous) is ir.Collect and previous.target is operand
    if is_collected and type(previous) is ir.Collect and previous.kind in ("first", "single"):
        emits = (emit for *_, emit in previous.bodies if type(emit) is ir.Emit)
        return any(_can_be_false(emit.value, None) for emit in emits)
    return ir.can_be(bool, operand)
