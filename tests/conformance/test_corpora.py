"""Every case of the public Rego corpora, with the optimiser on and off."""

from itertools import groupby

import pytest

from tests.support.cases import conformance_fault, group_faults
from tests.support.corpora import read_corpus

CASES = sorted(read_corpus("opa-conformance.jsonl.gz"), key=lambda case: case["family"])
FAMILIES = {name: list(cases) for name, cases in groupby(CASES, lambda case: case["family"])}
GROUPS = read_corpus("gatekeeper.jsonl.gz") + read_corpus("edge-cases.jsonl")

pytestmark = pytest.mark.parametrize("optimize", [True, False], ids=["optimised", "plain"])


@pytest.mark.parametrize("family", FAMILIES)
def test_conformance(family, optimize):
    faults = [
        (case["note"], conformance_fault(case, optimize=optimize)) for case in FAMILIES[family]
    ]
    assert [(note, fault) for note, fault in faults if fault] == []


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group["name"])
def test_decisions(group, optimize):
    faults = group_faults(group, optimize=optimize)
    assert [(name, fault) for name, fault in faults if fault] == []
