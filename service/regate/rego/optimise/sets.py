"""Puts off making a set of a partial rule's members. `runtime.set_views` says when one is made."""

from collections import Counter

from regate.rego.optimise.facts import Facts
from regate.rego.optimise.plans import all_steps, locals_read
from regate.rego.planning.steps import Invoke, Procedure, RuleLink, Scan


def list_members(procedure: Procedure) -> None:
    if procedure.result.kind == "set":
        procedure.result.kind, procedure.memo = "array", None


def scan_listed_members(procedure: Procedure, facts: Facts) -> None:
    """Where order cannot be observed, neither can repeats."""
    steps = list(all_steps([procedure.result]))
    scans = {step.source: step for step in steps if type(step) is Scan and not step.ordered}
    readers = Counter(local for step in steps for local in locals_read(step)) if scans else {}
    for step in steps:
        match step:
            case Invoke(function=RuleLink(path=path, keys=0)) if path in facts.sets:
                if (scan := scans.get(step.target)) and readers[step.target] == 1:
                    step.function = RuleLink(path, view="entries" if scan.key else "values")
                    step.partial, scan.listed = False, True
