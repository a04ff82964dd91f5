"""The network as `http.send` and `net.lookup_ip_addr` use it: it answers or fails as in OPA."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from regate.compat.url import Url, parse_url
from regate.net.client import Client, go_redirect
from regate.net.connections import resolve
from regate.net.errors import GzipError, HttpError, ResponseTooLargeError, SettingsError
from regate.net.messages import TOKEN, Request, Response
from regate.net.tls import TlsSettings
from regate.rego.errors import EVAL_LIMIT_ERROR, BuiltinError, RegoError, unsupported
from regate.rego.runtime.host import HttpRequest, HttpResponse, NetworkError, PemSource, TlsOptions
from regate.rego.values import quote, string_bytes

_MAX_PEM_BYTES = 4 * 2**20


class PolicyClient:
    """Holds policies to the hosts and variables that the operator allows. None is any host."""

    def __init__(
        self, hosts: Collection[str] | None, env: Mapping[str, str], max_response_bytes: int
    ) -> None:
        self._hosts = hosts
        self._host_names = frozenset(host.lower().strip("[]") for host in hosts or ())
        self._env = env
        self._max_bytes = max_response_bytes
        self._client = Client(only_http_proxies=True)

    def send(self, asked: HttpRequest, timeout: float) -> HttpResponse:
        first = latest = self._request(asked)
        response = None

        def redirect(answer: Response) -> Request:  # as in OPA, only the timeout ends a loop
            nonlocal latest
            try:
                latest = go_redirect(first, answer)
                if latest.socket_path is None:  # otherwise every hop goes to the same socket
                    self._check_host(latest.url.hostname)
            except (BuiltinError, ValueError) as error:
                raise HttpError(str(error)) from None
            return latest

        follow = redirect if asked.follow_redirects else None
        max_bytes = min(asked.max_bytes or self._max_bytes, self._max_bytes)
        try:
            with self._client.send(first, timeout, redirect=follow) as response:
                return _as_go_response(response, response.read(max_bytes))
        except ResponseTooLargeError:
            # This ends the decision. Were the call just undefined, a deny rule would pass.
            message = f"http.send: the response passed the limit of {max_bytes:,} bytes"
            raise RegoError(EVAL_LIMIT_ERROR, message) from None
        except HttpError as error:
            raise _as_rego_error(error, latest, has_response=response is not None) from None

    def resolve(self, name: str, timeout: float) -> list[str]:
        self._check_host(name)
        try:
            return resolve(name, timeout)
        except OSError as error:
            raise BuiltinError(str(error) or f"lookup {name}: timed out") from None

    def _request(self, asked: HttpRequest) -> Request:
        if not TOKEN.fullmatch(asked.method):
            raise BuiltinError(f"net/http: invalid method {quote(asked.method)}")
        url, socket_path = _split_socket(parse_url(asked.url))
        if socket_path is None:
            self._check_host(url.hostname)
        elif self._hosts is not None and not ("/" in socket_path and socket_path in self._hosts):
            # The host in a `unix://` URL is only a label, so it is the path that must be allowed.
            message = f"http.send: unallowed host: socket {quote(socket_path)}"
            raise unsupported(message, "allow its path with --allow-host")
        return Request(
            method=asked.method,
            url=url,
            headers=asked.headers,
            body=asked.body,
            tls=_tls_settings(asked.tls, self._env),
            socket_path=socket_path,
        )

    def _check_host(self, name: str) -> None:
        if self._hosts is not None and not (name.isascii() and name.lower() in self._host_names):
            raise BuiltinError(f"unallowed host: {name}")


def _as_go_response(response: Response, body: bytes) -> HttpResponse:
    headers = response.headers
    closes = "close" in re.split(r"[\s,]+", ",".join(headers.get("connection", ())).lower())
    if closes and response.version != b"HTTP/1.0":
        del headers["connection"]
    if response.header("pragma") == "no-cache":
        headers.setdefault("cache-control", ["no-cache"])
    return HttpResponse(
        status_code=response.status, reason=response.reason, headers=headers, body=body
    )


def _as_rego_error(error: HttpError, request: Request, *, has_response: bool) -> Exception:
    reason = error.go_message
    if error.stricter_than_go:  # where OPA might answer, the call must not be merely undefined
        return unsupported(f"http.send: {reason}")
    if isinstance(error, SettingsError | GzipError):
        return BuiltinError(reason)
    if has_response:
        return BuiltinError(f"reading the body: {reason}")
    shown = re.sub(r"^([^/?#]*//[^/?#:]*):[^/?#]*@", r"\1:***@", str(request.url))
    return NetworkError(f"{request.method.capitalize()} {quote(shown)}: {reason}")


def _split_socket(url: Url) -> tuple[Url, str | None]:
    """`unix://label/path?socket=/run/a.sock` is `http://label/path`, over that socket."""
    if url.scheme != "unix" or not url.query:
        return url, None
    pairs = parse_qsl(url.query, keep_blank_values=True)
    path = next((value for name, value in pairs if name == "socket"), "")
    others = sorted((pair for pair in pairs if pair[0] != "socket"), key=lambda pair: pair[0])
    return replace(url, scheme="http", query=urlencode(others, errors="replace") or None), path


def _tls_settings(options: TlsOptions, env: Mapping[str, str]) -> TlsSettings:
    ca_cert = options.ca_cert
    authorities = []
    if ca_cert.text:
        authorities.append(string_bytes(ca_cert.text.replace("\\n", "\n")))
    if ca_cert.file:
        authorities.append(_read_file(ca_cert.file))
    if ca_cert.env_variable:
        authorities.append(_variable(ca_cert.env_variable, env))
    return TlsSettings(
        tuple(authorities),
        b"\n".join(_identity(options.client_cert, options.client_key, env)),
        options.use_system_certs,
        options.insecure_skip_verify,
        options.server_name,
    )


def _identity(certificate: PemSource, key: PemSource, env: Mapping[str, str]) -> list[bytes]:
    """A certificate and its key count only if they come from the same kind of source."""
    if certificate.text and key.text:
        return [string_bytes(certificate.text), string_bytes(key.text)]
    if certificate.file and key.file:
        return [_read_file(certificate.file), _read_file(key.file)]
    if certificate.env_variable and key.env_variable:
        return [_variable(each.env_variable, env) for each in (certificate, key)]
    return []


def _variable(name: str, env: Mapping[str, str]) -> bytes:
    if name not in env:
        message = f"http.send: policies may not read the environment variable {quote(name)}"
        raise unsupported(message, "allow it with --allow-env")
    return string_bytes(env[name])


def _read_file(name: str) -> bytes:
    path = Path(name)
    try:
        if path.is_file() and path.stat().st_size <= _MAX_PEM_BYTES:
            return path.read_bytes()
        reason = "not a PEM file" if path.exists() else "no such file or directory"
    except OSError as error:
        reason = str(error.strerror).lower()
    raise BuiltinError(f"open {quote(name)}: {reason}")
