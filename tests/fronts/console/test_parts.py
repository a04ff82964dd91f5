"""The buffer, the charts' figures, and the rule on where a console may listen."""

import gc
import re
import tracemalloc
import weakref
from dataclasses import fields

import pytest

from regate.admission.export.gaps import Gap
from regate.decisions.decision import Decision, decision_ids
from regate.fronts.console.cluster import cluster_view
from regate.fronts.console.overview import Traffic
from regate.fronts.console.recent import Query, RecentDecisions
from regate.fronts.errors import StartError
from regate.fronts.http import Request
from regate.rego.runtime.context import Options
from regate.rego.runtime.host import Host
from regate.rego.values import UNDEFINED, parse_number
from regate.server.decision_logs import formatter_for
from regate.server.security import refuse_open_console, security_of
from regate.store.snapshot import SnapshotBuilder
from regate.telemetry.log.entries import capture
from regate.telemetry.metrics import merge
from regate.telemetry.metrics.decisions import DecisionMetrics
from tests.support.cluster_policies import constraint, policy_of, template
from tests.support.settings import settings_of

ROOM = 400_000
IDS = decision_ids()


def empty_snapshot():
    return SnapshotBuilder(host=Host()).build([])


def buffer(room=ROOM):
    recent = RecentDecisions(room, lambda *_: None, has_shadow=False)
    recent.formatter = formatter_for(settings_of("b"), Options())
    return recent


def decision(snapshot, input, result=True, seconds=1e-5):
    return Decision(next(IDS), "p/allow", input, snapshot, result=result, seconds=seconds)


@pytest.mark.parametrize("input", [{}, {"text": "é" * 2000}, {"cookie": "a=1;" * 200}])
def test_the_memory_that_it_holds_is_within_its_size(input):
    recent, snapshot = buffer(), empty_snapshot()
    tracemalloc.start()
    try:
        for number in range(1500):
            recent.observe(decision(snapshot, input, number % 2 == 0))
        recent.flush()
        held = [tracemalloc.get_traced_memory()[0]]
        recent.search(Query(1, text="masks them all"))
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert max(held) < ROOM
    assert held[1] > ROOM / 3


def test_a_flood_of_allowed_requests_pushes_out_no_denial():
    recent, snapshot = buffer(), empty_snapshot()
    recent.observe(decision(snapshot, "denied", False))
    recent.observe(decision(snapshot, "x" * ROOM, False))
    for number in range(2000):
        recent.observe(decision(snapshot, number))
    recent.flush()
    found = recent.search(Query(1000))
    assert [found["rows"][index]["subject"] for index in (0, -1)] == ["1999", '"denied"']
    assert found["too_large"] == 1


def test_a_poll_says_how_many_decisions_it_had_no_time_for():
    recent, snapshot = buffer(room=100 * ROOM), empty_snapshot()
    for number in range(2048):
        recent.observe(decision(snapshot, f"number {number}."))
    query = Query(100, text="number 0.", is_poll=True)
    assert recent.search(query) == {"rows": [], "too_large": 0, "unsearched": 1536}
    assert len(recent.search(query._replace(is_poll=False))["rows"]) == 1
    assert recent.search(query)["unsearched"] == 0


def test_a_batch_gives_the_records_that_the_log_writes():
    """If this fails for a new field, see whether a decision with it is still a plain one."""
    assert {each.name for each in fields(Decision)} == {
        *("id", "path", "input", "snapshot", "origin", "result", "seconds", "inventory"),
        *("error", "query", "verdict", "trace", "builtin_calls", "filter"),
    }
    recent, snapshot = buffer(), empty_snapshot()
    values = [
        None,
        "\udc80é\u2028",
        parse_number("1.10"),
        10**5000,
        {"cookie": "a=secret"},
        UNDEFINED,
    ]
    for group in (*([value] for value in values), values):
        made = [decision(snapshot, each, result) for each in group for result in (each, UNDEFINED)]
        made[0].origin = Request("POST", "/", "", [], b"", client="127.0.0.1:9", number=3)
        for each in made:
            recent.observe(each)
        recent.flush()
        for each in made:
            lines = recent.find(each.id, snapshot).line, recent.formatter.format(capture(each))
            kept, logged = (re.sub(rb'"timestamp":"[^"]*"', b"", line) for line in lines)
            assert kept == logged


def test_it_lets_go_of_a_replaced_revision():
    recent, snapshot = buffer(), empty_snapshot()
    recent.observe(decision(snapshot, "kept"))
    recent.flush()
    policy = weakref.ref(snapshot.policy)
    del snapshot
    assert policy()
    recent.release(empty_snapshot())
    gc.collect()
    assert not policy()
    assert recent.search(Query(1))["rows"][0]["subject"] == '"kept"'


def test_traffic_is_counted_and_its_latency_estimated():
    recent, snapshot, counts = buffer(), empty_snapshot(), DecisionMetrics()
    traffic = Traffic(lambda: merge([recent.metrics(), counts.metrics()]))
    assert traffic.view()["total"]["p50"] is None
    for number in range(100):
        each = decision(snapshot, {}, number >= 10, 0.02 if number < 2 else 7e-5)
        recent.observe(each)
        counts.observe(each)
    recent.flush()
    total = traffic.view()["total"]
    assert [total[name] for name in ("decisions", "allowed", "denied")] == [100, 90, 10]
    assert 5e-5 < total["p50"] < 1e-4
    assert 0.01 < total["p99"] < 0.05


@pytest.mark.parametrize(
    ("flags", "is_refused"),
    [
        ("--console localhost:1", False),
        ("--console [::1]:1", False),
        ("--console :1", True),
        ("--console regate.example:1", True),
        ("--console :1 --tls-cert c --tls-key k", True),
        ("--console :1 --authentication token", True),
        ("--console :1 --authorization basic", True),
        ("--console http://:1 --tls-ca-cert a --authentication tls --authorization basic", True),
        ("--console :1 --tls-ca-cert a", False),
        ("--console :1 --token-file t", False),
        ("--console :1 --authentication token --authorization basic", False),
    ],
)
def test_beyond_loopback_it_needs_authentication(flags, is_refused):
    """Only the settings are checked: nothing listens."""
    settings = settings_of("b", *flags.split())
    if is_refused:
        with pytest.raises(StartError, match="needs authentication"):
            security_of(settings)
    else:
        refuse_open_console(settings)


def test_a_constraint_that_no_webhook_calls_says_so():
    policy = policy_of(template("T"), constraint("T", "c"), constraint("T", "c-too"))
    gap = str(Gap(kind="T", name="c", path="/v1/admit", never_called=True, missing=()))
    shown = cluster_view(policy, None, {}, {}, [gap])["constraints"]
    assert {each["name"]: each["warnings"] for each in shown} == {"c": [gap], "c-too": []}


@pytest.mark.parametrize(
    "large",
    ["x" * 200_000, [[0] * 100] * 100, {"k" * 200_000: 1}, frozenset(range(10_000))],
    ids=["text", "nested", "key", "set"],
)
@pytest.mark.parametrize("is_operand", [False, True])
def test_a_large_call_of_any_built_in_is_left_out(large, is_operand):
    recent, snapshot = buffer(10_000_000), empty_snapshot()
    made = decision(snapshot, {})
    made.builtin_calls = [("acme.large", [large], 1) if is_operand else ("acme.large", [], large)]
    made.builtin_calls.append(("acme.small", [], "kept"))
    recent.observe(made)
    recent.flush()
    line = recent.find(made.id, snapshot).line
    assert (b"acme.large" in line, b"acme.small" in line) == (False, True)
