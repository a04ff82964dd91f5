"""The first lines of an explanation name the cause."""

import pytest

from regate import Policy
from regate.rego.runtime.host import Host
from tests.support.broken_policies import BROKEN, DATA, GOOD, NOW, VERIFIES, Broken, token
from tests.support.corpora import read_corpus


def explain(broken):
    sources = {"p.rego": f"package p\n{broken.rules}"}
    policy = Policy.compile(sources, DATA, host=Host(clock_ns=lambda: NOW * 10**9))
    return policy.explain(f"p/{broken.rule}", broken.input)


@pytest.mark.parametrize("broken", BROKEN.values(), ids=BROKEN)
def test_first_lines_name_the_cause(broken):
    opening = " ".join(" ".join(explain(broken).text().splitlines()[:6]).split())
    assert broken.cause in opening
    assert f"p.rego:{broken.row}" in opening


def test_a_token_is_not_shown_whole():
    good = token(GOOD)
    rules = VERIFIES + "\nheld := [input.token, allow]"
    explanation = explain(Broken(rules, {"token": good}, "", 0, "held"))
    assert explanation.result == [good, True]
    assert good.rpartition(".")[2][:8] not in explanation.text(full=True)


def test_sound_policies_are_not_suspected():
    suspected = []
    for group in read_corpus("gatekeeper.jsonl.gz"):
        policy = Policy.compile(group["modules"], group["data"], group["rego_version"])
        for case in group["cases"]:
            causes = policy.explain(case["query"], case["input"]).as_json()["causes"]
            suspected += [cause for cause in causes if cause["suspect"]]
    assert suspected == []
