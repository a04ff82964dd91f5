"""The Decider gives threads and coroutines the same answers, and no failure has a result."""

import asyncio

import pytest

import regate
from regate.bundles import BundleFiles
from regate.decisions.decider import Decider
from regate.decisions.evaluator import Evaluator
from regate.decisions.limits import Limits
from regate.decisions.live import LivePolicy
from regate.decisions.snapshot import SnapshotBuilder
from regate.host import make_host
from regate.rego.values import UNDEFINED

POLICY = b"""package t
allow if input == "ada"
conflict := 1 if input
conflict := 2 if input
runaway if {
	some a in numbers.range(1, 20000)
	some b in numbers.range(1, 20000)
	a + b < input
}
"""
LIMITS = Limits(
    request_bytes=1, depth=1, batch=1, seconds=60, items=10**6, compute_threads=1, wait_threads=1
)


def in_a_coroutine(decider, *arguments, **options):
    return asyncio.run(decider.decide(*arguments, **options))


def make_decider(*observers):
    builder = SnapshotBuilder(engine="native", rego_version=None, builtins=(), host=make_host())
    snapshot = builder.build([BundleFiles("bundle", {"t.rego": POLICY})], None)
    return Decider(LivePolicy(snapshot), Evaluator(LIMITS), observers=observers)


@pytest.mark.parametrize("decide", [in_a_coroutine, Decider.decide_blocking])
@pytest.mark.parametrize(
    ("path", "input", "result", "code"),
    [
        ("t/allow", "ada", True, None),
        ("t/allow", "bob", UNDEFINED, None),
        ("t/conflict", True, UNDEFINED, "eval_conflict_error"),
        ("t/runaway", 0, UNDEFINED, "eval_cancel_error"),
    ],
)
def test_every_decision_is_observed_once(decide, path, input, result, code):
    observed = []

    def broken_observer(_decision):
        raise OSError("disk full")

    decision = decide(make_decider(broken_observer, observed.append), path, input, timeout=0.3)
    assert (decision.result, decision.error and decision.error.code) == (result, code)
    assert observed == [decision]


def test_an_unexpected_exception_is_an_error_that_reveals_nothing():
    with pytest.raises(regate.RegoError) as caught:
        asyncio.run(Evaluator(LIMITS).run(lambda _options: {}["secret"]))
    assert caught.value.code == "internal_error"
    assert "secret" not in str(caught.value)
