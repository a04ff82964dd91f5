"""An HTTP request, and its response."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from http.client import responses
from typing import Any

from regate.compat.caches import cached
from regate.fronts.errors import INVALID_PARAMETER
from regate.rego.values.json_codec import encode_json

JSON, TEXT = "application/json", "text/plain; charset=utf-8"

HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_FRAMING_HEADERS = frozenset({"connection", "content-length", "transfer-encoding"})
_BODILESS = (204, 304)


@dataclass(slots=True)
class Request:
    method: str
    path: str  # as sent: not unescaped, and not normalised
    query: str  # as sent, without the `?`
    raw_headers: Sequence[tuple[bytes, bytes]]  # as sent, in order
    body: bytes  # whole, and within the limit on a request's size
    version: str = "1.1"
    client: str = ""  # HOST:PORT, or empty on a Unix socket
    certificate: bytes | None = None  # in DER, if the client showed one that the server trusts
    label: str = "catchall"  # its route, as metrics name it
    number: int = 0  # in the log of requests
    document: Any = None  # the body, if the authorization policy has already been shown it

    def header(self, name: str) -> str | None:
        """Give the name in lower case. The values of a repeated header are joined by commas."""
        found = self.header_values(name)
        return ",".join(found) if found else None

    def header_values(self, name: str) -> list[str]:
        wanted = name.encode()
        found = (value for key, value in self.raw_headers if key.lower() == wanted)
        return [value.strip(b" \t").decode(errors="replace") for value in found]


@dataclass(slots=True)
class Response:
    body: bytes = b""
    status: int = 200
    content_type: str | None = JSON
    headers: Sequence[tuple[str, str]] = ()  # those that frame the message are left out

    def encode(self, common_headers: bytes, *, with_body: bool = True) -> bytes:
        """Raises `ValueError` for a status or a header that could corrupt the stream."""
        head = _head(self.status, self.content_type)
        if self.headers:
            head += b"".join(_header_line(*header) for header in self.headers)
        if self.status in _BODILESS:
            return b"%b%b\r\n" % (head, common_headers)
        body = self.body if with_body else b""
        return b"%b%bContent-Length: %d\r\n\r\n%b" % (head, common_headers, len(self.body), body)


class HttpError(Exception):
    """Ends a request with an error body in OPA's format."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(status, code, message)
        self.response = error_response(status, code, message)


def bad_request(message: str) -> HttpError:
    return HttpError(400, INVALID_PARAMETER, message)


def redirect_to_plain_path(request: Request) -> HttpError | None:
    """OPA sends `//a`, `a//b`, `a/../b` and `a/` on to the plain form of the path."""
    plain = plain_form(request.path)
    if plain == request.path:
        return None
    status = 301 if request.path == f"{plain}/" else 307
    redirect = HttpError(status, "moved", f"the plain form of this path is {plain}")
    redirect.response.headers = [("Location", f"{plain}?{request.query}".removesuffix("?"))]
    return redirect


@cached()
def plain_form(path: str) -> str:
    return "/" + posixpath.normpath(f"/{path}").lstrip("/")


def json_response(value: Any, status: int = 200) -> Response:
    return Response(encode_json(value) + b"\n", status)


def error_response(status: int, code: str, message: str) -> Response:
    return json_response({"code": code, "message": message}, status)


@lru_cache(256)
def _head(status: int, content_type: str | None) -> bytes:
    if not 200 <= status <= 999:
        raise ValueError(f"{status} is not the status of a final response")
    line = f"HTTP/1.1 {status} {responses.get(status, '')}\r\n".encode()
    return line + _header_line("Content-Type", content_type) if content_type else line


def _header_line(name: str, value: str) -> bytes:
    if not HEADER_NAME.fullmatch(name) or _CONTROL_CHARACTER.search(value):
        raise ValueError(f"the header {name!r} has a character that HTTP forbids")
    return b"" if name.lower() in _FRAMING_HEADERS else f"{name}: {value}\r\n".encode()
