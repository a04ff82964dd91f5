"""Reading and rewriting plans: what the passes share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from regate.rego.builtins.interpolation import is_printing
from regate.rego.planning.steps import (
    Apply,
    Build,
    Collect,
    Const,
    Emit,
    Equal,
    Format,
    Holds,
    Invoke,
    Local,
    Lookup,
    Not,
    Operand,
    PartLink,
    PartsLink,
    Procedure,
    Root,
    Scan,
    Step,
)
from regate.rego.runtime.access import has_shape, is_collection


def inner_bodies(step: Step) -> list[list[Step]]:
    if type(step) is Collect:
        return step.bodies
    return [step.body] if type(step) is Not else []


def all_bodies(step: Step) -> Iterator[list[Step]]:
    """Every body within the step, inner ones first. The caller may change each in place."""
    for body in inner_bodies(step):
        for inner in body:
            if type(inner) is Collect or type(inner) is Not:
                yield from all_bodies(inner)
        yield body


def operands_of(step: Step) -> tuple[Operand, ...]:
    """What the step itself reads, without its inner bodies."""
    match step:
        case Lookup():
            return (step.source, *step.keys)
        case Scan():
            return (step.source,)
        case Equal():
            return (step.left, step.right)
        case Holds():
            return (step.operand,)
        case Build():
            return step.items
        case Apply() | Format():
            return step.args
        case Invoke():
            return (step.function, *step.args)
        case Emit():
            return (step.value,) if step.key is None else (step.key, step.value)
    return ()


def targets_of(step: Step) -> tuple[Local, ...]:
    if isinstance(step, Scan):
        return (step.value,) if step.key is None else (step.key, step.value)
    return () if isinstance(step, Equal | Holds | Not | Emit) else (step.target,)


def all_steps(steps: Iterable[Step]) -> Iterator[Step]:
    """The steps and all within them, in the order in which they first run."""
    pending = list(steps)[::-1]
    while pending:
        step = pending.pop()
        yield step
        if type(step) is Collect or type(step) is Not:
            for body in reversed(inner_bodies(step)):
                pending += reversed(body)


def locals_read(step: Step) -> Iterator[Local]:
    """The locals that the step itself reads, contexts included."""
    if type(step) is Apply or type(step) is Format:
        yield step.context
    for operand in operands_of(step):
        if isinstance(operand, Local):
            yield operand
        elif isinstance(operand, Root):
            yield operand.context


def count_readers(procedure: Procedure) -> Counter[Operand]:
    return Counter(local for step in all_steps([procedure.result]) for local in locals_read(step))


def part_links(procedure: Procedure) -> Iterator[PartLink | PartsLink]:
    for step in all_steps([procedure.result]):
        for operand in operands_of(step) if type(step) is Invoke or type(step) is Scan else ():
            if isinstance(operand, PartLink | PartsLink):
                yield operand


def parts_of(procedure: Procedure) -> Iterator[Procedure]:
    """The procedures that were moved out of this one."""
    for link in part_links(procedure):
        yield from link.procedures if isinstance(link, PartsLink) else [link.procedure]


def has_one_solution_at_most(collect: Collect) -> bool:
    return len(collect.bodies) == 1 and not any(type(step) is Scan for step in collect.bodies[0])


def drop_needless_conflict_check(collect: Collect) -> None:
    """A single solution cannot disagree with itself."""
    if collect.kind == "single" and has_one_solution_at_most(collect):
        collect.kind = "first"


def free_locals(steps: Iterable[Step]) -> list[Local]:
    """The locals that the steps read and do not set."""
    defined: set[Local] = set()
    free: dict[Local, None] = {}
    for step in all_steps(steps):
        free.update((local, None) for local in locals_read(step) if local not in defined)
        defined.update(targets_of(step))
    return list(free)


def substitute(step: Step, replacements: Mapping[Any, Operand]) -> None:
    """Changes the locals or constants that the step itself reads."""

    def new_context(context: Local) -> Local:
        replacement = replacements.get(context, context)
        assert isinstance(replacement, Local)
        return replacement

    def new(operand: Operand) -> Operand:
        if isinstance(operand, Root):
            return Root(new_context(operand.context), operand.name)
        return replacements.get(operand, operand)

    match step:
        case Lookup():
            step.source, step.keys = new(step.source), tuple(map(new, step.keys))
        case Scan():
            step.source = new(step.source)
        case Equal():
            step.left, step.right = new(step.left), new(step.right)
        case Holds():
            step.operand = new(step.operand)
        case Build():
            step.items = tuple(map(new, step.items))
        case Apply() | Format():
            step.context, step.args = new_context(step.context), tuple(map(new, step.args))
            if isinstance(step, Apply):
                step.site, step.prepared = new(step.site), step.prepared and new(step.prepared)
        case Invoke():
            step.function, step.args = new(step.function), tuple(map(new, step.args))
        case Emit():
            step.value, step.key = new(step.value), step.key and new(step.key)


def calls(step: Step, *functions: object) -> bool:
    """Whether the step invokes one of these runtime functions."""
    callee = step.function if isinstance(step, Invoke) else None
    return isinstance(callee, Const) and callee.value in functions


def is_silent(step: Step) -> bool:
    """Whether skipping or reordering the step can hide no conflict and no side effect."""
    for each in all_steps([step]):
        if isinstance(each, Invoke) and not calls(each, has_shape, is_collection):
            return False
        if isinstance(each, Apply) and each.builtin.nondeterministic:
            return False
        if isinstance(each, Collect) and each.kind in ("single", "object"):
            return False
    return True


def prints(body: Iterable[Step]) -> bool:
    return any(calls(step, is_printing) for step in all_steps(body))
