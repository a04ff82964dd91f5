"""Reads from the Kubernetes API: one object, a list in pages, or a watch. Safe across threads."""

import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from threading import Lock
from time import monotonic, sleep
from typing import Any, NamedTuple, Self

import httpx

from regate.kube.credentials import Credentials
from regate.kube.errors import ClusterError
from regate.kube.kubeconfig import Connection, find_connection
from regate.kube.objects import object_at
from regate.net.proxies import Proxies
from regate.net.retry_after import retry_after
from regate.net.tls import TlsSettings, make_context
from regate.rego.builtins.go_url import parse_url
from regate.rego.errors import BuiltinError
from regate.rego.values.json_codec import DecodeError, decode_json

PAGE_SIZE = 500
REQUEST_SECONDS = 60.0

_CONNECT_SECONDS = 10.0
_BUSY_RETRIES = 10  # as in kubectl
_LONGEST_WAIT = 3600.0  # a socket takes no infinite timeout
# The API server accepts objects nested deeper than a request to Regate may be.
_MAX_DEPTH = 10_000
# A peer that vanished without closing is noticed within a minute, not when the watch times out.
_KEEP_ALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), value)
    for name, value in (("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 3))
    if hasattr(socket, name)
]

Json = dict[str, Any]
Query = Mapping[str, str | int]
Headers = Mapping[str, str]


class Page(NamedTuple):
    items: list[Json]
    version: str  # the resourceVersion that a watch continues from


class Watch(NamedTuple):
    events: Iterator[Json]
    interrupt: Callable[[], None]  # for another thread, to end a wait for the next event


class _ExpiredListError(ClusterError):
    onward: str  # the token that continues it


class ClusterClient:
    """Every fault is a `ClusterError`."""

    def __init__(self, connection: Connection) -> None:
        self.url = connection.server.server
        self._server = connection.server
        self._credentials = Credentials(connection)
        self._current: tuple[TlsSettings, httpx.Client] | None = None
        self._under_way = 0
        self._is_closed = False
        self._lock = Lock()

    @classmethod
    def connect(cls, kubeconfig: str | None, *, context: str | None = None) -> Self:
        """`kubeconfig` is a file, or `in-cluster`. Without one, look where kubectl looks."""
        return cls(find_connection(kubeconfig, context=context))

    def close(self) -> None:
        """Where requests are under way, the last of them closes the connections.

        TLS keeps a descriptor's number, so closing one under a reader would have it take bytes
        from whichever file or socket is opened next.
        """
        with self._lock:
            self._is_closed = True
            self._close_when_due()

    def get(
        self, path: str, query: Query | None = None, *, seconds: float = REQUEST_SECONDS
    ) -> Json:
        with self._request(path, query or {}, seconds, {}) as response:
            return self._decode(response.read())

    def find(self, path: str, *, seconds: float = REQUEST_SECONDS) -> Json | None:
        try:
            return self.get(path, seconds=seconds)
        except ClusterError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        return None

    def pages(
        self,
        path: str,
        *,
        size: int = PAGE_SIZE,
        deadline: float | None = None,
        consistent: bool = True,
    ) -> Iterator[Page]:
        """A list that is no older than the call.

        The API server forgets a list after a few minutes. A `consistent` one then ends in a 410,
        and any other goes on from the same place in the cluster's newer state.
        """
        query: Query = {"limit": size}
        while True:
            seconds = REQUEST_SECONDS if deadline is None else deadline - monotonic()
            if seconds <= 0:
                raise ClusterError("the list took too long")
            try:
                answer = self.get(path, query, seconds=seconds)
            except _ExpiredListError as error:
                if consistent:
                    raise
                query = {"limit": size, "continue": error.onward}
                continue
            metadata = answer.get("metadata", {})
            yield Page(answer.get("items") or [], metadata.get("resourceVersion", ""))
            if not metadata.get("continue"):
                return
            query = {"limit": size, "continue": metadata["continue"]}

    @contextmanager
    def watch(self, path: str, version: str, *, seconds: int) -> Iterator[Watch]:
        """The events after `version`, until the API server ends the watch in `seconds`."""
        query: Query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": seconds,
        }
        # No later request may get a connection that an interrupt can still end.
        headers = {"Connection": "close"}
        with (
            self._request(path, query, seconds + REQUEST_SECONDS, headers) as response,
            _interruptible(response) as interrupt,
        ):
            yield Watch(self._events(response), interrupt)

    def _events(self, response: httpx.Response) -> Iterator[Json]:
        # Not iter_lines: it also splits at characters, such as U+0085, that JSON leaves unescaped.
        pending = b""
        for chunk in response.iter_bytes():
            *lines, pending = (pending + chunk).split(b"\n")
            for event in map(self._decode, filter(None, lines)):
                if event["type"] == "ERROR":
                    status = event["object"]
                    raise ClusterError(status.get("message", "watch failed"), status.get("code"))
                yield event

    @contextmanager
    def _request(
        self, path: str, query: Query, seconds: float, headers: Headers
    ) -> Iterator[httpx.Response]:
        with self._lock:
            self._under_way += 1
        try:
            response = self._send_patiently(path, query, seconds, headers)
            if response.status_code == HTTPStatus.UNAUTHORIZED:
                response.close()
                self._credentials.forget()
                response = self._send_patiently(path, query, seconds, headers)
            with closing(response):
                if not response.is_success:
                    raise self._refusal(response)
                yield response
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            reason = str(error) or type(error).__name__
            raise ClusterError(f"cannot reach the API server at {self.url}: {reason}") from None
        finally:
            with self._lock:
                self._under_way -= 1
                self._close_when_due()

    def _close_when_due(self) -> None:
        if self._is_closed and not self._under_way and self._current:
            self._current[1].close()
            self._current = None

    def _send_patiently(
        self, path: str, query: Query, seconds: float, headers: Headers
    ) -> httpx.Response:
        """A busy API server answers 429, and says when to try again."""
        deadline = monotonic() + seconds
        for _ in range(_BUSY_RETRIES):
            response = self._send(path, query, deadline - monotonic(), headers)
            status = response.status_code
            unstated = "1" if status == HTTPStatus.TOO_MANY_REQUESTS else None
            wait = retry_after(status, response.headers.get("retry-after", unstated))
            if wait is None or monotonic() + wait >= deadline or self._is_closed:
                return response
            response.close()
            sleep(wait)
        return self._send(path, query, deadline - monotonic(), headers)

    def _send(self, path: str, query: Query, seconds: float, headers: Headers) -> httpx.Response:
        seconds = min(max(seconds, 0.001), _LONGEST_WAIT)
        login = self._credentials.current()
        http = self._http(login.tls)
        name = self._server.tls_server_name
        # As in kubectl, a token never travels in the clear.
        has_token = login.token and http.base_url.scheme == "https"
        request = http.build_request(
            "GET",
            path,
            params=query,
            headers={**headers, "Authorization": f"Bearer {login.token}"} if has_token else headers,
            timeout=httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)),
            extensions={"sni_hostname": name} if name else None,
        )
        return http.send(request, stream=True)

    def _http(self, tls: TlsSettings) -> httpx.Client:
        """A renewed certificate gets new connections. Watches on the old ones run to their end."""
        with self._lock:
            if self._current is None or self._current[0] != tls:
                self._current = tls, self._new_http(tls)
            return self._current[1]

    def _new_http(self, tls: TlsSettings) -> httpx.Client:
        try:
            transport = httpx.HTTPTransport(
                verify=make_context(tls, is_used=True),
                proxy=self._server.proxy_url or Proxies().address_for(parse_url(self.url)),
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=8),
                socket_options=_KEEP_ALIVE,
            )
        except (BuiltinError, ValueError, ImportError) as error:
            raise ClusterError(f"the settings for {self.url} are unusable: {error}") from None
        headers = {"Accept": "application/json", "User-Agent": "regate"}
        return httpx.Client(base_url=self.url, transport=transport, headers=headers)

    def _decode(self, content: bytes) -> Json:
        with suppress(DecodeError):
            if isinstance(answer := decode_json(content, max_depth=_MAX_DEPTH), dict):
                return answer
        raise ClusterError(f"{self.url} did not answer with a Kubernetes object")

    def _refusal(self, response: httpx.Response) -> ClusterError:
        status = response.status_code
        if status == HTTPStatus.UNAUTHORIZED:
            return ClusterError(f"the API server at {self.url} refused the credentials", status)
        message = f"{self.url} answered {status} {response.reason_phrase} for {response.url.path}"
        with suppress(ClusterError):
            answer = self._decode(response.read())
            message = answer.get("message") or message
            if onward := object_at(answer, "metadata").get("continue"):
                expired = _ExpiredListError(message, status)
                expired.onward = onward
                return expired
        hint = "give Regate's account the right to list and watch it"
        return ClusterError(message, status, hint if status == HTTPStatus.FORBIDDEN else None)


@contextmanager
def _interruptible(response: httpx.Response) -> Iterator[Callable[[], None]]:
    """Interrupts through a descriptor of its own, since the reader may close its one any time."""
    connection = response.extensions["network_stream"].get_extra_info("socket")
    own = socket.fromfd(connection.fileno(), connection.family, connection.type)
    lock = Lock()

    def interrupt() -> None:
        with lock, suppress(OSError):
            own.shutdown(socket.SHUT_RDWR)

    try:
        yield interrupt
    finally:
        with lock:
            own.close()
