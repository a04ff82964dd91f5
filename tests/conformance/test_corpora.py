"""Every case of the public Rego corpora, with the optimiser on and off, and from the cache."""

from itertools import groupby

import pytest

from regate.cache import Cache
from tests.support.caching import stages_run
from tests.support.cases import conformance_fault, group_faults
from tests.support.corpora import read_corpus

CASES = sorted(read_corpus("opa-conformance.jsonl.gz"), key=lambda case: case["family"])
FAMILIES = {name: list(cases) for name, cases in groupby(CASES, lambda case: case["family"])}
GROUPS = read_corpus("gatekeeper.jsonl.gz") + read_corpus("edge-cases.jsonl")

pytestmark = pytest.mark.parametrize("optimize", [True, False], ids=["optimised", "plain"])


def check(faults_with, optimize, folder, **options):
    """Optimised code is checked cold, and then as it comes back from the cache."""
    if not optimize:
        assert faults_with(optimize=False) == []
        return
    assert faults_with(cache=Cache(folder / "compiled"), **options) == []
    assert faults_with(cache=Cache(folder / "compiled"), **options) == []


@pytest.mark.parametrize("family", FAMILIES)
def test_conformance(family, optimize, tmp_path):
    def faults_with(**options):
        faults = [(case["note"], conformance_fault(case, **options)) for case in FAMILIES[family]]
        return [(note, fault) for note, fault in faults if fault]

    check(faults_with, optimize, tmp_path, lazy=True)  # only then is a query kept too


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group["name"])
def test_decisions(group, optimize, tmp_path):
    def faults_with(**options):
        return [(name, fault) for name, fault in group_faults(group, **options) if fault]

    check(faults_with, optimize, tmp_path)
    if optimize:
        with stages_run() as ran:
            faults_with(cache=Cache(tmp_path / "compiled"))
        assert ran == set()
