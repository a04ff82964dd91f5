"""The Decider gives threads and coroutines the same answers, and no failure has a result."""

import asyncio

import pytest

import regate
from regate.bundles import BundleFiles
from regate.decisions.decider import Decider
from regate.decisions.limits import Limits
from regate.decisions.scheduler import Evaluator
from regate.net import make_host
from regate.rego.values import UNDEFINED
from regate.store.live import LivePolicy
from regate.store.snapshot import SnapshotBuilder

POLICY = b"""package t
allow if input == "ada"
ratio := 1 / input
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


def test_a_slow_decision_is_not_made_inline_or_observed():
    observed = []
    decider = make_decider(observed.append)
    assert decider.decide_inline("t/runaway", 0) is None
    assert observed == []
    assert decider.decide_inline("t/allow", "ada").result is True


@pytest.mark.parametrize(("strict", "code"), [(False, None), (True, "eval_builtin_error")])
def test_strict_builtin_errors(strict, code):
    decision = in_a_coroutine(make_decider(), "t/ratio", 0, strict_builtin_errors=strict)
    assert (decision.result, decision.error and decision.error.code) == (UNDEFINED, code)


def test_an_ad_hoc_query_is_a_decision():
    observed = []
    asking = make_decider(observed.append).query("x = 1", None, lambda p, _: p.query("x = 1"))
    decision = asyncio.run(asking)
    assert (decision.query, decision.result, observed) == ("x = 1", [{"x": 1}], [decision])
