"""Requests and responses on the wire, with the headers that Go's client adds and removes."""

import gzip
import io
import re
import zlib
from base64 import b64encode
from collections.abc import Iterable
from urllib.parse import quote_from_bytes

import httpcore

from regate.rego.builtins.go_url import Url, unescape
from regate.rego.errors import EVAL_LIMIT_ERROR, BuiltinError, RegoError
from regate.rego.runtime.host import HttpRequest, HttpResponse
from regate.rego.values import bytes_string, quote, string_bytes

TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_VISIBLE_ASCII = bytes(range(0x21, 0x7F))
_FRAMING_HEADERS = ("Content-Length", "Transfer-Encoding", "Trailer")


def wire_request(request: HttpRequest, url: Url) -> httpcore.Request:
    """Raises `ValueError` for what cannot be sent."""
    if url.scheme not in ("http", "https"):
        raise ValueError(f"unsupported protocol scheme {quote(url.scheme)}")
    if not url.hostname:
        raise ValueError("http: no Host in request URL")
    if len(url.port.lstrip("0")) > 5 or int(url.port or 0) > 65535:
        raise ValueError(f"dial tcp: address {url.port}: invalid port")
    name = unescape(url.hostname).encode("idna")
    path = url.path_and_query if url.path else "/" + url.path_and_query
    target = httpcore.URL(
        scheme=url.scheme,
        host=name,
        port=int(url.port) if url.port else None,
        target=quote_from_bytes(string_bytes(path), safe=_VISIBLE_ASCII),
    )
    host = (url.host or "").replace(url.hostname, name.decode(), 1).removesuffix(":")
    return httpcore.Request(
        request.method, target, headers=_headers(request, url, host), content=request.body
    )


def read_response(request: HttpRequest, wire: httpcore.Response, max_bytes: int) -> HttpResponse:
    headers = response_headers(wire)
    body = _join(wire.iter_stream(), max_bytes)
    is_gzip = headers.get("content-encoding", [""])[0].lower() == "gzip"
    if is_gzip and body and _asks_for_gzip(request):
        body = _gunzip(body, max_bytes)
        del headers["content-encoding"]
        headers.pop("content-length", None)
    reason = bytes_string(wire.extensions.get("reason_phrase", b""))
    return HttpResponse(status_code=wire.status, reason=reason, headers=headers, body=body)


def response_headers(wire: httpcore.Response) -> dict[str, list[str]]:
    headers: dict[str, list[str]] = {}
    for name, value in wire.headers:
        headers.setdefault(name.decode().lower(), []).append(bytes_string(value))
    if headers.pop("transfer-encoding", None):
        headers.pop("content-length", None)
        headers.pop("trailer", None)
    closes = "close" in re.split(r"[\s,]+", ",".join(headers.get("connection", ())).lower())
    if closes and wire.extensions.get("http_version") != b"HTTP/1.0":
        del headers["connection"]
    if headers.get("pragma", [""])[0] == "no-cache":
        headers.setdefault("cache-control", ["no-cache"])
    return headers


def basic_credentials(userinfo: str) -> str:
    user, _, password = userinfo.partition(":")
    return "Basic " + b64encode(string_bytes(f"{unescape(user)}:{unescape(password)}")).decode()


def _headers(request: HttpRequest, url: Url, host: str) -> list[tuple[bytes, bytes]]:
    headers = {"Host": host, "User-Agent": "Regate"}
    if url.userinfo is not None:
        headers["Authorization"] = basic_credentials(url.userinfo)
    for name, value in request.headers.items():
        if not TOKEN.fullmatch(name):
            raise ValueError(f"net/http: invalid header field name {quote(name)}")
        if _CONTROL.search(value):
            raise ValueError(f"net/http: invalid header field value for {quote(name)}")
        if name not in _FRAMING_HEADERS and (value or name not in headers):
            headers[name] = value.strip(" \t")
    if request.body or request.method in ("POST", "PUT", "PATCH"):
        headers["Content-Length"] = str(len(request.body))
    if _asks_for_gzip(request):
        headers["Accept-Encoding"] = "gzip"
    return [(name.encode(), string_bytes(value)) for name, value in headers.items()]


def _asks_for_gzip(request: HttpRequest) -> bool:
    """Unless the policy handles encodings itself."""
    headers = request.headers
    return request.method != "HEAD" and not (headers.get("Accept-Encoding") or headers.get("Range"))


def _join(chunks: Iterable[bytes], max_bytes: int) -> bytes:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > max_bytes:
            # This ends the decision. Were the call just undefined, a deny rule would pass.
            message = f"http.send: the response passed the limit of {max_bytes:,} bytes"
            raise RegoError(EVAL_LIMIT_ERROR, message)
    return bytes(body)


def _gunzip(packed: bytes, max_bytes: int) -> bytes:
    with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
        try:
            return _join(iter(lambda: file.read(2**16), b""), max_bytes)
        except (OSError, EOFError, zlib.error) as error:
            raise BuiltinError(f"gzip: {error}") from None
