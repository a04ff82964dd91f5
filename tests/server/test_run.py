"""Starting and stopping `regate serve`."""

import json
import signal
import socket
from queue import SimpleQueue

import pytest
from grpc import StatusCode
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from regate.v1.policy_pb2 import DecideBatchRequest, StatusRequest
from tests.support import gate
from tests.support.server import (
    PATIENCE,
    Server,
    fail_to_start,
    json_request,
    result_of,
    wait_until,
    write_bundle,
)

POLICY = {"t.rego": "package t\nallow if true"}


@pytest.fixture
def bundle(tmp_path):
    return write_bundle(tmp_path / "bundle", POLICY)


@pytest.mark.parametrize(
    ("files", "flags", "want"),
    [
        pytest.param(None, [], ["bundle: no such file"], id="missing"),
        pytest.param({"README.md": "hello"}, [], ["nothing to load"], id="empty"),
        pytest.param(
            {"t.rego": "package t\nallow if nobody"},
            [],
            ["t.rego:2:10", "var nobody is unsafe", "allow if nobody"],
            id="policy-error",
        ),
        pytest.param(
            {"t.rego": "package t\nx { true }"}, ["--v1-compatible"], ["t.rego:2"], id="v0"
        ),
        pytest.param(POLICY, ["--max-bundle-size=10"], ["limit of 10 bytes"], id="too-large"),
        pytest.param(POLICY, ["--builtins=no_such_module"], ["no_such_module"], id="builtins"),
    ],
)
def test_a_start_up_error_says_what_is_wrong(tmp_path, files, flags, want):
    bundle = tmp_path / "bundle"
    said = fail_to_start(write_bundle(bundle, files) if files else bundle, *flags)
    assert [text for text in want if text not in said] == []


def test_a_port_that_another_regate_holds_is_an_error(bundle):
    with Server(bundle) as first:
        port = first.grpc_address.rpartition(":")[2]
        for address in (f"127.0.0.1:{port}", f"localhost:{port}"):
            said = fail_to_start(bundle, "--grpc", address)
            assert f"cannot listen on {address}: address already in use" in said
        assert first.decide("t/allow") is True


def test_a_unix_socket_is_taken_only_when_abandoned(bundle, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "grpc"
    with socket.socket(socket.AF_UNIX) as abandoned:
        abandoned.bind(str(path))
    with Server(bundle, f"--grpc=unix:{path}") as first:
        assert "address already in use" in fail_to_start(bundle, f"--grpc=unix:{path}")
        assert first.decide("t/allow") is True
        assert first.stop() == 0
    assert not path.exists()


def test_a_file_is_not_replaced_by_a_socket(bundle):
    assert "not a socket" in fail_to_start(bundle, f"--grpc=unix:{bundle}/t.rego")
    assert (bundle / "t.rego").read_text() == POLICY["t.rego"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_calls_in_flight_and_ends_idle_streams(bundle, tmp_path, number):
    write_bundle(bundle, {"held.rego": "package t\nheld if test.wait(input)"})
    requests = {}
    for name in ("single", "batch", "stream"):
        (tmp_path / name).mkdir()
        requests[name] = json_request("t/held", str(tmp_path / name))
    patient = ["--shutdown-grace=1h", "--decision-timeout=1h"]
    idle_outbox, busy_outbox = SimpleQueue(), SimpleQueue()

    with Server(bundle, *patient, *gate.ARGUMENTS, env=gate.ENV) as server:
        health = HealthStub(server.channel).Watch(HealthCheckRequest(), timeout=PATIENCE)
        assert next(health).status == HealthCheckResponse.SERVING
        updates = server.stub.WatchStatus(StatusRequest(), timeout=PATIENCE)
        next(updates)
        idle = server.stub.DecideStream(iter(idle_outbox.get, None), timeout=PATIENCE)
        idle_outbox.put(json_request("t/allow"))
        next(idle)
        single = server.stub.Decide.future(requests["single"])
        batch = server.stub.DecideBatch.future(DecideBatchRequest(requests=[requests["batch"]] * 2))
        busy = server.stub.DecideStream(iter(busy_outbox.get, None), timeout=PATIENCE)
        busy_outbox.put(requests["stream"])
        wait_until(lambda: all((tmp_path / name / "entered").exists() for name in requests))

        server.process.send_signal(number)
        assert next(health).status == HealthCheckResponse.NOT_SERVING
        for ended in (health, updates, idle):
            assert (ended.code(), ended.details()) == (
                StatusCode.UNAVAILABLE,
                "the server is shutting down",
            )
        for name in requests:
            (tmp_path / name / "open").touch()
        answers = [single.result(PATIENCE), *batch.result(PATIENCE).responses, next(busy)]
        assert list(map(result_of, answers)) == [True] * 4
        assert busy.code() == StatusCode.UNAVAILABLE
        assert server.wait_for_exit() == 0
    idle_outbox.put(None)
    busy_outbox.put(None)
    events = [json.loads(line)["event"] for line in server.lines]
    assert events == ["policy loaded", "listening", "shutting down", "stopped"]


def test_a_shutdown_delay_fails_health_checks_but_still_decides(bundle):
    with Server(bundle, "--shutdown-delay=1h", "--log-level=debug") as server:
        server.process.terminate()
        server.wait_for_log("shutting down")
        health = HealthStub(server.channel).Check(HealthCheckRequest())
        assert health.status == HealthCheckResponse.NOT_SERVING
        response = server.stub.Decide(json_request("t/allow", {"token": "secret"}))
        assert result_of(response) is True
        assert server.wait_for_log("decision")["decision_id"] == response.decision_id
        assert "secret" not in "".join(server.lines)


def test_policies_read_only_the_allowed_environment(bundle):
    write_bundle(bundle, {"env.rego": "package t\nenv := opa.runtime().env"})
    env = {"REGATE_ALLOW_ENV": "A,B", "REGATE_BUNDLES": bundle, "A": "1", "B": "2", "C": "3"}
    with Server(env=env) as server:
        assert server.decide("t/env") == {"A": "1", "B": "2"}
