"""Envoy's `Check` call.

It always answers, and never with a gRPC error, which `failure_mode_allow` would turn into an allow.
"""

import json
from typing import Any

from google.protobuf.message import DecodeError
from grpc import StatusCode

from regate.fronts.gateway.attributes import to_document
from regate.fronts.gateway.authorizer import Authorizer, CheckWork
from regate.fronts.gateway.errors import RefusedError, ResultError
from regate.fronts.gateway.inputs import Check
from regate.fronts.gateway.verdicts import Pairs, Verdict
from regate.fronts.grpc.calls import Answer, Call
from regate.fronts.grpc.errors import wire_text
from regate.fronts.grpc.methods import Methods
from regate.fronts.grpc.values import VALUE_DEPTH
from regate.rego.values.json_codec import DecodeError as JsonError
from regate.rego.values.json_codec import decode_json, encode_json
from regate.v1.envoy.auth_pb2 import CheckRequest, CheckResponse

_OK, _PERMISSION_DENIED = StatusCode.OK.value[0], StatusCode.PERMISSION_DENIED.value[0]
_METADATA_DEPTH = VALUE_DEPTH - 1


def envoy_methods(authorizer: Authorizer) -> Methods:
    def check(wire: bytes, call: Call) -> Answer:
        return authorizer.decider.submit(_EnvoyCheck(authorizer, wire, call))

    def check_v2(_wire: bytes, _call: Call) -> CheckResponse:
        # A denial has the same encoding in both versions.
        return _response(authorizer.fail("Envoy asks in API v2: set transport_api_version to V3"))

    return {
        "envoy.service.auth.v3.Authorization/Check": check,
        "envoy.service.auth.v2.Authorization/Check": check_v2,
    }


class _EnvoyCheck(CheckWork[CheckResponse]):
    def __init__(self, authorizer: Authorizer, wire: bytes, call: Call) -> None:
        super().__init__(authorizer, len(wire))
        self._wire, self._call = wire, call

    def time_left(self) -> float | None:
        return self._call.time_remaining()

    def read_check(self) -> Check:
        return read_check(self._wire)

    def respond(self, verdict: Verdict) -> CheckResponse:
        try:
            return _response(verdict)
        except (JsonError, OverflowError) as error:
            raise ResultError(f"dynamic_metadata: {error}") from None


def read_check(wire: bytes) -> Check:
    try:
        context = CheckRequest.FromString(wire).attributes
    except DecodeError:
        raise RefusedError("the request is not a valid CheckRequest") from None
    return Check.of(to_document(context))


def _response(verdict: Verdict) -> CheckResponse:
    response = CheckResponse()
    if verdict.allowed:
        response.status.code = _OK
        ok = response.ok_response
        ok.SetInParent()
        _add_headers(ok.headers, verdict.headers)
        _add_headers(ok.response_headers_to_add, verdict.response_headers_to_add)
        ok.headers_to_remove.extend(verdict.request_headers_to_remove)
        ok.query_parameters_to_remove.extend(verdict.query_parameters_to_remove)
        for name, value in verdict.query_parameters_to_set:
            ok.query_parameters_to_set.add(key=name, value=value)
    else:
        response.status.code = _PERMISSION_DENIED
        response.status.message = wire_text(verdict.cause)
        denied = response.denied_response
        denied.status.code = verdict.http_status  # type: ignore[assignment]
        denied.body = verdict.body
        _add_headers(denied.headers, verdict.headers)
    if verdict.dynamic_metadata:
        text = encode_json(verdict.dynamic_metadata)
        decode_json(text, max_depth=_METADATA_DEPTH)  # deeper, Envoy could not read the answer
        response.dynamic_metadata.update(json.loads(text))
    if verdict.decision_id:
        response.dynamic_metadata.fields["decision_id"].string_value = verdict.decision_id
    return response


def _add_headers(options: Any, headers: Pairs) -> None:
    for name, value in headers:
        header = options.add().header
        header.key, header.value = name, value
