"""Spares loops the work that nothing can observe: sorting, and keys that add nothing."""

from regate.rego import ir
from regate.rego.ir.walk import is_silent, locals_read, substitute


def drop_unread_keys(steps: list[ir.Step]) -> None:
    if keyed := [step for step in steps if type(step) is ir.Scan and step.key]:
        read = set(locals_read(steps))
        members: dict[ir.Local, ir.Operand] = {}  # a set's keys are its values
        for scan in keyed:
            if scan.key not in read:
                scan.key = None
            elif scan.key and ir.is_always(frozenset, scan.source):
                members[scan.key], scan.key = scan.value, None
        substitute(steps[:1], members)


def skip_sorting(steps: list[ir.Step]) -> None:
    for step in steps:
        if type(step) is ir.Not:
            _unorder_search(step.body)
        elif type(step) is ir.Collect and step.kind != "array":
            for body in step.bodies:
                if step.kind != "first":
                    _unorder(body)
                elif type(body[-1]) is ir.Emit and type(body[-1].value) is ir.Const:
                    _unorder_search(body)


def _unorder_search(body: list[ir.Step]) -> None:
    """A search stops at its first hit, so order decides whether it meets a conflict."""
    first = next((index for index, step in enumerate(body) if type(step) is ir.Scan), len(body))
    if all(map(is_silent, body[first:])):
        _unorder(body)


def _unorder(body: list[ir.Step]) -> None:
    for step in body:
        if type(step) is ir.Scan:
            step.ordered = False
