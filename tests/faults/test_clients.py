"""Clients that leave, wait or send too much cost the others nothing."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import pytest

from regate.v1.policy_pb2 import StatusRequest
from regate.v1.policy_pb2_grpc import PolicyServiceStub
from tests.support.collector import metric, read_log
from tests.support.faults import rounds
from tests.support.server import PATIENCE, Server, json_request, wait_until, write_bundle
from tests.support.web import in_background

POLICY = """package p
x := true
valid := semver.is_valid(input)
endless if {
	print("begun")
	r := numbers.range(1, 99999)
	r[_] + r[_] == input
}
lookup if {
	names := {lower(name) | some name in input.names}
	url := sprintf("%s/%d", [input.url, count(names)])
	http.send({"method": "get", "url": url}).status_code == 200
}
"""


@pytest.fixture
def bundle(tmp_path):
    return write_bundle(tmp_path / "bundle", {"p.rego": POLICY})


def connect(server):
    host, _, port = server.http_address.partition(":")
    return socket.create_connection((host, int(port)), PATIENCE)


def head(path, length, *headers):
    lines = [f"POST /v1/data/{path} HTTP/1.1", "Host: a", f"Content-Length: {length}", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def resident_mib(server):
    return metric(server, "process_resident_memory_bytes") / 2**20


def is_idle(server):
    before = metric(server, "process_cpu_seconds_total")
    time.sleep(0.5)
    return metric(server, "process_cpu_seconds_total") - before < 0.04


def leave_over_http(server, when):
    with connect(server) as client:
        client.sendall(head("p/endless", 11) + b'{"input":0}')
        wait_until(when)


def leave_over_grpc(server, when):
    call = server.stub.Decide.future(json_request("p/endless", 0))
    wait_until(when)
    call.cancel()


@pytest.mark.parametrize("leave", [leave_over_http, leave_over_grpc])
def test_a_decision_whose_client_has_left_is_recorded_once_and_stopped(bundle, tmp_path, leave):
    log = tmp_path / "log"
    with Server(bundle, "--decision-timeout=1h", "--decision-log", log) as server:
        for number in rounds(share=0.01, least=2):
            leave(server, lambda n=number: len(server.logged("print")) == n)
            wait_until(lambda n=number: log.read_text().count("\n") == n, "the record")
        wait_until(lambda: is_idle(server), "the evaluation to stop")
        assert server.stop() == 0
    assert [each["error"]["code"] for each in read_log(log)] == ["eval_cancel_error"] * number


def test_decisions_that_compute_and_then_wait_all_wait_at_once(bundle):
    everyone = threading.Barrier(30, timeout=PATIENCE)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            everyone.wait()
            self.send_response_only(200)
            self.end_headers()

    class Service(ThreadingHTTPServer):
        request_queue_size = 64

    with (
        Service(("127.0.0.1", 0), Handler) as service,
        in_background(service),
        Server(bundle, "--decision-timeout=2m") as server,
        ThreadPoolExecutor(30) as clients,
    ):
        for size in (1, 6000, 20_000):  # quick, over the budget, and too large to start on the loop
            names = [f"N{n}" for n in range(size)]
            input = {"url": f"http://127.0.0.1:{service.server_port}", "names": names}
            assert set(clients.map(server.decide, ["p/lookup"] * 30, [input] * 30)) == {True}


def test_abandoned_uploads_are_freed(bundle):
    with Server(bundle) as server:
        before = resident_mib(server)
        for _ in rounds(share=0.02, least=40):
            with connect(server) as client:
                client.sendall(head("p/x", 9_000_000) + b" " * (8 << 20))
        wait_until(lambda: resident_mib(server) - before < 100, "the memory", patience=5)


@pytest.mark.parametrize("headers", [(), ("Expect: 100-continue",)])
def test_a_client_without_a_token_is_refused_before_its_body(bundle, tmp_path, headers):
    tokens = write_bundle(tmp_path, {"tokens": "secret"}) / "tokens"
    with Server(bundle, "--token-file", tokens) as server:
        with connect(server) as client:
            client.sendall(head("p/x", 9_000_000, *headers))
            assert client.recv(12) == b"HTTP/1.1 401"
        body, token = json.dumps({"input": "a" * 2**20}), {"Authorization": "Bearer secret"}
        assert server.http.post("/v1/data/p/x", content=body, headers=token).json()["result"]


def test_built_ins_keep_no_large_inputs(bundle):
    with Server(bundle) as server:
        before = resident_mib(server)
        for number in rounds(share=0.02, least=60):
            assert server.decide("p/valid", f"x{number}" + "a" * (2 << 20)) is False
        assert resident_mib(server) - before < 80


def test_an_idle_channel_may_ping(bundle):
    """A client pings every 10 s. A server that objects ends the connection at the third."""
    options = {
        "grpc.keepalive_time_ms": 10_000,
        "grpc.keepalive_permit_without_calls": 1,
        "grpc.http2.max_pings_without_data": 0,
        "grpc.enable_http_proxy": 0,
    }
    lost = threading.Event()
    with (
        Server(bundle) as server,
        grpc.insecure_channel(server.grpc_address, [*options.items()]) as channel,
    ):
        PolicyServiceStub(channel).Status(StatusRequest(), timeout=PATIENCE)
        channel.subscribe(lambda state: state is grpc.ChannelConnectivity.READY or lost.set())
        assert not lost.wait(45)
