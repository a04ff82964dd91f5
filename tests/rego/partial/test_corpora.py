"""With the input unknown, the residual evaluated on it gives what the public cases expect."""

import os

import pytest

from regate import UNDEFINED, Policy
from regate.rego.runtime.context import Options
from tests.support.cases import conformance_fault
from tests.support.corpora import comparable, read_corpus
from tests.support.residuals import Leftover

# With REGATE_ALL_RESIDUALS=1: also the cases without an input, and each case of each template.
IS_LONG = bool(os.environ.get("REGATE_ALL_RESIDUALS"))
CASES = [
    case
    for case in read_corpus("opa-conformance.jsonl.gz")
    if IS_LONG or "input" in case or "input_term" in case
]
GROUPS = read_corpus("gatekeeper.jsonl.gz")


def test_conformance():
    def ask(policy, query, input, *, strict_builtin_errors):
        options = Options(timeout=60, strict_builtin_errors=strict_builtin_errors)
        leftover = Leftover(policy, query, options=options)
        return leftover.query(input, strict_builtin_errors=strict_builtin_errors)

    faults = [(case["note"], conformance_fault(case, ask, lazy=True)) for case in CASES]
    assert len(faults) > 200
    assert [(note, fault) for note, fault in faults if fault] == []


@pytest.mark.parametrize("group", GROUPS if IS_LONG else GROUPS[::3], ids=lambda g: g["name"])
def test_gatekeeper_templates_with_their_parameters_folded_in(group):
    policy = Policy.compile(group["modules"], group["data"], group["rego_version"], lazy=True)
    for case in group["cases"][: None if IS_LONG else 2]:
        known = {name: value for name, value in case["input"].items() if name != "review"}
        asked = {"unknowns": ["input.review"], "options": Options(timeout=60)}
        leftover = Leftover(policy, f"x = {case['query']}", known, **asked)
        solutions = leftover.query({"review": case["input"]["review"]})
        got = solutions[0]["x"] if solutions else UNDEFINED
        assert comparable(got) == comparable(case.get("want", UNDEFINED)), case["name"]
