"""Talks to a server of the control plane: one that holds bundles, or collects logs.

Credentials go only to the origin that they were given for, and never into an error's message.
"""

import ssl
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import monotonic, sleep
from typing import TYPE_CHECKING
from urllib.parse import unquote, urljoin, urlsplit

from regate.net.retry_after import retry_after
from regate.rego.errors import BuiltinError

if TYPE_CHECKING:
    import httpcore

    from regate.net.tls import TlsSettings

_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 10
# A download waits this long in all for a busy server. Longer waits are for its caller.
_PATIENCE_SECONDS, _SHORTEST_WAIT_SECONDS = 10.0, 0.5


class ServiceError(Exception):
    """A request that failed. The message is safe to log."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # seconds that the server wants to be left alone


@dataclass(frozen=True, slots=True, kw_only=True)
class Service:
    """How to reach a server. Files are read for each request, so that they can be renewed."""

    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    token: str | None = field(default=None, repr=False)
    token_file: str | None = None
    token_scheme: str = "Bearer"
    encode_token: bool = False  # in base64, as OPA does for a registry
    username: str | None = None  # with one, the token is its password
    ca_cert: str | None = None
    system_ca: bool = False  # trust the system's authorities beside `ca_cert`
    skip_verify: bool = False
    client_cert: str | None = None
    client_key: str | None = None
    plain_http: bool | None = None  # for a registry; None is for Regate to choose
    answer_seconds: float = 10  # until the response's headers

    def authorization(self) -> str | None:
        token = self.token
        if self.token_file is not None:
            token = _read(self.token_file).decode("utf-8-sig", "replace").strip()
        if token is None:
            return None
        if not token:
            raise ServiceError(f"{self.token_file or 'the token'} is empty")
        if self.username is not None:
            return _basic(self.username, token)
        return f"{self.token_scheme} {_base64(token) if self.encode_token else token}"


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]  # by name in lower case
    body: bytes = field(repr=False)  # empty unless the status is 2xx
    is_foreign: bool = False  # from another origin, after a redirect

    @property
    def retry_after(self) -> float | None:
        return retry_after(self.status, self.headers.get("retry-after"))

    def refusal(self) -> ServiceError:
        from http.client import responses

        message = f"the server answered {self.status} {responses.get(self.status, '')}"
        return ServiceError(message.strip(), self.retry_after or 0)


def public_url(url: str) -> str:
    """Without the parts that may be secret: the user, the password and the query."""
    scheme, _, rest = url.partition("://")
    try:
        origin_of(url)
    except ServiceError:  # perhaps for a slash in its password
        rest = rest.rpartition("@")[2]
    authority, slash, path = rest.partition("?")[0].partition("#")[0].partition("/")
    return f"{scheme}://{authority.rpartition('@')[2]}{slash}{path}"


def origin_of(url: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url)
        port = parts.port or (80 if parts.scheme == "http" else 443)
    except ValueError:
        raise ServiceError("not a valid URL") from None
    if not parts.hostname:
        raise ServiceError("the URL names no host")
    return parts.scheme, parts.hostname, port


def split_login(url: str, service: Service) -> tuple[str, Service]:
    """Move a URL's user and password, if it has them, into the service."""
    origin_of(url)
    parts = urlsplit(url)
    if parts.username is None:
        return url, service
    service = replace(service, username=unquote(parts.username))
    if parts.password is not None:
        service = replace(service, token=unquote(parts.password), token_file=None)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), service


def request(
    service: Service,
    url: str,
    *,
    method: str = "GET",
    headers: Mapping[str, str] | None = None,
    body: bytes = b"",
    seconds: float,
    wait_seconds: float = 0,
    max_bytes: int = 1 << 20,
) -> Reply:
    """One exchange, redirects included, within `seconds`. Raises `ServiceError`.

    `wait_seconds` is extra time for a server that was asked to hold its answer back.
    """
    url, service = split_login(url, service)
    home, deadline = origin_of(url), monotonic() + seconds + wait_seconds
    given = {name.title(): text for name, text in (headers or {}).items()}
    own = {name.title(): text for name, text in service.headers.items()}
    if authorization := service.authorization():
        own["Authorization"] = authorization
    is_read, redirects = method in ("GET", "HEAD"), 0
    patient_until = min(deadline, monotonic() + _PATIENCE_SECONDS)
    while redirects <= _MAX_REDIRECTS:
        if origin_of(url) == home:
            sent, via = own | given, service
        else:
            sent = {name: text for name, text in given.items() if name != "Authorization"}
            via = replace(service, client_cert=None, client_key=None)
        answer_by = min(deadline, monotonic() + service.answer_seconds + wait_seconds)
        reply = _exchange(via, method, url, sent, body, answer_by, deadline, max_bytes)
        wait = reply.retry_after
        if is_read and wait is not None and monotonic() + wait < patient_until:
            sleep(max(wait, _SHORTEST_WAIT_SECONDS))
            continue
        # After the other redirects a client would send a GET, and lose what it had to deliver.
        follows = reply.status in (_REDIRECTS if is_read else (307, 308))
        if not (follows and "location" in reply.headers):
            return replace(reply, is_foreign=origin_of(url) != home)
        url, redirects = _next_url(url, reply.headers["location"]), redirects + 1
    raise ServiceError(f"stopped after {_MAX_REDIRECTS} redirects")


def _next_url(url: str, location: str) -> str:
    try:
        target = urljoin(url, location)
    except ValueError:
        raise ServiceError("redirected to an invalid URL") from None
    if origin_of(target)[0] not in ("https", origin_of(url)[0]):
        raise ServiceError(f"refused a redirect to {public_url(target)}, which is not HTTPS")
    return target


def _exchange(
    service: Service,
    method: str,
    url: str,
    headers: dict[str, str],
    body: bytes,
    answer_by: float,
    deadline: float,
    max_bytes: int,
) -> Reply:
    import httpcore

    from regate.net.messages import wire_request
    from regate.net.proxies import Proxies, make_proxy
    from regate.net.sockets import Dialer, time_limit
    from regate.net.tls import make_context
    from regate.rego.builtins.go_url import parse_url
    from regate.rego.runtime.host import HttpRequest

    try:
        target = parse_url(url)
    except BuiltinError:
        raise ServiceError("not a valid URL") from None
    # A bundle is compressed already, and a registry's digests are of the bytes as stored.
    headers = {"Accept-Encoding": "identity", **headers}
    outgoing = HttpRequest(method=method, url=url, headers=headers, body=body)
    try:
        proxy = Proxies().address_for(target)
        with httpcore.ConnectionPool(
            ssl_context=make_context(_tls_of(service), is_used=target.scheme == "https"),
            proxy=make_proxy(proxy) if proxy else None,
            network_backend=Dialer("", None),
        ) as pool:
            with time_limit(answer_by - monotonic()):
                wire = pool.handle_request(wire_request(outgoing, target))
            with time_limit(deadline - monotonic()):
                return _read_reply(wire, max_bytes)
    except TimeoutError:
        raise ServiceError("the request timed out") from None
    except ssl.SSLCertVerificationError as error:
        raise ServiceError(f"its certificate is not trusted: {error.verify_message}") from None
    except httpcore.ProtocolError as error:  # its text may quote a header
        is_cut = "peer closed" in str(error) or "disconnected" in str(error)
        raise ServiceError(f"the answer was {'cut short' if is_cut else 'not HTTP'}") from None
    except (OSError, ValueError, BuiltinError, httpcore.NetworkError, httpcore.ProxyError) as error:
        raise ServiceError(str(error)) from None


def _read_reply(wire: "httpcore.Response", max_bytes: int) -> Reply:
    headers: dict[str, str] = {}
    for raw_name, raw in wire.headers:
        name, text = raw_name.decode().lower(), raw.decode("utf-8", "surrogateescape")
        is_list = name == "www-authenticate" and name in headers
        headers[name] = f"{headers[name]}, {text}" if is_list else text
    if wire.status // 100 != 2:
        return Reply(wire.status, headers, b"")
    too_large = ServiceError(f"larger than the limit of {max_bytes:,} bytes")
    if int(headers.get("content-length", 0)) > max_bytes:
        raise too_large
    chunks, size = [], 0
    for chunk in wire.iter_stream():
        if (size := size + len(chunk)) > max_bytes:
            raise too_large
        chunks.append(chunk)
    return Reply(wire.status, headers, b"".join(chunks))


def _tls_of(service: Service) -> "TlsSettings":
    from regate.net.tls import TlsSettings

    identity = (path for path in (service.client_cert, service.client_key) if path is not None)
    return TlsSettings(
        authorities=() if service.ca_cert is None else (_read(service.ca_cert),),
        identity=b"\n".join(map(_read, identity)),
        use_system_certs=service.system_ca,
        skip_verify=service.skip_verify,
    )


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise ServiceError(f"{path}: {str(error.strerror).lower()}") from None


def _basic(username: str, password: str) -> str:
    return f"Basic {_base64(f'{username}:{password}')}"


def _base64(text: str) -> str:
    return b64encode(text.encode("utf-8", "surrogateescape")).decode()
