"""Requests and responses, and their form on the wire."""

import gzip
import io
import re
import ssl
import zlib
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from time import time
from urllib.parse import quote_from_bytes

import httpcore

from regate.compat.url import Url, unescape
from regate.net.errors import GzipError, HttpError, ResponseTooLargeError
from regate.net.tls import TlsSettings
from regate.rego.values import bytes_string, quote, string_bytes

TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_VISIBLE_ASCII = bytes(range(0x21, 0x7F))
_FRAMING_HEADERS = ("Content-Length", "Transfer-Encoding", "Trailer")
_LONGEST_RETRY_AFTER = 3600.0  # so that a mistaken header cannot stop updates for days
# The complaints of httpcore for which Go's client fails too: a connection that ends early, and a
# reply that is not HTTP. Go reads much of the rest, such as a header `X-A : 1`.
_CUT_SHORT = re.compile(r"Server disconnected|peer (unexpectedly )?closed")
_NOT_HTTP = re.compile(
    r"no response line|illegal request line|illegal status line: (?!bytearray\(b.HTTP/)"
)
_KEY_TOO_SMALL = (66, 67)  # OpenSSL's codes. Go takes an RSA key of 1,024 bits


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Request:
    method: str
    url: Url
    headers: Mapping[str, str] = field(default_factory=dict)  # names as in `Content-Type`
    body: bytes = b""
    tls: TlsSettings = field(default_factory=TlsSettings)
    socket_path: str | None = None  # a Unix socket to use, whatever the URL's host

    @property
    def origin(self) -> tuple[str, str, str]:
        return self.url.scheme, self.url.hostname.lower(), port_of(self.url)

    @property
    def asks_for_gzip(self) -> bool:
        """As in Go, the client asks for gzip and unpacks it, unless these headers are set."""
        return self.method != "HEAD" and not any(
            map(self.headers.get, ("Accept-Encoding", "Range"))
        )

    def on_the_wire(self) -> httpcore.Request:
        """Raises `ValueError` for what cannot be sent."""
        url = self.url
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
        return httpcore.Request(self.method, target, headers=self._headers(host), content=self.body)

    def _headers(self, host: str) -> list[tuple[bytes, bytes]]:
        headers = {"Host": host, "User-Agent": "Regate"}
        if self.url.userinfo is not None:
            login = string_bytes(":".join(login_of(self.url)))
            headers["Authorization"] = f"Basic {b64encode(login).decode()}"
        for name, value in self.headers.items():
            if not TOKEN.fullmatch(name):
                raise ValueError(f"net/http: invalid header field name {quote(name)}")
            if _CONTROL.search(value):
                raise ValueError(f"net/http: invalid header field value for {quote(name)}")
            if name not in _FRAMING_HEADERS and (value or name not in headers):
                headers[name] = value.strip(" \t")
        if self.body or self.method in ("POST", "PUT", "PATCH"):
            headers["Content-Length"] = str(len(self.body))
        if self.asks_for_gzip:
            headers["Accept-Encoding"] = "gzip"
        return [(name.encode(), string_bytes(value)) for name, value in headers.items()]


class Response:
    """The status and headers have arrived. Reading the body raises `HttpError` if it fails."""

    def __init__(self, request: Request, wire: httpcore.Response) -> None:
        self.request = request
        self.status = wire.status
        self.reason = bytes_string(wire.extensions.get("reason_phrase", b""))
        self.version: bytes = wire.extensions["http_version"]
        self.headers: dict[str, list[str]] = {}  # names in lower case
        for name, value in wire.headers:
            self.headers.setdefault(name.decode().lower(), []).append(bytes_string(value))
        if self.headers.pop("transfer-encoding", None):
            self.headers.pop("content-length", None)
            self.headers.pop("trailer", None)
        self._wire = wire

    def header(self, name: str) -> str:
        """A header's first value, or the empty string."""
        return self.headers.get(name, [""])[0]

    def chunks(self) -> Iterator[bytes]:
        """The body as it arrives, not unpacked."""
        with as_http_error():
            yield from self._wire.iter_stream()

    def read(self, max_bytes: int) -> bytes:
        """The whole body. The limit holds both before and after it is unpacked."""
        has_body = self.request.method != "HEAD" and self.status not in (204, 304)
        if has_body and int(self.header("content-length") or 0) > max_bytes:
            raise ResponseTooLargeError(max_bytes)
        body = _join(self.chunks(), max_bytes)
        if (
            body
            and self.request.asks_for_gzip
            and self.header("content-encoding").lower() == "gzip"
        ):
            del self.headers["content-encoding"]
            self.headers.pop("content-length", None)
            return _gunzip(body, max_bytes)
        return body

    def interrupt(self) -> None:
        """Ends a wait for the body, from another thread.

        The request must say `Connection: close`, or this could end a later one on its connection.
        """
        self._wire.extensions["network_stream"].get_extra_info("interrupt")()


def port_of(url: Url) -> str:
    return url.port or ("80" if url.scheme == "http" else "443")


def login_of(url: Url) -> tuple[str, str]:
    user, _, password = (url.userinfo or "").partition(":")
    return unescape(user), unescape(password)


def retry_after(status: int, header: str | None) -> float | None:
    """The seconds to wait, if the answer is one by which a busy server asks for a wait."""
    if status not in (429, 503) or not header:
        return None
    with suppress(ValueError, OverflowError):
        is_count = header.strip().isdecimal()
        seconds = float(header) if is_count else parsedate_to_datetime(header).timestamp() - time()
        return min(max(seconds, 0), _LONGEST_RETRY_AFTER)
    return None


@contextmanager
def as_http_error() -> Iterator[None]:
    """Turns the failures of sockets, TLS and httpcore into `HttpError`."""
    try:
        yield
    except TimeoutError:
        raise HttpError("the request timed out", "request timed out") from None
    except ssl.SSLCertVerificationError as error:
        raise HttpError(
            f"its certificate is not trusted: {error.verify_message}",
            f"tls: failed to verify certificate: {error.verify_message}",
            stricter_than_go=error.verify_code in _KEY_TOO_SMALL,
        ) from error
    except httpcore.ProtocolError as error:
        text = str(error)
        message = f"the answer was {'cut short' if _CUT_SHORT.match(text) else 'not HTTP'}"
        if _CUT_SHORT.match(text) or _NOT_HTTP.match(text):
            raise HttpError(message, text) from None
        # What follows the colon may quote a cookie.
        malformed = f"malformed or oversized HTTP: {text.partition(': ')[0]}"
        raise HttpError(message, malformed, stricter_than_go=True) from None
    except (OSError, ValueError, httpcore.NetworkError, httpcore.ProxyError) as error:
        raise HttpError(str(error)) from None


def _join(chunks: Iterable[bytes], max_bytes: int) -> bytes:
    kept, size = [], 0
    for chunk in chunks:
        if (size := size + len(chunk)) > max_bytes:
            raise ResponseTooLargeError(max_bytes)
        kept.append(chunk)
    return b"".join(kept)


def _gunzip(packed: bytes, max_bytes: int) -> bytes:
    with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
        try:
            return _join(iter(lambda: file.read(2**16), b""), max_bytes)
        except (OSError, EOFError, zlib.error) as error:
            raise GzipError(f"gzip: {error}") from None
