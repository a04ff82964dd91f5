"""What the embedding program hands to Rego, which has no clock or network of its own."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NoReturn

from msgspec import Struct

from regate.compat.caches import SharedCache
from regate.rego.errors import BuiltinError
from regate.rego.values import Object

# Policies compare `opa.runtime().version` to learn what the language can do.
OPA_VERSION = "1.17.0"


class PemSource(Struct, frozen=True, kw_only=True):
    """The three ways in which a policy can give PEM text. Each is empty when not used."""

    text: str = ""
    file: str = ""
    env_variable: str = ""


class TlsOptions(Struct, frozen=True, kw_only=True):
    ca_cert: PemSource = PemSource()
    client_cert: PemSource = PemSource()
    client_key: PemSource = PemSource()
    use_system_certs: bool = False
    insecure_skip_verify: bool = False
    server_name: str = ""


class HttpRequest(Struct, frozen=True, kw_only=True):
    method: str
    url: str
    headers: Mapping[str, str] = {}  # names as in `Content-Type`
    body: bytes = b""
    follow_redirects: bool = False
    tls: TlsOptions = TlsOptions()
    max_bytes: int | None = None  # of the response, if that is less than the host allows


class HttpResponse(Struct, frozen=True, kw_only=True):
    status_code: int
    reason: str
    headers: dict[str, list[str]]  # names in lower case
    body: bytes

    def header(self, name: str) -> str:
        """A header's first value, or the empty string."""
        return self.headers.get(name, [""])[0]


class NetworkError(BuiltinError):
    """A request got no response. Unlike other failures, this one is worth another attempt."""


def _no_network(*_: object) -> NoReturn:
    raise BuiltinError("this policy has no access to the network")


@dataclass(frozen=True, slots=True, kw_only=True)
class Host:
    """`send` and `resolve` take the seconds that they may spend, and raise `BuiltinError`."""

    clock_ns: Callable[[], int] = time.time_ns
    runtime: Object = field(default_factory=dict)  # what `opa.runtime` returns
    allowed_env: frozenset[str] = frozenset()  # the variables that it would show, if they were set
    shows_all_env: bool = False
    send: Callable[[HttpRequest, float], HttpResponse] = _no_network
    send_timeout: str = ""  # OPA's `HTTP_SEND_TIMEOUT`, for a call that sets no timeout
    resolve: Callable[[str, float], list[str]] = _no_network
    sleep: Callable[[float], None] = time.sleep
    response_cache: SharedCache = field(default_factory=SharedCache)


def without_network(host: Host | None) -> Host:
    return replace(host or Host(), send=_no_network, resolve=_no_network)
