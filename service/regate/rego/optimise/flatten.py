"""Removes the nesting of `else`, `default` and inlined calls, so a result is a `return`."""

from regate.rego import ir
from regate.rego.ir.walk import (
    all_bodies,
    drop_needless_conflict_check,
    has_one_solution_at_most,
    substitute,
)


def flatten(procedure: ir.Procedure) -> None:
    replacements: dict[ir.Local, ir.Operand] = {}
    for body in all_bodies(procedure.result):
        if ir.Collect in map(type, body):
            body[:] = [part for step in body for part in _spliced(step, replacements)]
    _simplify(procedure.result)
    for local, value in replacements.items():
        while type(value) is ir.Local and value in replacements:
            value = replacements[value]
        replacements[local] = value
    substitute([procedure.result], replacements)


def _spliced(step: ir.Step, replacements: dict[ir.Local, ir.Operand]) -> list[ir.Step]:
    if type(step) is not ir.Collect:
        return [step]
    _simplify(step)
    if step.kind != "first" or not has_one_solution_at_most(step):
        return [step]
    *steps, emit = step.bodies[0]
    assert type(emit) is ir.Emit
    replacements[step.target] = emit.value
    return steps


def _simplify(collect: ir.Collect) -> None:
    drop_needless_conflict_check(collect)
    if collect.kind == "first":
        inner = [_passed_on(body) for body in collect.bodies]
        collect.bodies = [
            each
            for body, first in zip(collect.bodies, inner, strict=True)
            for each in (first.bodies if first else [body])
        ]


def _passed_on(body: list[ir.Step]) -> ir.Collect | None:
    """The "first" whose value is all that the body emits."""
    inner = body[0]
    if len(body) == 2 and type(inner) is ir.Collect and inner.kind == "first":
        return inner if body[1].operands() == (inner.target,) else None
    return None
