"""Writes the body of a small function in place of each call of it."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from regate.rego import ir
from regate.rego.analysis.tree import Path
from regate.rego.ir.walk import all_bodies, all_steps, calls, part_links, renaming
from regate.rego.optimise.flatten import flatten

# In steps. Past these, the time to compile grows and a call is a small part of the time to run.
_SMALL = 12
_MOST_ADDED = 160
_WITH = ("with_input", "with_data", "with_function", "with_result")


class SmallFunction(NamedTuple):
    procedure: ir.Procedure
    size: int


def small_function(procedure: ir.Procedure) -> SmallFunction | None:
    steps = all_steps([procedure.result])
    # Two items of a collection, such as a key and its value, take about as much code as a step.
    size = len(steps) + sum(len(step.items) // 2 for step in steps if type(step) is ir.Build)
    is_small = not procedure.memo and size <= _SMALL and not part_links(steps)
    return SmallFunction(procedure, size) if is_small else None


def inline_calls(
    procedure: ir.Procedure, steps: list[ir.Step], small: Mapping[Path, SmallFunction]
) -> None:
    # Beside the cost of `with`, which starts every cache afresh, that of a call is nothing.
    if not small or any(calls(step, *_WITH) for step in steps):
        return
    room = _MOST_ADDED
    for body in all_bodies(procedure.result):
        for position, step in enumerate(body):
            if type(step) is not ir.Invoke or type(step.function) is not ir.RuleLink:
                continue
            if room > 0 and step.function.path in small:
                callee, size = small[step.function.path]
                names = dict(zip(callee.params, step.args, strict=True))
                result = _instance(callee.result, names, renaming(names))
                assert isinstance(result, ir.Collect)
                result.target, body[position] = step.target, result
                room -= size
    if room < _MOST_ADDED:
        flatten(procedure)


def _instance(original: ir.Step, names: dict[ir.Local, ir.Operand], new: ir.Renaming) -> ir.Step:
    """The step with locals of its own. `names` gains what stands for each that it sets."""
    (step := replace(original)).rename(new)
    for local in step.targets():
        names[local] = ir.Local(local.hint, local.types)
    if type(step) is ir.Scan:
        step.key, step.value = step.key and new(step.key), new(step.value)
    elif type(step) is ir.Not:
        step.body = [_instance(inner, names, new) for inner in step.body]
    elif not (type(step) is ir.Equal or type(step) is ir.Holds or type(step) is ir.Emit):
        step.target = new(step.target)
    if type(step) is ir.Collect:
        step.bodies = [[_instance(inner, names, new) for inner in body] for body in step.bodies]
    elif type(step) is ir.Lookup:
        step.prefix = None  # it belongs to the function that the step came from
    return step
