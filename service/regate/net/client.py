"""The HTTP client behind `http.send`. One serves any number of threads."""

import re
import ssl
from dataclasses import replace
from functools import lru_cache
from urllib.parse import parse_qsl, urlencode

import httpcore

from regate.net.access import Access
from regate.net.messages import TOKEN, read_response, response_headers, wire_request
from regate.net.proxies import Proxies, make_proxy
from regate.net.redirects import REDIRECT_STATUSES, redirected
from regate.net.sockets import Dialer, time_limit
from regate.net.tls import TlsSettings, load_settings, make_context
from regate.rego.builtins.go_url import Url, parse_url
from regate.rego.builtins.refusals import unsupported
from regate.rego.errors import BuiltinError
from regate.rego.runtime.host import HttpRequest, HttpResponse, NetworkError
from regate.rego.values import quote

_IDLE_SECONDS = 4.0  # under the 5 s after which many servers close a connection
_SAFE_METHODS = (b"GET", b"HEAD", b"OPTIONS", b"TRACE")
_FAILURES = (
    OSError,
    ValueError,
    httpcore.NetworkError,
    httpcore.ProtocolError,
    httpcore.ProxyError,
)
# The complaints of httpcore for which Go's client fails too: a connection that ends early, and a
# reply that is not HTTP. Go reads much of the rest, such as a header `X-A : 1`.
_NO_RESPONSE = re.compile(
    r"Server disconnected|peer (unexpectedly )?closed|no response line|illegal request line"
    r"|illegal status line: (?!bytearray\(b.HTTP/)"
)
_KEY_TOO_SMALL = (66, 67)  # OpenSSL's codes. Go takes an RSA key of 1,024 bits


class Client:
    def __init__(self, access: Access, max_response_bytes: int) -> None:
        self._access = access
        self._max_response_bytes = max_response_bytes
        self._proxies = Proxies()
        # Connections are reused only between requests with the very same settings.
        self._pool = lru_cache(maxsize=32)(_make_pool)

    def send(self, request: HttpRequest, timeout: float) -> HttpResponse:
        """The time limit covers everything from resolving the name to the last redirect's body."""
        if not TOKEN.fullmatch(request.method):
            raise BuiltinError(f"net/http: invalid method {quote(request.method)}")
        url, socket_path = _split_socket(parse_url(request.url))
        if socket_path is None:
            self._access.check_host(url.hostname)
        else:
            self._access.check_socket(socket_path)
        settings = load_settings(request.tls, self._access)
        with time_limit(timeout):
            last, wire = self._follow(replace(request, url=str(url)), settings, socket_path)
            try:
                return read_response(last, wire, self._max_response_bytes)
            except _FAILURES as error:
                _raise_if_stricter_than_go(error)
                raise BuiltinError(f"reading the body: {_reason(error)}") from None
            finally:
                wire.close()

    def _follow(
        self, first: HttpRequest, settings: TlsSettings, socket_path: str | None
    ) -> tuple[HttpRequest, httpcore.Response]:
        request = first
        while True:  # as in OPA, only the time limit ends a loop
            wire = self._exchange(request, settings, socket_path)
            if not (first.follow_redirects and wire.status in REDIRECT_STATUSES):
                return request, wire
            location = response_headers(wire).get("location", [""])[0]
            if not location:
                return request, wire
            wire.close()
            try:
                request = redirected(first, request, wire.status, location)
                if socket_path is None:  # otherwise every hop goes to the same socket
                    self._access.check_host(parse_url(request.url).hostname)
            except (BuiltinError, ValueError) as error:
                raise _network_error(request, str(error)) from None

    def _exchange(
        self, request: HttpRequest, settings: TlsSettings, socket_path: str | None
    ) -> httpcore.Response:
        url = parse_url(request.url)
        try:
            proxy = self._proxies.address_for(url) if socket_path is None else None
            pool = self._pool(settings, url.scheme == "https", socket_path, proxy)
            return _send_on_live_connection(pool, wire_request(request, url))
        except _FAILURES as error:
            _raise_if_stricter_than_go(error)
            raise _network_error(request, _reason(error)) from None


def _send_on_live_connection(
    pool: httpcore.ConnectionPool, request: httpcore.Request
) -> httpcore.Response:
    """A server may close an idle connection just as it is reused. A safe request goes again."""
    events: list[str] = []
    request.extensions = {"trace": lambda event, _: events.append(event)}
    while True:
        try:
            return pool.handle_request(request)
        except (ConnectionError, ssl.SSLEOFError, httpcore.RemoteProtocolError):
            if "connection.connect_tcp.started" in events or request.method not in _SAFE_METHODS:
                raise


def _make_pool(
    settings: TlsSettings, is_https: bool, socket_path: str | None, proxy: str | None
) -> httpcore.ConnectionPool:
    return httpcore.ConnectionPool(
        ssl_context=make_context(settings, is_used=is_https),
        proxy=make_proxy(proxy) if proxy else None,
        network_backend=Dialer(settings.server_name, socket_path),
        max_connections=None,  # a slow server must not make calls to others queue
        max_keepalive_connections=32,
        keepalive_expiry=_IDLE_SECONDS,
    )


def _split_socket(url: Url) -> tuple[Url, str | None]:
    """`unix://label/path?socket=/run/a.sock` is `http://label/path`, over that socket."""
    if url.scheme != "unix" or not url.query:
        return url, None
    pairs = parse_qsl(url.query, keep_blank_values=True)
    path = next((value for name, value in pairs if name == "socket"), "")
    others = sorted((pair for pair in pairs if pair[0] != "socket"), key=lambda pair: pair[0])
    return replace(url, scheme="http", query=urlencode(others, errors="replace") or None), path


def _raise_if_stricter_than_go(error: Exception) -> None:
    if isinstance(error, httpcore.ProtocolError) and not _NO_RESPONSE.match(str(error)):
        reason = str(error).partition(": ")[0]  # the rest may quote a cookie
        raise unsupported(f"http.send: malformed or oversized HTTP: {reason}") from None
    if isinstance(error, ssl.SSLCertVerificationError) and error.verify_code in _KEY_TOO_SMALL:
        raise unsupported(f"http.send: {_reason(error)}") from None


def _network_error(request: HttpRequest, reason: str) -> NetworkError:
    shown = re.sub(r"^([^/?#]*//[^/?#:]*):[^/?#]*@", r"\1:***@", request.url)
    return NetworkError(f"{request.method.capitalize()} {quote(shown)}: {reason}")


def _reason(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "request timed out"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"tls: failed to verify certificate: {error.verify_message}"
    return str(error)
