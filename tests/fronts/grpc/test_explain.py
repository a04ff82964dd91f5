"""The `explain` flag of `Decide`."""

import json

import grpc
import pytest

from regate.rego.values import UNDEFINED
from regate.v1.policy_pb2 import DecideBatchRequest
from tests.support.server import PATIENCE, Server, json_request, result_of, write_bundle

POLICY = {"p.rego": 'package p\nallow if input.user.role == "admin"\n'}


def asking_why(input):
    request = json_request("p/allow", input)
    request.explain = True
    return request


def test_an_explanation_comes_with_the_decision(tmp_path):
    with Server(write_bundle(tmp_path, POLICY), "--allow-explain") as server:
        denied = server.stub.Decide(asking_why({"user": {"roles": []}}), timeout=PATIENCE)
        assert result_of(denied) is UNDEFINED
        assert "input.user.roles" in denied.explanation
        assert json.loads(denied.explanation_json)["causes"][0]["row"] == 2
        admin = {"user": {"role": "admin"}}
        batch = DecideBatchRequest(requests=[asking_why(admin), json_request("p/allow", admin)])
        answers = server.stub.DecideBatch(batch, timeout=PATIENCE).responses
        got = [(result_of(each), bool(each.explanation)) for each in answers]
        assert got == [(True, True), (True, False)]


def test_it_is_refused_unless_the_operator_allows_it(tmp_path):
    with Server(write_bundle(tmp_path, POLICY)) as server:
        with pytest.raises(grpc.RpcError, match="--allow-explain") as caught:
            server.stub.Decide(asking_why({}), timeout=PATIENCE)
        assert caught.value.code() is grpc.StatusCode.PERMISSION_DENIED
        (item,) = server.stub.DecideStream(iter([asking_why({})]), timeout=PATIENCE)
        assert (item.error.code, item.explanation) == ("explain_not_allowed", "")
