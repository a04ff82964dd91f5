"""Ends a turn of a loop that could only repeat an earlier one.

In `{team: f(members) | team := users[_].team; members := [... team ...]}` all that follows `team`
depends on nothing else of the user, so it runs once for each team.
"""

from regate.rego.optimise.facts import Facts
from regate.rego.optimise.plans import all_steps, calls, free_locals, operands_of, targets_of
from regate.rego.planning.steps import (
    Apply,
    Collect,
    Const,
    DocumentLink,
    Holds,
    Invoke,
    Local,
    PartLink,
    Procedure,
    RuleLink,
    Scan,
    Step,
)
from regate.rego.runtime.indexes import is_new
from regate.rego.runtime.overrides import call_mockable


def skip_repeats(procedure: Procedure, facts: Facts) -> None:
    for step in list(all_steps([procedure.result])):
        if type(step) is Collect and step.kind in ("set", "object"):
            for body in step.bodies:
                _skip(body, procedure.context, facts)


def _skip(body: list[Step], context: Local, facts: Facts) -> None:
    start = next((at for at, step in enumerate(body) if _is_a_group(step)), 0)
    before, rest = body[:start], body[start:]
    scans = [at for at, step in enumerate(before) if type(step) is Scan]
    if not scans or any(_can_be_noticed(step, facts) for step in all_steps(rest)):
        return
    set_in_loops = {local: step for step in before[scans[0] :] for local in targets_of(step)}
    match [local for local in free_locals(rest) if local in set_in_loops]:
        case [key] if type(set_in_loops[key]) is not Scan:
            at, seen, fresh = rest[0].location, Local("seen"), Local()
            begin = Invoke(at, seen, Const(set), (), partial=False)
            ask = Invoke(at, fresh, Const(is_new), (context, seen, key), partial=False)
            body[:] = [begin, *before, ask, Holds(at, fresh), *rest]


def _is_a_group(step: Step) -> bool:
    """A comprehension that `scan_index` found to pick out some of a collection."""
    return type(step) is Invoke and isinstance(step.function, PartLink)


def _can_be_noticed(step: Step, facts: Facts) -> bool:
    """Whether running it less often would show, as it does for `print` and `http.send`."""
    if type(step) is Apply:
        return step.builtin.nondeterministic
    links = [each for each in operands_of(step) if isinstance(each, RuleLink | DocumentLink)]
    acts = any(isinstance(link, DocumentLink) or link.path in facts.acting for link in links)
    return acts or calls(step, call_mockable)
