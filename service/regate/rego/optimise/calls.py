"""Writes the body of a small function in place of each call of it."""

from collections.abc import Mapping
from copy import copy

from regate.rego.analysis.tree import Path
from regate.rego.optimise.flatten import flatten
from regate.rego.optimise.plans import all_bodies, all_steps, parts_of, substitute
from regate.rego.planning.steps import (
    Collect,
    Emit,
    Equal,
    Holds,
    Invoke,
    Local,
    Lookup,
    Not,
    Operand,
    Procedure,
    RuleLink,
    Scan,
    Step,
)

# In steps. Past these, the time to compile grows and a call is a small part of the time to run.
_SMALL = 12
_MOST_ADDED = 160


def is_small_function(procedure: Procedure) -> bool:
    return not procedure.memo and _size(procedure) <= _SMALL and not any(parts_of(procedure))


def inline_calls(procedure: Procedure, small: Mapping[Path, Procedure]) -> None:
    room = _MOST_ADDED
    for body in all_bodies(procedure.result) if small else ():
        for position, step in enumerate(body):
            match step:
                case Invoke(function=RuleLink(path=path)) if path in small and room > 0:
                    callee = small[path]
                    names: dict[Local, Operand] = dict(zip(callee.params, step.args, strict=True))
                    result = _copied(callee.result, names)
                    assert isinstance(result, Collect)
                    result.target, body[position] = step.target, result
                    room -= _size(callee)
    if room < _MOST_ADDED:
        flatten(procedure)


def _size(procedure: Procedure) -> int:
    return sum(1 for _ in all_steps([procedure.result]))


def _copied(original: Step, names: dict[Local, Operand]) -> Step:
    """The step with locals of its own. `names` gains what stands for each that it sets."""

    def renamed(local: Local) -> Local:
        names[local] = new = copy(local)
        return new

    substitute(step := copy(original), names)
    if isinstance(step, Scan):
        step.key, step.value = step.key and renamed(step.key), renamed(step.value)
    elif isinstance(step, Not):
        step.body = [_copied(inner, names) for inner in step.body]
    elif not isinstance(step, Equal | Holds | Emit):
        step.target = renamed(step.target)
    if isinstance(step, Collect):
        step.bodies = [[_copied(inner, names) for inner in body] for body in step.bodies]
    elif isinstance(step, Lookup):
        step.prefix = None  # it belongs to the function that the step came from
    return step
