"""Ends a turn of a loop that could only repeat an earlier one.

In `{team: f(members) | team := users[_].team; members := [... team ...]}` all that follows `team`
depends on nothing else of the user, so it runs once for each team.
"""

from regate.rego import ir
from regate.rego.ir.walk import all_steps, calls, free_locals
from regate.rego.optimise.facts import Facts


def skip_repeats(procedure: ir.Procedure, facts: Facts) -> None:
    for step in all_steps([procedure.result]):
        if type(step) is ir.Collect and step.kind in ("set", "object"):
            for body in step.bodies:
                _skip(body, procedure.context, facts)


def _skip(body: list[ir.Step], context: ir.Local, facts: Facts) -> None:
    start = next((at for at, step in enumerate(body) if _is_a_group(step)), 0)
    before, rest = body[:start], body[start:]
    scans = [at for at, step in enumerate(before) if type(step) is ir.Scan]
    if not scans or any(_can_be_noticed(step, facts) for step in all_steps(rest)):
        return
    set_in_loops = {local: step for step in before[scans[0] :] for local in step.targets()}
    match [local for local in free_locals(rest) if local in set_in_loops]:
        case [key] if type(set_in_loops[key]) is not ir.Scan:
            at, seen, fresh = rest[0].location, ir.Local("seen"), ir.Local()
            begin = ir.Invoke(at, seen, ir.Runtime("set"), (), partial=False)
            ask = ir.Invoke(at, fresh, ir.Runtime("is_new"), (context, seen, key), partial=False)
            body[:] = [begin, *before, ask, ir.Holds(at, fresh), *rest]


def _is_a_group(step: ir.Step) -> bool:
    """A comprehension that `scan_index` found to pick out some of a collection."""
    return type(step) is ir.Invoke and isinstance(step.function, ir.PartLink)


def _can_be_noticed(step: ir.Step, facts: Facts) -> bool:
    """Whether running it less often would show, as it does for `print` and `http.send`."""
    if type(step) is ir.Apply:
        return step.builtin.nondeterministic
    links = [each for each in step.operands() if isinstance(each, ir.RuleLink | ir.DocumentLink)]
    acts = any(isinstance(link, ir.DocumentLink) or link.path in facts.acting for link in links)
    return acts or calls(step, "call_mockable")
