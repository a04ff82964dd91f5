"""Each pack's own Rego tests, under OPA and under both of Regate's engines."""

import re

import pytest

from regate.bundles import shipped_policies
from tests.support.commands import run_opa, run_regate
from tests.support.requirements import ROOT

PACKS = sorted(path.parent for path in shipped_policies().glob("*/template.yaml"))
each_pack = pytest.mark.parametrize("pack", PACKS, ids=lambda pack: pack.name)


def passed(outcome):
    """How many tests passed, and how many ran."""
    summary = re.search(r"^PASS: (\d+)/(\d+)$", outcome.stdout, re.MULTILINE)
    return summary and tuple(map(int, summary.groups()))


@each_pack
def test_all_pass_under_opa_and_regate(pack):
    opa, regate = (run("test", "--timeout=2m", str(pack)) for run in (run_opa, run_regate))
    assert (opa.status, regate.status) == (0, 0), opa.stdout + opa.stderr + regate.stdout
    assert passed(regate) == passed(opa)
    assert passed(opa)[0] > 0


@pytest.mark.parametrize("run", [run_opa, run_regate])
def test_the_packs_load_together(run):
    outcome = run("test", "--timeout=2m", "--run=flux_tenancy", str(shipped_policies()))
    assert outcome.status == 0, outcome.stdout + outcome.stderr
    assert passed(outcome)[0] > 0


@each_pack
def test_regopy_fares_as_the_docs_say(pack):
    page = (ROOT / "docs/compatibility.md").read_text()
    claim, why = re.search(rf"^\| `{pack.name}` \| (.*?) \|(.*)\|$", page, re.MULTILINE).groups()
    flags = [word for flag in re.findall(r"`(--[^`]+)`", why) for word in flag.split()]
    outcome = run_regate("test", "--timeout=2m", "--engine=regopy", *flags, str(pack))
    if counts := passed(outcome):
        assert claim == ("All pass" if outcome.status == 0 else "{} of {} pass".format(*counts))
    else:
        assert claim == "None runs"
        assert re.search("`(.+?)`", why)[1] in outcome.stderr
