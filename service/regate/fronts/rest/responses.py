"""Answers and errors in OPA's shapes."""

from collections.abc import Mapping
from typing import Any

import msgspec

from regate.decisions.decision import Decision
from regate.fronts.errors import INVALID_PARAMETER
from regate.fronts.http.messages import Response, error_response, json_response
from regate.fronts.rest.requests import is_on
from regate.rego.errors import INTERNAL_ERROR, PARSE_ERROR, RegoError


def answer(document: Any, flags: Mapping[str, str]) -> Response:
    response = json_response(document)
    if is_on(flags, "pretty"):
        response.body = msgspec.json.format(response.body, indent=2) + b"\n"
    return response


def usage_warning(message: str) -> dict[str, Any]:
    return {"warning": {"code": "api_usage_warning", "message": message}}


def asked_metrics(flags: Mapping[str, str], timer: str, decision: Decision) -> dict[str, Any]:
    is_asked = is_on(flags, "metrics") or is_on(flags, "instrument")
    return {"metrics": {timer: round(decision.seconds * 1e9)}} if is_asked else {}


def evaluation_failed(error: RegoError) -> Response:
    if not error.code.startswith("eval_"):
        return error_response(500, INTERNAL_ERROR, error.summary())
    return _with_errors(500, INTERNAL_ERROR, "evaluating query", error)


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
