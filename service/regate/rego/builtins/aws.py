"""`providers.aws.sign_req`, which adds AWS Signature Version 4 to a request for `http.send`."""

import hmac
from hashlib import sha256

from regate.compat.numbers import INT64
from regate.compat.time.instants import instant_at
from regate.compat.url import parse_url
from regate.rego.builtins.http.options import check_option_names
from regate.rego.builtins.registry import builtin, wrong_type
from regate.rego.errors import OperandError
from regate.rego.values import Number, Object, Value, rego_text, sorted_items, string_bytes
from regate.rego.values.json_text import json_text

_CREDENTIALS = frozenset({"aws_access_key", "aws_secret_access_key", "aws_region", "aws_service"})
_UNSIGNED_HEADERS = ("authorization", "user-agent", "x-amzn-trace-id")  # proxies change these
_ALGORITHM = "AWS4-HMAC-SHA256"


@builtin("providers.aws.sign_req")
def sign_req(request: Object, config: Object, time_ns: Number) -> Object:
    if missing := _CREDENTIALS.difference(config):
        raise OperandError(2, f"missing required AWS config parameters(s): {rego_text(missing)}")
    _require_strings(2, config, _CREDENTIALS, "AWS config")
    if type(time_ns) is not int or time_ns not in INT64:
        raise OperandError(3, "could not convert time_ns value into a unix timestamp")
    check_option_names(request)
    if type(given := request.get("headers", {})) is not dict:
        raise wrong_type(1, given, "object")
    _require_strings(1, request, frozenset({"method", "url"}), "request")

    url = parse_url(request["url"])
    timestamp = f"{instant_at(time_ns).clock:%Y%m%dT%H%M%SZ}"
    payload_hash = _payload_hash(request, config)
    added = {"host": url.host or "", "x-amz-date": timestamp}
    if config["aws_service"] in ("s3", "glacier"):
        added["x-amz-content-sha256"] = payload_hash
    if session_token := _string_or_empty(config.get("aws_session_token")):
        added["x-amz-security-token"] = session_token

    own = {_string_or_empty(name): _string_or_empty(value) for name, value in sorted_items(given)}
    signed = added | {name.lower(): value for name, value in own.items()}
    names = sorted(signed.keys() - _UNSIGNED_HEADERS)
    lines = [request["method"], url.escaped_path, url.query or ""]
    lines += [*(f"{name}:{signed[name]}" for name in names), "", ";".join(names), payload_hash]
    authorization = _authorization("\n".join(lines), names, timestamp, config)
    return request | {"headers": own | {"Authorization": authorization} | added}


def _authorization(canonical: str, names: list[str], timestamp: str, config: Object) -> str:
    steps = [timestamp[:8], config["aws_region"], config["aws_service"], "aws4_request"]
    scope = "/".join(steps)
    digest = string_bytes("AWS4" + config["aws_secret_access_key"])
    for message in [*steps, "\n".join([_ALGORITHM, timestamp, scope, _hash(canonical)])]:
        digest = hmac.digest(digest, string_bytes(message), "sha256")
    credential = f"Credential={config['aws_access_key']}/{scope}"
    return f"{_ALGORITHM} {credential},SignedHeaders={';'.join(names)},Signature={digest.hex()}"


def _payload_hash(request: Object, config: Object) -> str:
    is_unsigned = config.get("disable_payload_signing", False)
    if type(is_unsigned) is not bool:
        raise OperandError(2, "invalid value for 'disable_payload_signing' in AWS config")
    if is_unsigned:
        return "UNSIGNED-PAYLOAD"
    if "body" in request and "raw_body" not in request:
        return _hash(json_text(request["body"]))
    return _hash(_string_or_empty(request.get("raw_body")))


def _require_strings(position: int, fields: Object, names: frozenset[str], what: str) -> None:
    if wrong := frozenset(name for name in names if type(fields[name]) is not str):
        complaint = f"invalid values for required {what} parameters(s): {rego_text(wrong)}"
        raise OperandError(position, complaint)


def _string_or_empty(value: Value) -> str:
    return value if type(value) is str else ""


def _hash(text: str) -> str:
    return sha256(string_bytes(text)).hexdigest()
