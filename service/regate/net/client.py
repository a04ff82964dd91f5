"""The HTTP client that makes all of Regate's requests. One serves any number of threads.

Redirects follow one of two rules: `go_redirect` matches OPA's `http.send`, and `strict_redirect`
is for Regate's own requests.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from math import inf
from time import monotonic
from typing import NamedTuple
from urllib.parse import urljoin

from regate.compat.url import Url, parse_url
from regate.net.connections import Connection, Pool
from regate.net.errors import HttpError
from regate.net.messages import Request, Response, as_http_error, retry_after
from regate.net.proxies import Proxies, make_proxy
from regate.net.tls import make_context
from regate.rego.errors import BuiltinError

_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
_SHORTEST_PAUSE = 0.5  # even after `Retry-After: 0`
_KEEPS_METHOD = (307, 308)
_CREDENTIAL_HEADERS = frozenset(
    {"Authorization", "Www-Authenticate", "Cookie", "Cookie2"}
    | {"Proxy-Authorization", "Proxy-Authenticate"}
)
_BODY_HEADERS = frozenset(
    {"Content-Type", "Content-Encoding", "Content-Language", "Content-Location"}
)


class RetryPolicy(NamedTuple):
    """When to ask a busy server again, after the pause that its `Retry-After` names."""

    seconds: float = inf  # for all attempts together
    max_retries: float = inf
    default_pause: float | None = None  # after a 429 that names none


class Client:
    """`proxy` takes the place of the environment's proxies. A slow server delays no other."""

    def __init__(
        self, *, proxy: str = "", only_http_proxies: bool = False, connect_seconds: float = inf
    ) -> None:
        self._proxy = proxy
        self._proxies = Proxies()
        self._connect_seconds = connect_seconds
        self._make_proxy = lru_cache(4)(partial(make_proxy, only_http=only_http_proxies))
        self._make_context = lru_cache(32)(make_context)
        self._pool = Pool()

    def close(self) -> None:
        """Requests that are under way run to their end, but are not retried."""
        self._pool.close()

    @contextmanager
    def send(
        self,
        request: Request,
        seconds: float,
        *,
        header_seconds: float = inf,
        redirect: Callable[[Response], Request | None] | None = None,
        max_redirects: float = inf,
        retries: RetryPolicy | None = None,
    ) -> Iterator[Response]:
        """Gives the last response, whatever its status, or raises `HttpError`.

        `seconds` covers everything from resolving the name to reading the last body, and
        `header_seconds` each wait for headers. `redirect` gives the request that follows a
        redirect, or None to stay.
        """
        started, redirects, retried = monotonic(), 0, 0
        while redirects <= max_redirects:
            with self._exchange(request, started + seconds, header_seconds) as response:
                pause = None
                if retries and retried < retries.max_retries and not self._pool.closed.is_set():
                    pause = _pause(response, retries, started + min(seconds, retries.seconds))
                is_moved = response.status in _REDIRECT_STATUSES and response.header("location")
                if pause is not None:
                    retried += 1
                elif redirect and is_moved and (following := redirect(response)):
                    request, redirects = following, redirects + 1
                else:
                    yield response
                    return
            if pause is not None:
                self._pool.closed.wait(max(pause, _SHORTEST_PAUSE))
        raise HttpError(f"stopped after {max_redirects} redirects")

    @contextmanager
    def _exchange(
        self, request: Request, deadline: float, header_seconds: float
    ) -> Iterator[Response]:
        url, path = request.url, request.socket_path
        proxy = (self._proxy or self._proxies.address_for(url)) if path is None else None
        # A connection is reused only by requests with the very same settings.
        key = (request.origin, request.tls, path, proxy)
        connection = self._pool.take(key) or Connection(
            self._make_context(request.tls, is_used=url.scheme == "https"),
            self._make_proxy(proxy) if proxy else None,
            path,
        )
        try:
            connection.deadline.at = min(deadline, monotonic() + header_seconds)
            with as_http_error():
                outgoing = request.on_the_wire()
                outgoing.extensions = {"timeout": {"connect": self._connect_seconds}}
                wire = connection.send(outgoing)
            connection.deadline.at = deadline
            with closing(wire):
                yield Response(request, wire)
        finally:
            self._pool.give_back(key, connection)


def _pause(response: Response, retries: RetryPolicy, deadline: float) -> float | None:
    """The pause that a busy server asks for, if it ends before the deadline."""
    pause = retry_after(response.status, response.header("retry-after"))
    if pause is None and response.status == 429:
        pause = retries.default_pause
    return pause if pause is not None and monotonic() + pause < deadline else None


def go_redirect(first: Request, response: Response) -> Request:
    """Credentials go no further once a redirect leaves the first host and its subdomains."""
    last, target = response.request, _target(response)
    dropped = {"Host"} if parse_url(response.header("location")).scheme else set()
    if not _is_within(target.hostname.lower(), first.url.hostname.lower()):
        dropped |= _CREDENTIAL_HEADERS
    if response.status not in _KEEPS_METHOD:
        last = replace(last, method="HEAD" if last.method == "HEAD" else "GET", body=b"")
        dropped |= _BODY_HEADERS
    headers = {name: value for name, value in last.headers.items() if name not in dropped}
    headers.pop("Referer", None)
    if (last.url.scheme, target.scheme) != ("https", "http"):
        headers["Referer"] = first.headers.get("Referer") or str(replace(last.url, userinfo=None))
    return replace(last, url=target, headers=headers)


def strict_redirect(
    first: Request, public_headers: Mapping[str, str], response: Response
) -> Request | None:
    """Another scheme, host or port gets only `public_headers`, and no client certificate."""
    if first.method not in ("GET", "HEAD") and response.status not in _KEEPS_METHOD:
        return None  # the next request would be a GET, without the body that was to be delivered
    try:
        target = _target(response)
    except (BuiltinError, ValueError):
        raise HttpError("redirected to an invalid URL") from None
    if target.scheme not in ("https", response.request.url.scheme):
        shown = replace(target, userinfo=None, query=None, fragment="")
        raise HttpError(f"refused a redirect to {shown}, which is not HTTPS")
    if (following := replace(first, url=target)).origin == first.origin:
        return following
    return replace(following, headers=public_headers, tls=replace(first.tls, identity=b""))


def _target(response: Response) -> Url:
    location = response.header("location")
    url = parse_url(location)
    return url if url.scheme else parse_url(urljoin(str(response.request.url), location))


def _is_within(host: str, domain: str) -> bool:
    return host == domain or (":" not in host and host.endswith(f".{domain}"))
