"""Reads from image registries for one review. Logins and tokens never leave this module.

It only reports what happened. Whether that is a denial or an outage is for policy to say.
"""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from time import monotonic
from typing import Literal
from urllib.parse import urljoin

import msgspec

from regate.bundles.remote import oci
from regate.compat.ip import is_loopback
from regate.net.services import ServiceError, origin_of
from regate.rego.errors import BuiltinError, RegoError
from regate.rego.runtime.host import (
    Host,
    HttpRequest,
    HttpResponse,
    NetworkError,
    PemSource,
    TlsOptions,
)

_THREADS = 8
_MAX_REDIRECTS = 5
_MAX_LOGINS = 8
_MAX_GRANT_BYTES = 64 << 10
_REDIRECTS = (301, 302, 303, 307, 308)
_REFUSALS = (401, 403)
_ACCEPT = {"Accept": ", ".join((*oci.MANIFEST_TYPES, *oci.INDEX_TYPES))}
_REPOSITORY = re.compile(r"([\w.-]+|\[[\w:]+\])(:\d+)?(/[a-z0-9][a-z0-9._-]*)*", re.ASCII)
# Part of a path may come from a manifest, which whoever can push has written.
_PATH = re.compile(
    rf"|manifests/\w[\w.-]{{0,127}}|(?:manifests|blobs)/(?P<digest>{oci.DIGEST})"
    rf"|referrers/(?:{oci.DIGEST})(?:\?artifactType=[\w.%-]+)?",
    re.ASCII,
)
_QUOTED_URL = re.compile(r'^\w+ ".*?": ')  # that of a blob may be signed


class Access(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """How to ask."""

    method: Literal["GET", "HEAD"]
    max_bytes: int
    seconds: float  # for each answer, with its token and its redirects
    ca_cert: str = ""
    other_hosts: tuple[str, ...] = ()  # globs for those that a registry may send Regate on to
    pull_secrets: tuple[str, ...] = ()


class Place(msgspec.Struct, frozen=True, array_like=True):
    """A registry alone, with no path, stands for its `/v2/`."""

    repository: str
    path: str


class Answer(msgspec.Struct, kw_only=True):
    status: int = 0  # with 0, `error` says why there is none
    server: Literal["registry", "token service"] = "registry"
    digest: str = ""
    body: str = ""
    error: str = ""
    unreachable: bool = False  # the connection failed, or all of `Access.seconds` passed


class _TokenError(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


class Registries:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._answers: dict[tuple[Place, Access], Answer] = {}
        self._sessions: dict[tuple[str, tuple[str, ...]], dict[str, str]] = {}

    def fetch(
        self, wanted: Sequence[tuple[Place, tuple[str, ...]]], access: Access, deadline: float
    ) -> list[Answer]:
        """Asks for several places at once, each with its logins, and for none of them twice."""

        def answer(place: Place, logins: tuple[str, ...]) -> Answer:
            if (place, access) not in self._answers:
                session = self._sessions.setdefault((place.repository, logins), {})
                exchange = _Exchange(self._host, place, access, deadline)
                self._answers[place, access] = exchange.answer(logins, session)
            return self._answers[place, access]

        with ThreadPoolExecutor(_THREADS, "regate-registry") as pool:
            return list(pool.map(lambda each: answer(*each), wanted))


class _Exchange:
    def __init__(self, host: Host, place: Place, access: Access, deadline: float) -> None:
        self._host, self._place, self._access = host, place, access
        self._patience = monotonic() + access.seconds
        self._deadline = min(deadline, self._patience)
        registry, _, self._name = place.repository.partition("/")
        self._registry = "registry-1.docker.io" if registry == "docker.io" else registry

    def answer(self, logins: Sequence[str], session: dict[str, str]) -> Answer:
        """`session` keeps the header that the registry last accepted."""
        try:
            return self._read(logins, session)
        except _TokenError as error:
            return Answer(status=error.status, server="token service")
        except (ServiceError, RegoError, BuiltinError) as error:
            is_late = monotonic() >= self._deadline
            if is_late and self._deadline < self._patience:
                return Answer(error="the review ran out of time")
            reason = error.message if isinstance(error, RegoError) else str(error)
            return Answer(
                error=_QUOTED_URL.sub("", reason).removeprefix("http.send: "),
                unreachable=is_late or isinstance(error, NetworkError),
            )

    def _read(self, logins: Sequence[str], session: dict[str, str]) -> Answer:
        path = _PATH.fullmatch(self._place.path)
        if not (path and _REPOSITORY.fullmatch(self._place.repository)):
            raise ServiceError("not a name or a digest that a registry takes")
        method, max_bytes = self._access.method, self._access.max_bytes
        response = self._authorized(method, max_bytes, logins, session)
        if response.status_code != 200:
            return Answer(status=response.status_code)
        if method == "GET":
            if path["digest"]:
                oci.check_digest("content", response.body, path["digest"])
            return Answer(status=200, body=response.body.decode(errors="replace"))
        digest = path["digest"] or response.header("docker-content-digest")
        if not re.fullmatch(oci.DIGEST, digest):  # older registries may leave the header out
            response = self._authorized("GET", oci.MAX_MANIFEST_BYTES, logins, session)
            digest = oci.digest_of(response.body)
        return Answer(status=response.status_code, digest=digest)

    def _authorized(
        self, method: str, max_bytes: int, logins: Sequence[str], session: dict[str, str]
    ) -> HttpResponse:
        """Tries each login in turn, and then none."""
        is_plain = not self._access.ca_cert and is_loopback(self._origin("https")[1])
        scheme = "http" if is_plain else "https"
        url = f"{scheme}://{self._registry}/v2/"
        url += f"{self._name}/{self._place.path}" if self._name else ""
        response, is_own = self._follow(method, url, dict(session), max_bytes)
        # Only the registry may ask for a login, and not a host that it redirected to.
        if response.status_code != 401 or not is_own:
            return response
        challenge = ", ".join(response.headers.get("www-authenticate", ()))
        for login in (*logins[:_MAX_LOGINS], None):
            headers = {"Authorization": login} if login else {}
            if oci.asks_for_token(challenge):
                realm = oci.token_url(challenge, scheme, self._name)
                grant, _ = self._follow("GET", realm, headers, _MAX_GRANT_BYTES)
                if login and grant.status_code != 200:
                    continue
                if grant.status_code != 200 or not self._name:
                    raise _TokenError(grant.status_code)
                headers = {"Authorization": f"Bearer {oci.token_in(grant.body)}"}
            if headers:
                response, _ = self._follow(method, url, headers, max_bytes)
                if response.status_code not in _REFUSALS:
                    session.update(headers)
                    break
        return response

    def _follow(
        self, method: str, url: str, private: dict[str, str], max_bytes: int
    ) -> tuple[HttpResponse, bool]:
        """The last response, and whether it is from the first origin, which alone sees a login."""
        first = origin_of(url)
        # Token services and blob stores have public certificates, even if the registry has not.
        tls = TlsOptions(ca_cert=PemSource(text=self._access.ca_cert), use_system_certs=True)
        for _ in range(_MAX_REDIRECTS + 1):
            self._check_target(origin := origin_of(url), first[0])
            if (seconds := self._deadline - monotonic()) <= 0:
                raise ServiceError("request timed out")
            headers = _ACCEPT | (private if origin == first else {})
            request = HttpRequest(
                method=method, url=url, headers=headers, tls=tls, max_bytes=max_bytes
            )
            response = self._host.send(request, seconds)
            if response.status_code not in _REDIRECTS:
                return response, origin == first
            try:
                url = urljoin(url, response.header("location"))
            except ValueError:
                raise ServiceError("redirected to an invalid URL") from None
        raise ServiceError(f"stopped after {_MAX_REDIRECTS} redirects")

    def _check_target(self, origin: tuple[str, str, int], first_scheme: str) -> None:
        scheme, host, port = origin
        name = host if (scheme, port) == ("https", 443) else f"{host}:{port}"
        if scheme not in ("https", first_scheme):
            raise ServiceError(f"refused a redirect to {name}, which is not HTTPS")
        is_listed = any(fnmatchcase(name, each) for each in self._access.other_hosts)
        if not (is_listed or origin == self._origin(scheme)):
            raise ServiceError(f"it sends Regate on to {name}, which otherHosts does not list")

    def _origin(self, scheme: str) -> tuple[str, str, int]:
        return origin_of(f"{scheme}://{self._registry}")
