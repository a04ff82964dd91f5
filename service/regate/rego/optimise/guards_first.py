"""Moves the tests that OPA's rule index makes to the front of each definition.

OPA never runs `f(0); input.k == "x"` for another `k`, so a conflict in `f` is not raised. That
shows in answers, so this runs even when optimisation is off.
"""

from regate.rego import ir
from regate.rego.ir.walk import is_silent, prints


def put_guards_first(procedure: ir.Procedure) -> None:
    pending = list(procedure.result.bodies)
    while pending:
        body = pending.pop()
        if len(body) > 2:
            _reorder(body, procedure)
        for step in body:  # into `default` and `else`
            if type(step) is ir.Collect and step.kind in ("single", "first"):
                pending += step.bodies


def _reorder(body: list[ir.Step], procedure: ir.Procedure) -> None:
    costly = (i for i, step in enumerate(body) if type(step) is ir.Scan or not is_silent(step))
    start = next(costly, len(body))
    if start >= len(body) - 2:
        return
    probes: set[ir.Operand] = set(procedure.params[1:])
    memberships: set[ir.Operand] = set()
    roots = {ir.Root(procedure.context, "input"), ir.Root(procedure.context, "data")}
    guards, others = list[ir.Step](), list[ir.Step]()
    for index, step in enumerate(body):
        if type(step) is ir.Lookup:
            is_guard = step.source in roots and _is_whole_ref(step, body[index + 1])
            probes.update([step.target] if is_guard else [])
        elif type(step) is ir.Equal:
            is_guard = not step.is_part and _tests_a_probe((step.left, step.right), probes)
        elif type(step) is ir.Apply and step.builtin.name == "internal.member_2":
            is_guard = step.context is procedure.context and _tests_a_probe(step.args, probes)
            memberships.update([step.target] if is_guard else [])
        else:
            is_guard = type(step) is ir.Holds and step.operand in memberships
        if index >= start:
            (guards if is_guard else others).append(step)
    if guards and not prints(body):
        body[start:] = guards + others


def _is_whole_ref(lookup: ir.Lookup, following: ir.Step) -> bool:
    """Unlike the `data.users` of `data.users[i].name`."""
    goes_on = isinstance(following, ir.Lookup | ir.Scan) and following.source is lookup.target
    is_start = goes_on and following.location == lookup.location
    return not is_start and set(map(type, lookup.keys)) == {ir.Const}


def _tests_a_probe(operands: tuple[ir.Operand, ...], probes: set[ir.Operand]) -> bool:
    left, right = operands
    return any(a in probes and isinstance(b, ir.Const) for a, b in ((left, right), (right, left)))
