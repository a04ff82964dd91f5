"""A trace changes nothing about its decision, and has bounds."""

from dataclasses import replace
from itertools import count

import pytest

from regate import Options, Policy, builtin, make_host
from regate.rego.errors import OverBudgetError
from regate.rego.runtime.host import HttpResponse
from regate.rego.tracing import tracer
from regate.rego.tracing.event_formats import events_json, events_text
from regate.rego.tracing.events import MAX_EVENTS


def traced(source, input=None, mode="notes", options=Options(timeout=60), **how):  # noqa: B008
    policy = Policy.compile({"p.rego": f"package p\n{source}"}, **how)
    return policy.evaluate_traced("p/r", input, mode, options=options)


def notes(events):
    return [event.message for event in events if event.op == "note"]


def test_nothing_is_sent_or_printed_twice_and_the_trace_sees_the_same_world():
    sent, printed, ticks = [], [], count(7)

    def send(request, _seconds):
        sent.append(request.url)
        return HttpResponse(status_code=200 + len(sent), reason="", headers={}, body=b"")

    source = """r := seen if {
        print("once")
        status := http.send({"method": "GET", "url": "http://127.0.0.1/"}).status_code
        seen := sprintf("%v %v %v", [status, time.now_ns(), uuid.rfc4122("a")])
        trace(seen)
    }"""
    host = replace(make_host(), send=send, clock_ns=lambda: next(ticks))
    options = Options(timeout=60, on_print=lambda _, text: printed.append(text))
    result, events = traced(source, options=options, host=host)
    assert result.startswith("201 7 ")
    assert (notes(events), len(sent), printed) == ([result], 1, ["once"])


def test_a_call_that_the_decision_did_not_make_ends_the_trace():
    made = []

    @builtin("ask")
    def ask(key: str) -> bool:
        made.append(key)
        return True

    policy = Policy.compile({"p.rego": 'package p\nr if ask("a")'}, builtins=[ask])
    recording = tracer.Recording(Options(timeout=60), policy.store)
    events = tracer.Tracer(policy.analysis).trace_document(
        ("p", "r"), None, policy.store, recording, "notes"
    )
    assert notes(events) == ["the trace stops here: the decision did not need this call of ask"]
    assert made == []


def test_the_events_are_bounded_and_the_result_is_whole():
    source = 'r := count([x | some x in numbers.range(1, input); trace("x")])'
    result, events = traced(source, MAX_EVENTS)
    assert (result, len(events)) == (MAX_EVENTS, MAX_EVENTS + 1)
    assert events[-1].message == "the trace stops here: it has more than 10,000 events"


def test_only_the_events_that_are_asked_for_count():
    source = 'r if { some x in numbers.range(1, input); x == input; trace("found") }'
    assert notes(traced(source, 2 * MAX_EVENTS)[1]) == ["found"]


def test_a_trace_that_runs_out_of_time_leaves_the_result(monkeypatch):
    monkeypatch.setattr(tracer, "_SHARE_OF_TIME", 0)
    result, events = traced('r if trace("x")')
    assert (result, notes(events)) == (True, ["the trace stops here: it ran out of time"])


@pytest.mark.parametrize("show", [events_json, events_text])
def test_the_size_is_bounded(show):
    _, events = traced("r if { every _ in numbers.range(1, 20) { trace(input) } }", "x" * 2**20)
    shown = show(events)
    assert len(str(shown)) < 9 * 2**20
    assert "the trace stops here: it is larger than 8 MiB" in str(shown[-1])


def test_a_large_value_is_left_out_of_the_locals():
    _, events = traced("r if { xs := input; n := 1; xs == n }", list(range(5000)), "fails")
    found = {e["key"]["value"]: e["value"]["value"] for e in events_json(events)[-2]["locals"]}
    assert found == {"xs": "__large__", "n": 1}


def test_a_query_may_replace_a_function():
    policy = Policy.compile({"p.rego": 'package p\nr if trace(upper("a"))'})
    query = "data.p.r with upper as lower"
    solutions, events = policy.solve_traced(query, None, "notes", options=Options(timeout=60))
    assert (len(solutions), notes(events)) == (1, ["a"])


def test_it_does_not_start_on_the_event_loop():
    with pytest.raises(OverBudgetError):
        traced("r := 1", options=Options(inline_budget=1))
