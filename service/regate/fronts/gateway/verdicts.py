"""A policy's result, checked and put in one shape: a boolean, or opa-envoy-plugin's object."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from regate.fronts.gateway.errors import ResultError
from regate.fronts.http.messages import HEADER_NAME
from regate.rego.values import type_name, valid_text

Pairs: TypeAlias = Sequence[tuple[str, str]]

FORBIDDEN = 403

_HEADER_NAME = re.compile(f":?{HEADER_NAME.pattern}")  # `:path` is a header to Envoy
_UNFIT_IN_HEADER = re.compile("[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")


@dataclass(slots=True)
class Verdict:
    allowed: bool
    headers: Pairs = ()  # for the backend if allowed, and for the client if not
    dynamic_metadata: dict[str, Any] | None = None
    decision_id: str = ""
    # Of a denial.
    http_status: int = FORBIDDEN
    body: str = ""
    cause: str = ""  # unless the policy itself said no
    # Of an allow.
    request_headers_to_remove: Sequence[str] = ()
    response_headers_to_add: Pairs = ()
    query_parameters_to_set: Pairs = ()
    query_parameters_to_remove: Sequence[str] = ()


def read_result(result: Any) -> Verdict:
    """Raises `ResultError`. Its message quotes no value, since one may be a secret."""
    if type(result) is bool:
        return Verdict(result)
    if type(result) is not dict:
        raise _wrong_type("the result", "a boolean or an object", result)
    if "allowed" not in result:
        raise ResultError('the result has no "allowed"')
    if type(allowed := result["allowed"]) is not bool:
        raise _wrong_type("allowed", "a boolean", allowed)
    verdict, readers = Verdict(allowed), _OF_AN_ALLOW if allowed else _OF_A_DENIAL
    for field, value in result.items():
        if read := readers.get(field):
            setattr(verdict, field, read(field, value))
    return verdict


def _object(field: str, value: Any) -> dict[str, Any]:
    if type(value) is not dict:
        raise _wrong_type(field, "an object", value)
    return value


def _string(field: str, value: Any) -> str:
    if type(value) is not str:
        raise _wrong_type(field, "a string", value)
    return valid_text(value)


def _strings(field: str, value: Any) -> list[str]:
    if type(value) is not list:
        raise _wrong_type(field, "an array of strings", value)
    return [_string(f"each item of {field}", item) for item in value]


def _pairs(field: str, value: Any) -> Pairs:
    """Of an object whose values are strings, or arrays of them."""
    pairs = []
    for name, texts in _object(field, value).items():
        for text in texts if type(texts) is list else (texts,):
            if type(text) is not str:
                raise _wrong_type(f"{name!r} in {field}", "a string or an array of strings", text)
            pairs.append((name, text))
    return pairs


def _headers(field: str, value: Any) -> Pairs:
    groups = value if type(value) is list else (value,)
    headers = [pair for group in groups for pair in _pairs(field, group)]
    for name, text in headers:
        if not _HEADER_NAME.fullmatch(name) or _UNFIT_IN_HEADER.search(text):
            raise ResultError(f"{name!r} in {field} has a character that HTTP forbids")
    return headers


def _parameters(field: str, value: Any) -> Pairs:
    return [(valid_text(name), valid_text(text)) for name, text in _pairs(field, value)]


def _status(field: str, value: Any) -> int:
    if type(value) is not int or not 200 <= value <= 599:
        raise ResultError(f"{field} must be a whole number from 200 to 599")
    return value


def _wrong_type(what: str, wanted: str, value: Any) -> ResultError:
    return ResultError(f"{what} must be {wanted}, but its type is {type_name(value)}")


_OF_EITHER: dict[str, Any] = {"headers": _headers, "dynamic_metadata": _object}
_OF_A_DENIAL = _OF_EITHER | {"http_status": _status, "body": _string}
_OF_AN_ALLOW = _OF_EITHER | {
    "request_headers_to_remove": _strings,
    "response_headers_to_add": _headers,
    "query_parameters_to_set": _parameters,
    "query_parameters_to_remove": _strings,
}
