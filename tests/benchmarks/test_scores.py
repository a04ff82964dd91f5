"""The scores tell each kind of outcome from the others."""

import pytest

from benchmarks.scores import ERROR, EXACT, REFUSED, WRONG, conformance_outcomes, group_outcomes


@pytest.mark.parametrize(
    ("rules", "outcome"),
    [("x := 1", EXACT), ("x := true", WRONG), ("x := 1\nx := 2", ERROR), ("x := f()", REFUSED)],
)
def test_outcomes(rules, outcome):
    module = f"package t\n{rules}"
    case = {"modules": [module], "query": "x = data.t.x", "want_result": [{"x": 1}]}
    assert list(conformance_outcomes([case], "native")) == [outcome]
    cases = [{"name": "x", "query": "data.t.x", "want": 1}]
    group = {"modules": {"t.rego": module}, "data": {}, "rego_version": 1, "cases": cases}
    assert list(group_outcomes([group], "native")) == [outcome]
