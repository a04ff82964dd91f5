"""Removes the nesting of `else`, `default` and inlined calls, so a result is a `return`."""

from regate.rego.optimise.plans import (
    all_bodies,
    all_steps,
    drop_needless_conflict_check,
    has_one_solution_at_most,
    substitute,
)
from regate.rego.planning.steps import Collect, Emit, Local, Operand, Procedure, Step


def flatten(procedure: Procedure) -> None:
    replacements: dict[Local, Operand] = {}
    for body in all_bodies(procedure.result):
        if any(type(step) is Collect for step in body):
            body[:] = [part for step in body for part in _spliced(step, replacements)]
    _simplify(procedure.result)
    for local, value in replacements.items():
        while isinstance(value, Local) and value in replacements:
            value = replacements[value]
        replacements[local] = value
    for step in all_steps([procedure.result]) if replacements else ():
        substitute(step, replacements)


def _spliced(step: Step, replacements: dict[Local, Operand]) -> list[Step]:
    if not isinstance(step, Collect):
        return [step]
    _simplify(step)
    if step.kind != "first" or not has_one_solution_at_most(step):
        return [step]
    *steps, emit = step.bodies[0]
    assert isinstance(emit, Emit)
    replacements[step.target] = emit.value
    return steps


def _simplify(collect: Collect) -> None:
    drop_needless_conflict_check(collect)
    if collect.kind == "first":
        inner = [_passed_on(body) for body in collect.bodies]
        collect.bodies = [
            each
            for body, first in zip(collect.bodies, inner, strict=True)
            for each in (first.bodies if first else [body])
        ]


def _passed_on(body: list[Step]) -> Collect | None:
    """The "first" whose value is all that the body emits."""
    match body:
        case [Collect(kind="first") as inner, Emit(value=value)] if value is inner.target:
            return inner
    return None
