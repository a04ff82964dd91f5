"""Moves the tests that OPA's rule index makes to the front of each definition.

OPA never runs `f(0); input.k == "x"` for another `k`, so a conflict in `f` is not raised. That
shows in answers, so this runs even when optimisation is off.
"""

from regate.rego.optimise.plans import is_silent, prints
from regate.rego.planning.steps import (
    Apply,
    Collect,
    Const,
    Equal,
    Holds,
    Lookup,
    Operand,
    Procedure,
    Root,
    Scan,
    Step,
)


def put_guards_first(procedure: Procedure) -> None:
    pending = list(procedure.result.bodies)
    while pending:
        body = pending.pop()
        _reorder(body, procedure)
        for step in body:
            if type(step) is Collect and step.kind in ("single", "first"):  # `default` and `else`
                pending += step.bodies


def _reorder(body: list[Step], procedure: Procedure) -> None:
    costly = (i for i, step in enumerate(body) if type(step) is Scan or not is_silent(step))
    start = next(costly, len(body))
    if start >= len(body) - 2:
        return
    probes: set[Operand] = set(procedure.params[1:])
    memberships: set[Operand] = set()
    guards, others = list[Step](), list[Step]()
    for index, step in enumerate(body):
        match step:
            case Lookup(source=Root(context=procedure.context)) if step.keys:
                is_guard = _is_whole_ref(step, body[index + 1])
                probes.update([step.target] if is_guard else [])
            case Equal():
                is_guard = not step.is_part and _tests_a_probe((step.left, step.right), probes)
            case Apply() if step.builtin.name == "internal.member_2":
                is_guard = step.context is procedure.context and _tests_a_probe(step.args, probes)
                memberships.update([step.target] if is_guard else [])
            case _:
                is_guard = type(step) is Holds and step.operand in memberships
        if index >= start:
            (guards if is_guard else others).append(step)
    if guards and not prints(body):
        body[start:] = guards + others


def _is_whole_ref(lookup: Lookup, following: Step) -> bool:
    """Unlike the `data.users` of `data.users[i].name`."""
    goes_on = isinstance(following, Lookup | Scan) and following.source is lookup.target
    is_start = goes_on and following.location == lookup.location
    return not is_start and all(isinstance(key, Const) for key in lookup.keys)


def _tests_a_probe(operands: tuple[Operand, ...], probes: set[Operand]) -> bool:
    left, right = operands
    return any(a in probes and isinstance(b, Const) for a, b in ((left, right), (right, left)))
