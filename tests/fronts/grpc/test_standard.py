"""Health and reflection, as other people's clients use them."""

import json
import subprocess

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from tests.support.requirements import require_program
from tests.support.server import PATIENCE, Server, write_bundle


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    files = {"t.rego": 'package t\nallow if input.user == "ada"', ".manifest": {"revision": "r1"}}
    with Server(write_bundle(tmp_path_factory.mktemp("bundle"), files)) as server:
        yield server


def grpcurl(server, verb, body=None):
    data = ["-d", json.dumps(body)] if body else []
    command = [require_program("grpcurl"), "-plaintext", *data, server.grpc_address, verb]
    return subprocess.check_output(command, text=True, timeout=PATIENCE)


def test_grpcurl_lists_the_services(server):
    assert {"regate.v1.PolicyService", "grpc.health.v1.Health"} < {*grpcurl(server, "list").split()}


ADA = {"path": "t/allow", "input": {"user": "ada"}}


@pytest.mark.parametrize(
    ("method", "body", "want"),
    [
        ("regate.v1.PolicyService/Decide", ADA, {"defined": True, "result": True}),
        ("regate.v1.PolicyService/DecideStream", ADA, {"result": True}),
        (
            "regate.v1.PolicyService/Decide",
            {"path": "t", "input_json": '{"user": "ada"}'},
            {"result_json": '{"allow":true}'},
        ),
        ("regate.v1.PolicyService/Status", None, {"revision": "r1"}),
        ("grpc.health.v1.Health/Check", None, {"status": "SERVING"}),
    ],
)
def test_grpcurl_needs_no_proto_file(server, method, body, want):
    assert want.items() <= json.loads(grpcurl(server, method, body)).items()


def test_health_knows_the_services(server):
    health = HealthStub(server.channel)
    known, unknown = (HealthCheckRequest(service=s) for s in ("regate.v1.PolicyService", "other"))
    assert health.Check(known).status == HealthCheckResponse.SERVING
    assert health.Check.future(unknown).code() == grpc.StatusCode.NOT_FOUND
    assert next(health.Watch(unknown)).status == HealthCheckResponse.SERVICE_UNKNOWN
