"""Answers and errors in OPA's shapes."""

from collections.abc import Mapping
from typing import Any

import msgspec

from regate.fronts.http.messages import Response, json_response
from regate.fronts.rest.requests import INVALID_PARAMETER, is_on
from regate.rego.errors import PARSE_ERROR, RegoError


def answer(document: Any, flags: Mapping[str, str]) -> Response:
    response = json_response(document)
    if is_on(flags, "pretty"):
        response.body = msgspec.json.format(response.body, indent=2) + b"\n"
    return response


def evaluation_failed(error: RegoError) -> Response:
    if not error.code.startswith("eval_"):
        return json_response({"code": "internal_error", "message": error.summary()}, 500)
    return _with_errors(500, "internal_error", "evaluating query", error)


def refused_rego(doing: str, error: RegoError, code: str = INVALID_PARAMETER) -> Response:
    return _with_errors(400, code, doing, error)


def _with_errors(status: int, code: str, doing: str, error: RegoError) -> Response:
    errors = [_described(each) for each in error.errors]
    message = f"error(s) occurred while {doing}"
    return json_response({"code": code, "message": message, "errors": errors}, status)


def _described(error: RegoError) -> dict[str, Any]:
    fields = error.as_json()
    if error.code == PARSE_ERROR and error.location:
        fields["details"] = {"line": error.location.line, "idx": error.location.col - 1}
    return fields
