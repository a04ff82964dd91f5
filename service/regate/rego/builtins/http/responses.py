"""Responses as a policy sees them, and the cache that keeps them while their headers allow."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from regate.compat.time.instants import SECOND
from regate.compat.time.layouts import NAMED_LAYOUTS
from regate.compat.time.parsing import parse_time
from regate.rego.builtins.http.options import Call
from regate.rego.builtins.marshalling import decode_json_as_go, decode_yaml_as_go
from regate.rego.builtins.operands import raise_unless_malformed
from regate.rego.errors import BuiltinError
from regate.rego.runtime.context import Context
from regate.rego.runtime.host import HttpRequest, HttpResponse
from regate.rego.values import Object, Value, bytes_string
from regate.rego.values.json_codec import DecodeError
from regate.rego.values.yaml_codec import UTF_16_MARKS, decode_yaml

_JSON_TYPE = re.compile(r"\s*application/([^\s/;]*\+)?json\s*(;|$)", re.IGNORECASE)
_YAML_TYPE = re.compile("application/(x-)?yaml")
_SKIPPER = json.JSONDecoder(parse_int=str, parse_float=str)
_SUBJECT = "http.send: the response"
CACHEABLE_STATUSES = frozenset({200, 203, 204, 206, 300, 301, 404, 405, 410, 414, 501})

_NOT_MODIFIED = 304
_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
_DATE_LAYOUTS = ("Mon, 02 Jan 2006 15:04:05 GMT", NAMED_LAYOUTS["RFC850"], NAMED_LAYOUTS["ANSIC"])
_OVERHEAD_BYTES = 1024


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


@dataclass(frozen=True, slots=True)
class _CachedResponse:
    response: HttpResponse
    result: Object
    expires_ns: int


def fetch_through_cache(
    context: Context, key: str, call: Call, fetch: Callable[[HttpRequest], HttpResponse]
) -> Object:
    """A stale response is never served unless the server confirms it."""
    cache, now_ns = context.host.response_cache, context.now_ns()
    entry: _CachedResponse | None = cache.get(key)
    if entry and now_ns < entry.expires_ns:
        return entry.result
    conditions = _conditions(entry.response) if entry else {}
    response = fetch(replace(call.request, headers={**call.request.headers, **conditions}))
    expires_ns = _expiry(call, response, now_ns)
    if entry and conditions and response.status_code == _NOT_MODIFIED:
        # Any length that it gives is not that of the stored body.
        news = {name: value for name, value in response.headers.items() if name != "content-length"}
        response = replace(entry.response, headers=entry.response.headers | news)
    result = response_object(call, response)
    if expires_ns is not None and response.status_code in CACHEABLE_STATUSES:
        cache.put(key, _CachedResponse(response, result, expires_ns), _size(key, response))
    else:
        cache.discard(key)
    return result


def _conditions(response: HttpResponse) -> dict[str, str]:
    return {ask: value for name, ask in _VALIDATORS.items() if (value := response.header(name))}


def _expiry(call: Call, response: HttpResponse, now_ns: int) -> int | None:
    """When the response becomes stale, or 0 if it already is. None if it may not be stored."""
    if call.forced_lifetime:
        return now_ns + call.forced_lifetime * SECOND
    parts = ",".join(response.headers.get("cache-control", ())).lower().split(",")
    directives = {name.strip(): value for name, _, value in (part.partition("=") for part in parts)}
    if "no-store" in directives:
        return None
    if "max-age" not in directives:
        return _parse_date(response.header("expires")) or 0
    sent_ns = _parse_date(response.header("date"))
    if sent_ns is None or not re.fullmatch("[0-9]{1,20}", max_age := directives["max-age"].strip()):
        return None
    return sent_ns + int(max_age) * SECOND


def _parse_date(text: str) -> int | None:
    for layout in _DATE_LAYOUTS:
        try:
            return parse_time(layout, text)
        except BuiltinError:
            continue
    return None


def _size(key: str, response: HttpResponse) -> int:
    """The body is held three times: as bytes, as text and decoded."""
    headers = sum(len(name) + sum(map(len, values)) for name, values in response.headers.items())
    return _OVERHEAD_BYTES + len(key) + headers + 3 * len(response.body)
