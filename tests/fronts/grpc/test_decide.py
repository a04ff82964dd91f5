"""Decide, DecideBatch and DecideStream, through a running server."""

import json
import math
import queue
import uuid
from contextlib import ExitStack

import grpc
import pytest
from google.protobuf.struct_pb2 import Value
from grpc import StatusCode

from regate.rego.values import UNDEFINED
from regate.v1.policy_pb2 import DecideBatchRequest, DecideRequest, DecideResponse
from tests.support import gate
from tests.support.corpora import comparable
from tests.support.server import (
    PATIENCE,
    Server,
    json_request,
    result_of,
    value_request,
    wait_until,
    write_bundle,
)

POLICY = """package t

allow if input.user == "ada"
echo := input
has_input if input != "never"
text := sprintf("%v", [input])
members := {3, 1, 2}
conflict := 1 if input
conflict := 2 if input
parsed := json.unmarshal(input)
many := numbers.range(1, input)
held if test.wait(input)
runaway if {
	some a in numbers.range(1, 20000)
	some b in numbers.range(1, 20000)
	a + b < input
}
slow if {
	print("slow", input)
	count([a | some a in numbers.range(1, 90000); a % 2 == 0]) > 0
}
quick if print("quick", input)
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    files = {"t.rego": POLICY, ".manifest": {"revision": "r1"}}
    bundle = write_bundle(tmp_path_factory.mktemp("bundle"), files)
    limits = ["--max-request-size=1MiB", "--max-batch=500", "--max-items=100000"]
    with Server(bundle, *limits, "--decision-timeout=1m", *gate.ARGUMENTS, env=gate.ENV) as server:
        yield server
        assert server.stop() == 0
    assert {json.loads(line)["level"] for line in server.lines} == {"info"}


def nested(depth):
    return {"k": nested(depth - 1)} if depth else 1


def batch(server, requests):
    answers = server.stub.DecideBatch(DecideBatchRequest(requests=requests), timeout=PATIENCE)
    return list(answers.responses)


def stream(server, requests):
    return list(server.stub.DecideStream(iter(requests), timeout=PATIENCE))


def singly(server, requests):
    return [server.stub.Decide(request, timeout=PATIENCE) for request in requests]


def refusal(call, request, timeout=PATIENCE):
    with pytest.raises(grpc.RpcError) as caught:
        call(request, timeout=timeout)
    return caught.value


ANSWERS = [
    ("t/allow", {"user": "ada"}, True),
    ("data.t.allow", {"user": "ada"}, True),
    ("t/allow", {"user": "bob"}, UNDEFINED),
    ("no/such/rule", {}, UNDEFINED),
    ("t/members", {}, [1, 2, 3]),
    ("t/echo", None, None),
    ("t/echo", False, False),
    ("t/echo", "", ""),
    ("t/echo", [{}, [], 0, -1.5, "é\0😀"], [{}, [], 0, -1.5, "é\0😀"]),
    ("t/echo", nested(32), nested(32)),
    ("t/echo", list(range(20_000)), list(range(20_000))),
]


@pytest.mark.parametrize("send", [singly, batch, stream])
@pytest.mark.parametrize(
    ("make_request", "field"), [(json_request, "result_json"), (value_request, "result")]
)
def test_answers_come_in_order_and_in_the_form_of_the_request(server, send, make_request, field):
    responses = send(server, [make_request(path, input) for path, input, _ in ANSWERS])
    assert [comparable(result_of(each)) for each in responses] == [
        comparable(want) for _, _, want in ANSWERS
    ]
    assert all(each.HasField(field) == each.defined for each in responses)
    assert {each.revision for each in responses} == {"r1"}
    assert len({uuid.UUID(each.decision_id) for each in responses}) == len(ANSWERS)


def test_no_input_is_undefined_and_null_is_not(server):
    assert server.decide("t/has_input") is UNDEFINED
    assert server.decide("t/has_input", None) is True


def test_whole_doubles_become_integers(server):
    response = server.stub.Decide(value_request("t/text", [3.0, 2.5, -0.0, 2.0**53 - 1]))
    assert result_of(response) == "[3, 2.5, 0, 9007199254740991]"


def test_json_keeps_numbers_exact(server):
    text = "[9007199254740993,123456789012345678901234567890,0.10000000000000000001]"
    assert server.stub.Decide(DecideRequest(path="t/echo", input_json=text)).result_json == text


def test_json_may_nest_to_the_limit(server):
    assert server.decide("t/echo", nested(256)) == nested(256)


def text_request(text):
    return DecideRequest(path="t/allow", input_json=text)


INVALID, UNFIT = StatusCode.INVALID_ARGUMENT, StatusCode.OUT_OF_RANGE
FAILURES = {
    "not-json": (text_request("{user: ada}"), INVALID, "input_json: line 1, column 2"),
    "empty-json": (text_request(""), INVALID, "input_json"),
    "trailing-text": (text_request('{"user": "ada"} x'), INVALID, "input_json"),
    "json-nan": (text_request("NaN"), INVALID, "NaN"),
    "json-too-deep": (json_request("t/allow", nested(257)), INVALID, "256 levels"),
    "json-far-too-deep": (text_request("[" * 200_000), INVALID, "256 levels"),
    "both-inputs": (
        DecideRequest(path="t/allow", input=Value(bool_value=True), input_json="{}"),
        INVALID,
        "not both",
    ),
    "no-path": (json_request("", {}), INVALID, "path is required"),
    "malformed-path": (json_request("data.t[", {}), INVALID, "rego_parse_error"),
    "call-in-path": (json_request('data.t[lower("A")]', {}), INVALID, "rego_parse_error"),
    "long-malformed-path": (json_request("data." + "é[" * 20_000, {}), INVALID, "rego_parse_error"),
    "value-nan": (value_request("t/echo", [math.nan]), INVALID, "not a JSON number"),
    "value-infinity": (value_request("t/echo", -math.inf), INVALID, "not a JSON number"),
    "value-rounded": (value_request("t/echo", {"id": 2**53 + 1}), INVALID, "use input_json"),
    "value-negative": (value_request("t/echo", -1e300), INVALID, "use input_json"),
    "value-of-no-kind": (DecideRequest(path="t/echo", input=Value()), INVALID, "no kind"),
    "result-too-large": (value_request("t/parsed", f"[true, {2**53 + 1}]"), UNFIT, "input_json"),
    "result-too-deep": (value_request("t/parsed", json.dumps(nested(33))), UNFIT, "input_json"),
    "conflict": (json_request("t/conflict", True), StatusCode.INTERNAL, "eval_conflict_error"),
    "too-many-items": (json_request("t/many", 10**12), StatusCode.RESOURCE_EXHAUSTED, "100,000"),
}


@pytest.mark.parametrize(("bad", "status", "text"), FAILURES.values(), ids=FAILURES)
def test_a_failure_is_a_status_or_an_item_with_no_result(server, bad, status, text):
    error = refusal(server.stub.Decide, bad)
    assert error.code() == status
    assert text in error.details()

    good = json_request("t/allow", {"user": "ada"})
    for send in (batch, stream):
        before, failed, after = send(server, [good, bad, good])
        assert (result_of(before), result_of(after)) == (True, True)
        assert (failed.defined, failed.WhichOneof("outcome")) == (False, "error")
        assert failed.error.grpc_status == status.value[0]
        assert failed.error.message == error.details()
        assert failed.error.code == dict(error.trailing_metadata())["regate-error-code"]
        assert failed.revision == "r1"


def deep_value_bytes(depth):
    request = DecideRequest(path="t/echo")
    value = request.input
    for _ in range(depth):
        value = value.struct_value.fields["k"]
    value.bool_value = True
    return request.SerializeToString()


@pytest.mark.parametrize("wire", [b"\xff\xff\xff", b"\x0a\x01\xff", deep_value_bytes(40)], ids=len)
def test_a_message_that_does_not_parse_is_the_callers_fault(server, wire):
    error = refusal(server.channel.unary_unary("/regate.v1.PolicyService/Decide"), wire)
    assert error.code() == INVALID
    assert "use input_json" in error.details()

    call = server.channel.stream_stream("/regate.v1.PolicyService/DecideStream")
    good = json_request("t/allow", {"user": "ada"}).SerializeToString()
    failed, after = map(DecideResponse.FromString, call(iter([wire, good]), timeout=PATIENCE))
    assert failed.error.code == "invalid_parameter"
    assert result_of(after) is True


def test_an_empty_message_does_not_end_a_stream(server):
    failed, after = stream(server, [DecideRequest(), json_request("t/echo", 1)])
    assert "path is required" in failed.error.message
    assert result_of(after) == 1


def test_a_request_past_the_size_limit_is_refused(server):
    error = refusal(server.stub.Decide, json_request("t/allow", "x" * 2**20))
    assert error.code() == StatusCode.RESOURCE_EXHAUSTED


@pytest.mark.parametrize(
    ("requests", "text"),
    [
        pytest.param([json_request("t/allow")] * 501, "the limit is 500", id="requests"),
        pytest.param([json_request("t/many", 5000)] * 500, "split the batch", id="answers"),
    ],
)
def test_a_batch_past_a_limit_is_refused(server, requests, text):
    error = refusal(server.stub.DecideBatch, DecideBatchRequest(requests=requests))
    assert error.code() == StatusCode.RESOURCE_EXHAUSTED
    assert text in error.details()


@pytest.mark.parametrize("length", [0, 500])
def test_a_batch_may_be_empty_or_full(server, length):
    responses = batch(server, [json_request("t/echo", n) for n in range(length)])
    assert list(map(result_of, responses)) == list(range(length))


def test_a_rerun_on_a_thread_prints_once(server):
    assert server.decide("t/slow", 1) is True
    assert server.decide("t/quick", 2) is True
    wait_until(lambda: any(record["text"] == "quick 2" for record in server.logged("print")))
    assert [record["text"] for record in server.logged("print")] == ["slow 1", "quick 2"]


def test_a_runaway_ends_with_the_callers_deadline(server):
    """Otherwise these would hold every thread for a minute."""
    calls = [server.stub.Decide.future(json_request("t/runaway", 0), timeout=1) for _ in range(16)]
    assert {call.code() for call in calls} == {StatusCode.DEADLINE_EXCEEDED}
    assert result_of(server.stub.Decide(json_request("t/slow", 3), timeout=30)) is True


def test_blocked_decisions_and_idle_streams_delay_no_other(server, tmp_path):
    with ExitStack() as cleanup:
        cleanup.callback((tmp_path / "open").touch)
        streams = []
        for number in range(200):
            outbox = queue.SimpleQueue()
            cleanup.callback(outbox.put, None)
            outbox.put(json_request("t/echo", number))
            answers = server.stub.DecideStream(iter(outbox.get, None), timeout=PATIENCE)
            assert result_of(next(answers)) == number
            streams.append((outbox, answers))
        request = json_request("t/held", str(tmp_path))
        held = [server.stub.Decide.future(request, timeout=PATIENCE) for _ in range(40)]
        wait_until((tmp_path / "entered").exists)

        assert server.decide("t/allow", {"user": "ada"}) is True
        assert server.status().revision == "r1"
        for outbox, answers in streams:
            outbox.put(json_request("t/echo", "still open"))
            assert result_of(next(answers)) == "still open"
        assert not any(call.done() for call in held)
    assert [result_of(call.result()) for call in held] == [True] * 40


def test_the_servers_time_limit_stops_a_runaway_and_a_stuck_builtin(tmp_path):
    bundle = write_bundle(tmp_path / "bundle", {"t.rego": POLICY})
    with Server(bundle, "--decision-timeout=200ms", *gate.ARGUMENTS, env=gate.ENV) as server:
        for request in (json_request("t/runaway", 0), json_request("t/held", str(tmp_path))):
            error = refusal(server.stub.Decide, request)
            assert error.code() == StatusCode.DEADLINE_EXCEEDED
            assert "time limit of 0.2 s" in error.details()
