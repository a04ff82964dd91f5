"""Puts off making a set of a partial rule's members. `runtime.set_views` says when one is made."""

from collections import Counter
from collections.abc import Iterator

from regate.rego import ir
from regate.rego.ir.walk import all_steps, locals_read
from regate.rego.optimise.facts import Facts

# So many members are quicker to compare, repeats and all, than to hash.
_QUICK_TO_SEARCH = 1000


def list_members(procedure: ir.Procedure) -> None:
    if procedure.result.kind == "set":
        procedure.result.kind, procedure.memo = "array", None


def scan_listed_members(procedure: ir.Procedure, facts: Facts) -> None:
    """Where order cannot be observed, neither can repeats."""
    steps = all_steps([procedure.result])
    scans = {step.source: step for step in steps if type(step) is ir.Scan and not step.ordered}
    readers, searches = None, set(_quick_searches(procedure))
    for step in steps:
        if type(step) is ir.Invoke and (scan := scans.get(step.target)):
            match step.function:
                case ir.RuleLink(path=path, keys=0) if path in facts.sets:
                    readers = readers or Counter(locals_read(steps))
                    if readers[step.target] == 1:
                        step.function = ir.RuleLink(path, view="entries" if scan.key else "values")
                        step.partial, scan.listed = False, True
                        if scan in searches:
                            step.args += (ir.Const(_QUICK_TO_SEARCH),)


def _quick_searches(procedure: ir.Procedure) -> Iterator[ir.Scan]:
    """The loops that run once, and do less for a member than hashing it would."""
    if procedure.result.kind != "first" or len(procedure.params) > 1:
        return
    for body in procedure.result.bodies:
        match [step for step in all_steps(body) if type(step) is ir.Scan]:
            case [scan] if scan in body and all(map(_only_compares, body[body.index(scan) + 1 :])):
                yield scan


def _only_compares(step: ir.Step) -> bool:
    return isinstance(step, ir.Lookup | ir.Equal | ir.Holds | ir.Emit)
