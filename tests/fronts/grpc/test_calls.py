"""The life of a call, whatever its method: flow control, cancellation, faults and stopping."""

import asyncio
import gc
import json
import re
import socket
import threading
import time
import weakref
from queue import SimpleQueue

import grpc
import pytest
from grpc import StatusCode

from regate.fronts.addresses import TcpAddress
from regate.fronts.grpc.listener import GrpcListener, Services
from regate.fronts.lifecycle import Shutdown
from regate.v1.policy_pb2 import DecideRequest, DecideResponse, StatusRequest
from regate.v1.policy_pb2_grpc import PolicyServiceStub
from tests.support import gate, http2
from tests.support.server import PATIENCE, Server, json_request, result_of, wait_until, write_bundle

SERVICE = "regate.v1.PolicyService"
NO_PROXY = [("grpc.enable_http_proxy", 0)]
POLICY = """package t

echo := input
unread := input
held if test.wait(input)
slow := input if count(numbers.range(1, 90000)) > 0
"""


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("bundle"), {"t.rego": POLICY})


@pytest.fixture(scope="module")
def server(bundle):
    flags = ["--max-request-size=1MiB", "--decision-timeout=1m", *gate.ARGUMENTS]
    with Server(bundle, *flags, env=gate.ENV) as server:
        yield server
        assert server.stop() == 0
    assert {json.loads(line)["level"] for line in server.lines} == {"info"}


def open_stream(stub, *requests):
    """A stream that stays open until `None` is put in its outbox."""
    outbox = SimpleQueue()
    for request in requests:
        outbox.put(request)
    return outbox, stub.DecideStream(iter(outbox.get, None), timeout=PATIENCE)


def test_small_large_and_slow_answers_keep_their_order(server):
    inputs = ["x" * 20_000 if number % 70 == 0 else number for number in range(2_000)]
    paths = ["t/slow" if number % 300 == 1 else "t/echo" for number in range(2_000)]
    answers = server.stub.DecideStream(map(json_request, paths, inputs), timeout=PATIENCE)
    assert list(map(result_of, answers)) == inputs


def test_requests_that_wait_as_a_stream_opens_are_answered(server):
    """They pile up while the process is stopped, so its first answers make one burst."""
    with server.suspended():
        outbox, answers = open_stream(server.stub, *(json_request("t/echo", n) for n in range(20)))
        wait_until(outbox.empty)
    assert [result_of(next(answers)) for _ in range(20)] == list(range(20))
    outbox.put(None)
    assert list(answers) == []


def test_answers_do_not_wait_for_a_later_decision(server, tmp_path):
    quick = [json_request("t/echo", number) for number in range(5)]
    outbox, answers = open_stream(server.stub, quick[0])
    next(answers)
    with server.suspended():
        for request in (*quick, json_request("t/held", str(tmp_path)), None):
            outbox.put(request)
        wait_until(outbox.empty)
    assert [result_of(next(answers)) for _ in quick] == list(range(5))
    (tmp_path / "open").touch()
    assert list(map(result_of, answers)) == [True]


def test_a_client_that_takes_no_answers_is_given_no_more(server):
    def decided():
        found = re.search(r'decisions_total.*"t/unread".* (\d+)', server.http.get("/metrics").text)
        return int(found[1]) if found else 0

    def has_stalled():
        before = decided()
        time.sleep(0.3)
        return before and before == decided()

    requests = [json_request("t/unread", "x" * 200_000)] * 1_000
    answers = server.stub.DecideStream(iter(requests), timeout=PATIENCE)
    wait_until(has_stalled)
    assert decided() < len(requests) / 2
    assert sum(1 for _ in answers) == len(requests)


def test_a_message_past_the_limit_ends_a_stream(server):
    outbox, answers = open_stream(server.stub, json_request("t/echo", "x" * 2**20))
    assert answers.code() == StatusCode.RESOURCE_EXHAUSTED
    outbox.put(None)


def test_a_request_may_be_compressed(server):
    request = json_request("t/echo", "x" * 5_000)
    answer = server.stub.Decide(request, compression=grpc.Compression.Gzip, timeout=PATIENCE)
    assert result_of(answer) == "x" * 5_000


@pytest.mark.parametrize(
    ("method", "status"),
    [("Decide", StatusCode.INVALID_ARGUMENT), ("Unheard", StatusCode.UNIMPLEMENTED)],
)
def test_a_call_with_no_request_or_no_method_is_refused(server, method, status):
    call = server.channel.stream_unary(f"/{SERVICE}/{method}").future(iter([]), timeout=PATIENCE)
    assert call.code() == status


def test_a_header_that_is_not_utf_8_stays_out_of_the_log(bundle):
    """Sent as bare HTTP/2, since grpcio's client would refuse it."""
    headers = http2.call_headers("localhost", "Status", {"x-user": "René"})
    frames = [
        http2.frame(http2.SETTINGS, 0, 0),
        http2.frame(http2.HEADERS, http2.END_HEADERS, 1, headers),
        http2.frame(http2.DATA, http2.END_STREAM, 1, bytes(5)),  # an empty message
    ]
    with Server(bundle, *gate.ARGUMENTS, env=gate.ENV) as server:
        host, _, port = server.grpc_address.rpartition(":")
        with socket.create_connection((host, port), PATIENCE) as client:
            client.sendall(http2.PREFACE + b"".join(frames))
            answer, revision = b"", server.status().revision.encode()
            while revision not in answer:
                more = client.recv(4096)
                assert more
                answer += more
        assert server.stop() == 0
    assert {json.loads(line)["level"] for line in server.lines} == {"info"}


def test_clients_may_leave_at_any_moment(server):
    """The fixture checks that nothing is logged, and that no call is left to delay the stop."""
    request = json_request("t/slow", 1)
    for number in range(100):
        outbox, stream = open_stream(server.stub, request, request)
        calls = [
            stream,
            server.stub.Decide.future(request),
            server.stub.WatchStatus(StatusRequest()),
        ]
        time.sleep(number % 4 / 2_000)
        for call in calls:
            call.cancel()
        outbox.put(None)
    assert server.decide("t/slow", 2) == 2


def test_a_call_that_outlasts_the_grace_is_ended(bundle, tmp_path):
    flags = ["--shutdown-grace=100ms", "--decision-timeout=1h", *gate.ARGUMENTS]
    with Server(bundle, *flags, env=gate.ENV) as server:
        call = server.stub.Decide.future(json_request("t/held", str(tmp_path)), timeout=PATIENCE)
        wait_until((tmp_path / "entered").exists)
        server.process.terminate()
        assert call.code() in (StatusCode.UNAVAILABLE, StatusCode.CANCELLED)
        (tmp_path / "open").touch()
        assert server.wait_for_exit() == 0


async def listen(method, handler):
    methods = {f"{SERVICE}/{method}": handler}
    listener = GrpcListener(
        TcpAddress("127.0.0.1", 0), Services(methods=methods), Shutdown(), max_request_bytes=99
    )
    return listener, str(await listener.start())


def _fails_at_once(wire, call):
    raise KeyError("secret")


async def _fails_later(wire, call):
    raise KeyError("secret")


@pytest.mark.parametrize("handler", [_fails_at_once, _fails_later])
@pytest.mark.parametrize("method", ["Decide", "DecideStream"])
def test_a_fault_in_a_handler_is_an_internal_error(method, handler):
    async def ask():
        listener, address = await listen(method, handler)
        try:
            return await asyncio.to_thread(refusal, address)
        finally:
            await listener.stop(PATIENCE)

    def refusal(address):
        with grpc.insecure_channel(address, NO_PROXY) as channel:
            stub = PolicyServiceStub(channel)
            if method == "Decide":
                call = stub.Decide.future(DecideRequest(), timeout=PATIENCE)
            else:
                call = stub.DecideStream(iter([DecideRequest()]), timeout=PATIENCE)
            return call.code(), call.details(), dict(call.trailing_metadata())

    trailers = {"regate-error-code": "internal_error"}
    assert asyncio.run(ask()) == (StatusCode.INTERNAL, "see the server's log", trailers)


def test_a_call_may_outlive_its_listener():
    """gRPC aborts the process if the call's queue has been freed by then."""

    async def serve():
        calls = []

        def handler(wire, call):
            calls.append(call)
            return DecideResponse()

        listener, address = await listen("Decide", handler)
        with grpc.insecure_channel(address, NO_PROXY) as channel:
            await asyncio.to_thread(PolicyServiceStub(channel).Decide, DecideRequest())
        poller = weakref.ref(listener._poller)
        await listener.stop(PATIENCE)
        del listener
        while any(thread.name == "regate-grpc" for thread in threading.enumerate()):
            await asyncio.sleep(0.01)
        gc.collect()
        assert poller()
        calls.clear()
        gc.collect()
        assert not poller()

    asyncio.run(asyncio.wait_for(serve(), PATIENCE))
