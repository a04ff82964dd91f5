"""Keeping responses from one decision to the next, for as long as their headers allow."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from regate.compat.time.instants import SECOND
from regate.compat.time.layouts import NAMED_LAYOUTS
from regate.compat.time.parsing import parse_time
from regate.rego.builtins.http.options import Call
from regate.rego.builtins.http.responses import response_object
from regate.rego.errors import BuiltinError
from regate.rego.runtime.context import Context
from regate.rego.runtime.host import HttpRequest, HttpResponse
from regate.rego.values import Object

CACHEABLE_STATUSES = frozenset({200, 203, 204, 206, 300, 301, 404, 405, 410, 414, 501})

_NOT_MODIFIED = 304
_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
_DATE_LAYOUTS = ("Mon, 02 Jan 2006 15:04:05 GMT", NAMED_LAYOUTS["RFC850"], NAMED_LAYOUTS["ANSIC"])
_ENTRY_OVERHEAD = 1024


@dataclass(frozen=True, slots=True)
class _Entry:
    response: HttpResponse
    result: Object
    expires_ns: int


def fetch_through_cache(
    context: Context, key: str, call: Call, fetch: Callable[[HttpRequest], HttpResponse]
) -> Object:
    """A stale response is never served unless the server confirms it."""
    cache, now_ns = context.host.response_cache, context.now_ns()
    entry: _Entry | None = cache.get(key)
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
        cache.put(key, _Entry(response, result, expires_ns), _size(key, response))
    else:
        cache.discard(key)
    return result


def _conditions(response: HttpResponse) -> dict[str, str]:
    return {ask: value for name, ask in _VALIDATORS.items() if (value := response.header(name))}


def _expiry(call: Call, response: HttpResponse, now_ns: int) -> int | None:
    """None if the response may not be stored. 0 if it is stale at once."""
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
    return _ENTRY_OVERHEAD + len(key) + headers + 3 * len(response.body)
