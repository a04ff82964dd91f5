"""Puts off making a set of a partial rule's members. `runtime.set_views` says when one is made."""

from collections.abc import Iterator

from regate.rego.optimise.facts import Facts
from regate.rego.optimise.plans import all_steps, count_readers
from regate.rego.planning.steps import (
    Const,
    Emit,
    Equal,
    Holds,
    Invoke,
    Lookup,
    Procedure,
    RuleLink,
    Scan,
    Step,
)

# So many members are quicker to compare, repeats and all, than to hash.
_QUICK_TO_SEARCH = 1000


def list_members(procedure: Procedure) -> None:
    if procedure.result.kind == "set":
        procedure.result.kind, procedure.memo = "array", None


def scan_listed_members(procedure: Procedure, facts: Facts) -> None:
    """Where order cannot be observed, neither can repeats."""
    steps = list(all_steps([procedure.result]))
    scans = {step.source: step for step in steps if type(step) is Scan and not step.ordered}
    if not scans:
        return
    readers, searches = count_readers(procedure), set(_quick_searches(procedure))
    for step in steps:
        match step:
            case Invoke(function=RuleLink(path=path, keys=0)) if path in facts.sets:
                if (scan := scans.get(step.target)) and readers[step.target] == 1:
                    step.function = RuleLink(path, view="entries" if scan.key else "values")
                    step.partial, scan.listed = False, True
                    if scan in searches:
                        step.args += (Const(_QUICK_TO_SEARCH),)


def _quick_searches(procedure: Procedure) -> Iterator[Scan]:
    """The loops that run once, and do less for a member than hashing it would."""
    if procedure.result.kind != "first" or len(procedure.params) > 1:
        return
    for body in procedure.result.bodies:
        match [step for step in all_steps(body) if type(step) is Scan]:
            case [scan] if scan in body and all(map(_only_compares, body[body.index(scan) + 1 :])):
                yield scan


def _only_compares(step: Step) -> bool:
    return isinstance(step, Lookup | Equal | Holds | Emit)
