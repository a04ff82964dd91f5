"""Two workers answer as one server."""

import pytest

from regate.v1.policy_pb2 import StatusRequest
from tests.support.bundle_server import numbered_files
from tests.support.server import PATIENCE, fail_to_start, wait_until, write_bundle
from tests.support.workers import (
    GrpcConnection,
    HttpConnection,
    connections,
    kill,
    serving_pids,
    two_workers,
    wait_for_both,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("workers")


@pytest.fixture(scope="module")
def server(folder):
    bundle = write_bundle(folder / "bundle", numbered_files(0))
    with two_workers(folder, bundle, "--allow-writes") as server:
        yield server


def publish(server, folder, number):
    # The manifest comes last, so its revision stands for the whole bundle.
    write_bundle(folder / "bundle", numbered_files(number))
    wait_until(lambda: server.status().revision == f"r{number},who", f"revision {number}")


def answers(each, path):
    return [connection.decide(path) for connection in each]


@pytest.mark.parametrize("kind", [HttpConnection, GrpcConnection])
def test_a_port_reaches_the_workers_that_status_names(server, kind):
    with connections(server, kind) as each:
        assert [connection.pid for connection in each] == serving_pids(server)
        assert server.process.pid not in serving_pids(server)


def test_status_names_a_revision_only_when_both_have_it(server, folder):
    with connections(server) as each:
        for number in (1, 2, 3):
            publish(server, folder, number)
            assert answers(each, "p/n") == [number, number]


def test_a_write_is_answered_only_when_both_have_it(server):
    with connections(server) as each:
        for number in range(20):
            assert each[number % 2].request("PUT", "/v1/data/count", number)[0] == 204
            assert each[1 - number % 2].decide("count") == number


@pytest.mark.parametrize(
    ("path", "body", "status", "complaint"),
    [
        ("/v1/data/d/n", 1, 400, "is owned by bundle"),
        ("/v1/policies/bad", "package bad\nx := y", 400, "rego_unsafe_var_error"),
    ],
)
def test_a_refused_write_keeps_its_reason(server, path, body, status, complaint):
    response = server.http.put(path, content=str(body))
    assert response.status_code == status
    assert complaint in response.text


def test_a_new_worker_has_the_last_good_revision_and_every_write(server, folder):
    publish(server, folder, 4)
    deep = "[" * 250 + "1.10" + "]" * 250
    for path, body in [
        ("data/kept", '{"a": 1, "b": 2}'),
        ("data/deep", deep),
        ("policies/lib", "package lib\ndouble(x) := 2 * x"),
        ("policies/app", "package app\nx := data.lib.double(data.p.n)"),
    ]:
        server.http.put(f"/v1/{path}", content=body).raise_for_status()
    server.http.delete("/v1/data/kept/a").raise_for_status()
    write_bundle(folder / "bundle", {"p.rego": "package p\nn := ("})
    wait_until(lambda: server.status().last_error.code == "rego_parse_error", "the failure")

    kill(server, victim := serving_pids(server)[0])
    wait_for_both(server, without=victim)

    with connections(server) as each:
        assert answers(each, "app/x") == [8, 8]
        assert answers(each, "kept") == [{"b": 2}, {"b": 2}]
        assert all(deep in one.request("GET", "/v1/data/deep")[1] for one in each)
    with connections(server, GrpcConnection) as each:
        first, second = (one.stub.Status(StatusRequest(), timeout=PATIENCE) for one in each)
    assert first == second
    assert (first.revision, first.last_error.code) == ("r4,who", "rego_parse_error")
    assert sorted(worker.restarts for worker in first.workers) == [0, 1]
    assert len(server.logged("reload failed")) == 1


@pytest.mark.parametrize(("protocol", "workers"), [("grpc", 2), ("http", 2), ("grpc", 1)])
def test_no_other_server_can_join_a_port(server, folder, protocol, workers):
    address = server.addresses[protocol]
    bundle = write_bundle(folder / "other", numbered_files(0))
    said = fail_to_start(bundle, f"--workers={workers}", f"--{protocol}={address}")
    assert f"cannot listen on {address}: address already in use" in said


def test_grpc_on_a_unix_socket_is_refused(tmp_path):
    said = fail_to_start(tmp_path, "--workers=2", f"--grpc=unix:{tmp_path}/grpc")
    assert "gRPC cannot share a Unix socket among workers" in said
