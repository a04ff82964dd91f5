"""Regate's declaration of Envoy's Check call, against upstream's in `xds-protos`.

That package overwrites files of others, so it lives in a folder of its own and runs in a child.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.requirements import ROOT, require_program
from tests.support.server import PATIENCE, Server, write_bundle

# Upstream's stubs refuse the oldest grpcio and protobuf that Regate supports, though they work.
ANY_VERSION = """
import grpc
from google.protobuf import runtime_version

grpc.__version__ = "999.0.0"
runtime_version.ValidateProtobufRuntimeVersion = lambda *_: None
"""

DESCRIBE = """
import importlib, json, sys

types = {}

def describe(kind):
    if kind is None or kind.full_name in types:
        return kind and kind.full_name
    facts = types[kind.full_name] = {}
    for value in getattr(kind, "values", ()):
        facts[value.name] = value.number
    for field in getattr(kind, "fields", ()):
        oneof = field.containing_oneof and field.containing_oneof.name
        inner = describe(field.message_type or field.enum_type)
        is_repeated = field.default_value == []
        facts[field.name] = [field.number, field.json_name, field.type, inner, is_repeated, oneof]
    return kind.full_name

for service in importlib.import_module(sys.argv[1]).DESCRIPTOR.services_by_name.values():
    for method in service.methods:
        types[method.full_name] = [describe(method.input_type), describe(method.output_type)]
print(json.dumps(types))
"""

CALL = """
import grpc, json, sys
from envoy.service.auth.v3.external_auth_pb2 import CheckRequest
from envoy.service.auth.v3.external_auth_pb2_grpc import AuthorizationStub

channel = grpc.insecure_channel(sys.argv[1], [("grpc.enable_http_proxy", 0)])
answers = []
for path in ("/open", "/shut"):
    request = CheckRequest(attributes={"request": {"http": {"path": path}}})
    response = AuthorizationStub(channel).Check(request)
    answers.append([response.status.code, response.denied_response.status.code])
print(json.dumps(answers))
"""


@pytest.fixture(scope="module")
def upstream():
    folder = Path(os.environ.get("REGATE_XDS_PROTOS", ROOT / ".tools/xds-protos"))
    if not (folder / "envoy").is_dir():
        pytest.skip(f"xds-protos is not in {folder}: run `make tools`, or set REGATE_XDS_PROTOS")
    return {"PYTHONPATH": str(folder)}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    policy = 'package envoy.authz\nallow := input.parsed_path == ["open"]\n'
    with Server(write_bundle(tmp_path_factory.mktemp("policy"), {"p.rego": policy})) as server:
        yield server


def run(script, argument, env):
    command = [sys.executable, "-c", script, argument]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def test_every_message_field_and_enum_is_upstreams(upstream):
    theirs = run(ANY_VERSION + DESCRIBE, "envoy.service.auth.v3.external_auth_pb2", upstream)
    assert "envoy.type.v3.StatusCode" in theirs
    assert run(DESCRIBE, "regate.v1.envoy.auth_pb2", {}) == theirs


def test_upstreams_stubs_can_call(upstream, server):
    assert run(ANY_VERSION + CALL, server.grpc_address, upstream) == [[0, 0], [7, 403]]


def test_reflection_is_enough_to_call(server):
    request = json.dumps({"attributes": {"request": {"http": {"path": "/shut"}}}})
    command = [require_program("grpcurl"), "-plaintext", "-d", request, server.grpc_address]
    command.append("envoy.service.auth.v3.Authorization/Check")
    answer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert answer.get("deniedResponse", answer.get("denied_response")) == {
        "status": {"code": "Forbidden"}
    }
