"""A response as the object that a policy sees."""

import json
import re

from regate.rego.builtins.http.options import Call
from regate.rego.builtins.marshalling import decode_json_as_go, decode_yaml_as_go
from regate.rego.builtins.refusals import raise_unless_malformed
from regate.rego.runtime.host import HttpResponse
from regate.rego.values import Object, Value, bytes_string
from regate.rego.values.json_codec import DecodeError
from regate.rego.values.yaml_codec import UTF_16_MARKS, decode_yaml

_JSON_TYPE = re.compile(r"\s*application/([^\s/;]*\+)?json\s*(;|$)", re.IGNORECASE)
_YAML_TYPE = re.compile("application/(x-)?yaml")
_SKIPPER = json.JSONDecoder(parse_int=str, parse_float=str)
_SUBJECT = "http.send: the response"


def response_object(call: Call, response: HttpResponse) -> Object:
    return {
        "status": f"{response.status_code} {response.reason}".rstrip(),
        "status_code": response.status_code,
        "headers": response.headers,
        "body": _decoded_body(call, response),
        "raw_body": bytes_string(response.body),
    }


def _decoded_body(call: Call, response: HttpResponse) -> Value:
    """Null if the body is of another type, or is malformed."""
    content_type = response.header("content-type")
    try:
        if call.force_json or _JSON_TYPE.match(content_type):
            return _first_json(response.body)
        if call.force_yaml or _YAML_TYPE.search(content_type):
            return _json_or_yaml(response.body)
    except DecodeError as error:
        raise_unless_malformed(error, _SUBJECT)
    return None


def _first_json(body: bytes) -> Value:
    """OPA keeps the first value, whatever follows it."""
    text = bytes_string(body).lstrip(" \t\r\n")
    try:
        return decode_json_as_go(text)
    except DecodeError as error:
        raise_unless_malformed(error, _SUBJECT)
        try:
            _, end = _SKIPPER.raw_decode(text)
        except ValueError:
            raise error from None
    return decode_json_as_go(text[:end])


def _json_or_yaml(body: bytes) -> Value:
    """OPA tries JSON first. As YAML, `1.50` would be respelled, and `"\\ud83d"` refused."""
    text = bytes_string(body).removeprefix("\ufeff")
    try:
        return decode_json_as_go(text)
    except DecodeError as error:
        raise_unless_malformed(error, _SUBJECT)
    return decode_yaml(body) if body.startswith(UTF_16_MARKS) else decode_yaml_as_go(text)
