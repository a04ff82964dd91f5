"""Talks to a server of the control plane: one that holds bundles, or collects logs.

Credentials go only to the origin that they were given for, and never into an error's message.
"""

from base64 import b64encode
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Protocol
from urllib.parse import unquote, urlsplit

from regate.net.errors import HttpError
from regate.rego.errors import BuiltinError

if TYPE_CHECKING:
    from regate.compat.url import Url
    from regate.net.messages import Request, Response
    from regate.net.tls import TlsSettings

_MAX_REDIRECTS = 10
# A download waits this long in all for a busy server. Longer waits are left to its caller.
_BUSY_SECONDS = 10.0
_CREDENTIALS_SECONDS = 30.0  # for all the requests that it takes to get them


class ServiceError(Exception):
    """A request that failed. The message is safe to log."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # seconds that the server asked Regate to wait


class Credentials(Protocol):
    """Those that must be fetched or computed. `regate.net.credentials` has each kind."""

    def headers_for(self, request: "Request", deadline: float) -> Mapping[str, str]:
        """The headers that authorize it. Raises `ServiceError`."""

    def forget(self) -> None:
        """The server refused them, so the next request must not reuse them."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Service:
    """How to reach a server. Files are read for each request, so that they can be renewed."""

    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    token: str | None = field(default=None, repr=False)
    token_file: str | None = None
    token_scheme: str = "Bearer"
    encode_token: bool = False  # in base64, as OPA does for a registry
    username: str | None = None  # with one, the token is its password
    credentials: Credentials | None = None
    ca_cert: str | None = None
    system_ca: bool = False  # trust the system's authorities beside `ca_cert`
    skip_verify: bool = False
    client_cert: str | None = None
    client_key: str | None = None
    client_key_passphrase: str | None = field(default=None, repr=False)
    plain_http: bool | None = None  # for a registry; None is for Regate to choose
    answer_seconds: float = 10  # until the response's headers

    def authorization(self) -> str | None:
        """The header for a token that is given. It leaves `credentials` alone, so fetches none."""
        token = self.token if self.token_file is None else read_token(self.token_file)
        if token is None:
            return None
        if not token:
            raise ServiceError("the token is empty")
        if self.username is not None:
            return basic_authorization(self.username, token)
        return f"{self.token_scheme} {_base64(token) if self.encode_token else token}"

    def tls(self) -> "TlsSettings":
        from regate.net.tls import TlsSettings

        identity = (path for path in (self.client_cert, self.client_key) if path is not None)
        return TlsSettings(
            authorities=() if self.ca_cert is None else (_read(self.ca_cert),),
            identity=b"\n".join(map(_read, identity)),
            passphrase=self.client_key_passphrase or "",
            use_system_certs=self.system_ca,
            skip_verify=self.skip_verify,
        )


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]  # by name in lower case
    body: bytes = field(repr=False)  # from `request`, empty unless the status is 2xx
    is_foreign: bool = False  # from another origin, after a redirect
    retry_after: float | None = None  # seconds, if the server is busy and asks for a wait

    def refusal(self) -> ServiceError:
        from http.client import responses

        message = f"the server answered {self.status} {responses.get(self.status, '')}"
        return ServiceError(message.strip(), self.retry_after or 0)


def public_url(url: str) -> str:
    """Without the parts that may be secret: the user, the password and the query."""
    scheme, _, rest = url.partition("://")
    try:
        origin_of(url)
    except ServiceError:  # a slash in the password may be the cause, so drop all before an @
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


def parse_target(url: str) -> "Url":
    from regate.compat.url import parse_url

    try:
        return parse_url(url)
    except BuiltinError:
        raise ServiceError("not a valid URL") from None


def read_token(path: str) -> str:
    if not (token := _read(path).decode("utf-8-sig", "replace").strip()):
        raise ServiceError(f"{path} is empty")
    return token


def basic_authorization(username: str, password: str) -> str:
    return f"Basic {_base64(f'{username}:{password}')}"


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

    `wait_seconds` is extra time for a long poll, in which the server waits before it answers.
    """
    # `Service` is part of the settings, which must load without the HTTP libraries.
    from regate.net.client import Client, RetryPolicy, strict_redirect
    from regate.net.messages import Request

    deadline = monotonic() + seconds + wait_seconds
    url, service = split_login(url, service)
    target = parse_target(url)
    public, private = _headers(service, headers or {})
    first = Request(method=method, url=target, headers=private, body=body, tls=service.tls())
    # The caller's own header, such as a registry's token, takes the place of the service's.
    is_overridden = "authorization" in map(str.lower, headers or ())
    credentials = None if is_overridden else service.credentials

    def authorized(each: Request) -> Request:
        if credentials is None or each.origin != first.origin:
            return each
        added = credentials.headers_for(each, min(deadline, monotonic() + _CREDENTIALS_SECONDS))
        return replace(each, headers={**each.headers, **added})

    def redirect(response: "Response") -> Request | None:
        following = strict_redirect(first, public, response)
        return following and authorized(following)  # anew, since a signature covers the path

    client = Client()
    exchange = client.send(
        authorized(first),
        deadline - monotonic(),
        header_seconds=service.answer_seconds + wait_seconds,
        redirect=redirect,
        max_redirects=_MAX_REDIRECTS,
        retries=RetryPolicy(_BUSY_SECONDS) if method in ("GET", "HEAD") else None,
    )
    try:
        with closing(client), exchange as response:
            content = response.read(max_bytes) if response.status // 100 == 2 else b""
    except HttpError as error:
        raise ServiceError(str(error)) from None
    is_foreign = response.request.origin != first.origin
    if credentials and response.status == 401 and not is_foreign:
        credentials.forget()
    return reply_of(response, content, is_foreign=is_foreign)


def reply_of(response: "Response", body: bytes, *, is_foreign: bool = False) -> Reply:
    from regate.net.messages import retry_after

    headers = {
        name: ", ".join(values) if name == "www-authenticate" else values[-1]
        for name, values in response.headers.items()
    }
    wait = retry_after(response.status, headers.get("retry-after"))
    return Reply(response.status, headers, body, is_foreign, wait)


def _headers(service: Service, given: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Those that any server may see, and those for the service's own origin."""
    # A bundle is compressed already, and a registry's digests are of the bytes as stored.
    usual = {"Accept-Encoding": "identity"}
    given = {name.title(): text for name, text in given.items()}
    own = {name.title(): text for name, text in service.headers.items()}
    if authorization := service.authorization():
        own["Authorization"] = authorization
    public = {name: text for name, text in given.items() if name != "Authorization"}
    return usual | public, usual | own | given


def _read(path: str) -> bytes:
    if "-----BEGIN" in path:  # it may be a private key, so the error must not name it
        raise ServiceError("expected the path of a file, and found PEM text")
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise ServiceError(f"{path}: {str(error.strerror).lower()}") from None


def _base64(text: str) -> str:
    return b64encode(text.encode("utf-8", "surrogateescape")).decode()
