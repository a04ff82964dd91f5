"""Reading and rewriting plans: what the passes share."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from regate.rego import ir


def all_bodies(step: ir.Step) -> list[list[ir.Step]]:
    """Every body within the step, inner ones first. The caller may change each in place."""
    found = []
    for body in step.bodies:
        for inner in body:
            if inner.bodies:
                found += all_bodies(inner)
        found.append(body)
    return found


def all_steps(steps: Iterable[ir.Step]) -> list[ir.Step]:
    """The steps and all within them, in the order in which they first run."""
    found = []
    for step in steps:
        found.append(step)
        for body in step.bodies:
            found += all_steps(body)
    return found


def locals_read(steps: Iterable[ir.Step]) -> list[ir.Local]:
    """The locals that the steps themselves read, contexts included, with repeats."""
    found = []
    for step in steps:
        if type(step) is ir.Apply or type(step) is ir.Format:
            found.append(step.context)
        for operand in step.operands():
            if type(operand) is ir.Local:
                found.append(operand)
            elif type(operand) is ir.Root:
                found.append(operand.context)
    return found


def free_locals(steps: Iterable[ir.Step]) -> list[ir.Local]:
    """The locals that the steps read and do not set."""
    every = all_steps(steps)
    defined = {local for step in every for local in step.targets()}
    return [local for local in dict.fromkeys(locals_read(every)) if local not in defined]


def part_links(steps: Iterable[ir.Step]) -> list[ir.PartLink | ir.PartsLink]:
    return [
        operand
        for step in steps
        if type(step) is ir.Invoke or type(step) is ir.Scan
        for operand in step.operands()
        if type(operand) is ir.PartLink or type(operand) is ir.PartsLink
    ]


def parts_of(steps: Iterable[ir.Step]) -> Iterator[ir.Procedure]:
    """The procedures that were moved out of the one that has these steps."""
    for link in part_links(steps):
        yield from link.procedures if isinstance(link, ir.PartsLink) else [link.procedure]


def has_one_solution_at_most(collect: ir.Collect) -> bool:
    return len(collect.bodies) == 1 and ir.Scan not in map(type, collect.bodies[0])


def drop_needless_conflict_check(collect: ir.Collect) -> None:
    """A single solution cannot disagree with itself."""
    if collect.kind == "single" and has_one_solution_at_most(collect):
        collect.kind = "first"


def renaming(replacements: Mapping[Any, ir.Operand]) -> ir.Renaming:
    """For `Step.rename`. It follows later changes to the replacements."""

    def new(operand: Any) -> Any:
        if type(operand) is ir.Root:
            return ir.Root(new(operand.context), operand.name)
        return replacements.get(operand, operand)

    return new


def substitute(steps: Iterable[ir.Step], replacements: Mapping[Any, ir.Operand]) -> None:
    """Changes the locals or constants that the steps, and all within them, read."""
    new = renaming(replacements)
    for step in all_steps(steps) if replacements else ():
        step.rename(new)


def calls(step: ir.Step, *names: str) -> bool:
    """Whether the step invokes one of these runtime operations."""
    callee = step.function if type(step) is ir.Invoke else None
    return type(callee) is ir.Runtime and callee.name in names


def is_silent(step: ir.Step) -> bool:
    """Whether skipping or reordering the step can hide no conflict and no side effect."""
    if type(step) is ir.Invoke:
        return calls(step, "has_shape", "is_collection")
    if type(step) is ir.Apply:
        return not step.builtin.nondeterministic
    if type(step) is ir.Collect and step.kind in ("single", "object"):
        return False
    return not step.bodies or all(is_silent(inner) for body in step.bodies for inner in body)


def prints(body: Iterable[ir.Step]) -> bool:
    return any(calls(step, "is_printing") for step in all_steps(body))
