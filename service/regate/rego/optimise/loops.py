"""Spares loops the work that nothing can observe: sorting, and keys that add nothing."""

from regate.rego.optimise.plans import all_steps, count_readers, is_silent, substitute
from regate.rego.planning.steps import (
    Collect,
    Const,
    Emit,
    Local,
    Not,
    Operand,
    Procedure,
    Scan,
    Step,
    is_always,
)


def drop_unread_keys(procedure: Procedure) -> None:
    steps = list(all_steps([procedure.result]))
    if keyed := [step for step in steps if type(step) is Scan and step.key]:
        read = count_readers(procedure)
        members: dict[Local, Operand] = {}  # a set's keys are its values
        for scan in keyed:
            if scan.key not in read:
                scan.key = None
            elif scan.key and is_always(frozenset, scan.source):
                members[scan.key], scan.key = scan.value, None
        for step in steps if members else ():
            substitute(step, members)


def skip_sorting(procedure: Procedure) -> None:
    for step in all_steps([procedure.result]):
        if isinstance(step, Not):
            _unorder_search(step.body)
        elif isinstance(step, Collect) and step.kind != "array":
            for body in step.bodies:
                if step.kind != "first":
                    _unorder(body)
                elif isinstance(body[-1], Emit) and isinstance(body[-1].value, Const):
                    _unorder_search(body)


def _unorder_search(body: list[Step]) -> None:
    """A search stops at its first hit, so order decides whether it meets a conflict."""
    first = next((index for index, step in enumerate(body) if type(step) is Scan), len(body))
    if all(map(is_silent, body[first:])):
        _unorder(body)


def _unorder(body: list[Step]) -> None:
    for step in body:
        if type(step) is Scan:
            step.ordered = False
