"""The Kubernetes API: single requests, lists in pages, and watches. Safe across threads.

It is written on `regate.net` because lightkube 1.0.2 and kr8s 0.20.15 both do these things, tried
against kube-apiserver 1.34:

- A watch crashes on an object that holds U+0085, which anyone can put in a ConfigMap.
- Numbers become floats, so a policy would see `1e-05` where the cluster holds `0.00001`.
- A token is sent over plain HTTP, and `as` in a kubeconfig is silently ignored.

lightkube also refuses `v1` exec plugins and ignores `proxy-url` and `tls-server-name`, and closing
its client does not end a watch. kr8s ignores `tokenFile`, and leaves the client's private key in
a temporary file. Neither has bookmarks, or retries after a 429.
"""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from http import HTTPStatus
from time import monotonic
from typing import NamedTuple, Self
from urllib.parse import unquote, urlencode

import structlog

from regate.compat.url import parse_url
from regate.kube.errors import ClusterError
from regate.kube.kubeconfig import ClusterConfig, Credentials, load_config
from regate.kube.objects import object_at
from regate.net.client import Client, RetryPolicy
from regate.net.errors import HttpError, SettingsError
from regate.net.messages import Request, Response
from regate.rego.errors import BuiltinError
from regate.rego.values import Object
from regate.rego.values.json_codec import DecodeError, LimitError, decode_json, encode_json

PAGE_SIZE = 500
REQUEST_SECONDS = 60.0

_CONNECT_SECONDS = 10.0
_RETRIES = RetryPolicy(max_retries=10, default_pause=1)  # as in kubectl
_HEADERS = {"Accept": "application/json", "User-Agent": "regate"}
# The API server stores objects 10,000 levels deep, and one of them must not hide all of its kind.
_MAX_DEPTH = 400
_STRING_OR_BRACKET = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[][{}]')

log = structlog.get_logger()

Query = Mapping[str, str | int]


class Page(NamedTuple):
    items: list[Object]
    version: str  # the resourceVersion that a watch continues from


class Watch(NamedTuple):
    events: Iterator[Object]
    interrupt: Callable[[], None]  # for another thread, to end a wait for the next event


class _ExpiredListError(ClusterError):
    continue_token: str


class ClusterClient:
    """Every fault is a `ClusterError`."""

    def __init__(self, config: ClusterConfig) -> None:
        self.url = config.server.server
        self._credentials = Credentials(config)
        self._http = Client(proxy=config.server.proxy_url, connect_seconds=_CONNECT_SECONDS)

    @classmethod
    def connect(cls, kubeconfig: str | None, *, context: str | None = None) -> Self:
        """`kubeconfig` is a file, or `in-cluster`. Without one, look where kubectl looks."""
        return cls(load_config(kubeconfig, context=context))

    def close(self) -> None:
        """Requests and watches that are under way run to their end."""
        self._http.close()

    def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        *,
        body: Object | list[Object] | None = None,
        content_type: str = "application/json",
        seconds: float = REQUEST_SECONDS,
    ) -> Object:
        """Any verb. For a PATCH, `content_type` says which kind of patch the body is."""
        headers = {} if body is None else {"Content-Type": content_type}
        content = b"" if body is None else encode_json(body)
        with self._send(method, path, query or {}, headers, content, seconds) as response:
            return self._decode(response.read(sys.maxsize))

    def get(
        self, path: str, query: Query | None = None, *, seconds: float = REQUEST_SECONDS
    ) -> Object:
        return self.request("GET", path, query, seconds=seconds)

    def create(self, path: str, obj: Object) -> Object:
        return self.request("POST", path, body=obj)

    def replace(self, path: str, obj: Object) -> Object:
        return self.request("PUT", path, body=obj)

    def delete(self, path: str) -> None:
        try:
            self.request("DELETE", path)
        except ClusterError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise

    def merge(self, path: str, patch: Object) -> Object:
        return self.request("PATCH", path, body=patch, content_type="application/merge-patch+json")

    def find(self, path: str, *, seconds: float = REQUEST_SECONDS) -> Object | None:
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
        query: Query | None = None,
    ) -> Iterator[Page]:
        """A list that is no older than the call.

        The API server forgets a paged list after a few minutes. If `consistent` is set, that is an
        error with the status 410. Otherwise the remaining pages show the cluster's newer state.
        """
        first = query = {**(query or {}), "limit": size}
        while True:
            seconds = REQUEST_SECONDS if deadline is None else deadline - monotonic()
            if seconds <= 0:
                raise ClusterError("the list took too long")
            try:
                answer = self.get(path, query, seconds=seconds)
            except _ExpiredListError as error:
                if consistent:
                    raise
                query = {**first, "continue": error.continue_token}
                continue
            metadata = answer.get("metadata", {})
            yield Page(answer.get("items") or [], metadata.get("resourceVersion", ""))
            if not metadata.get("continue"):
                return
            query = {**first, "continue": metadata["continue"]}

    @contextmanager
    def watch(
        self, path: str, version: str, *, seconds: int, query: Query | None = None
    ) -> Iterator[Watch]:
        """The events after `version`, until the API server ends the watch in `seconds`."""
        query = {
            **(query or {}),
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": seconds,
        }
        # The connection is never reused, so a late interrupt cannot end another request.
        headers = {"Connection": "close", "Accept-Encoding": "identity"}
        with self._send("GET", path, query, headers, b"", seconds + REQUEST_SECONDS) as response:
            yield Watch(self._events(response), response.interrupt)

    def _events(self, response: Response) -> Iterator[Object]:
        pending = b""
        for chunk in response.chunks():
            *lines, pending = (pending + chunk).split(b"\n")
            for event in map(self._decode, filter(None, lines)):
                if event["type"] == "ERROR":
                    status = event["object"]
                    raise ClusterError(status.get("message", "watch failed"), status.get("code"))
                yield event

    @contextmanager
    def _send(
        self,
        method: str,
        path: str,
        query: Query,
        headers: dict[str, str],
        body: bytes,
        seconds: float,
    ) -> Iterator[Response]:
        """Gives a successful response. If the credentials are refused, it renews them once."""
        try:
            url = replace(parse_url(self.url.rstrip("/") + path), query=urlencode(query) or None)
            request = Request(method=method, url=url, headers=_HEADERS | headers, body=body)
            for may_renew in (True, False):
                signed = self._credentials.sign(request)
                with self._http.send(signed, seconds, retries=_RETRIES) as response:
                    if response.status // 100 == 2:
                        yield response
                        return
                    if not (may_renew and response.status == HTTPStatus.UNAUTHORIZED):
                        raise self._refusal(response)
                self._credentials.forget()
        except (SettingsError, BuiltinError) as error:
            raise ClusterError(f"the settings for {self.url} are unusable: {error}") from None
        except HttpError as error:
            reason = error.__cause__ or error  # for a certificate, OpenSSL's own complaint
            raise ClusterError(f"cannot reach the API server at {self.url}: {reason}") from None

    def _decode(self, content: bytes) -> Object:
        with suppress(DecodeError):
            try:
                answer = decode_json(content, max_depth=_MAX_DEPTH)
            except LimitError:
                answer = decode_json(_cut_short(content), max_depth=_MAX_DEPTH)
                log.warning(f"an object is nested too deeply, and is null below level {_MAX_DEPTH}")
            if isinstance(answer, dict):
                return answer
        raise ClusterError(f"{self.url} did not answer with a Kubernetes object")

    def _refusal(self, response: Response) -> ClusterError:
        status = response.status
        if status == HTTPStatus.UNAUTHORIZED:
            return ClusterError(f"the API server at {self.url} refused the credentials", status)
        path = unquote(response.request.url.path)
        message = f"{self.url} answered {status} {response.reason} for {path}"
        with suppress(ClusterError):
            answer = self._decode(response.read(sys.maxsize))
            message = answer.get("message") or message
            if token := object_at(answer, "metadata").get("continue"):
                expired = _ExpiredListError(message, status)
                expired.continue_token = token
                return expired
        verbs = "list and watch" if response.request.method == "GET" else "write"
        hint = f"give Regate's account the right to {verbs} it"
        return ClusterError(message, status, hint if status == HTTPStatus.FORBIDDEN else None)


def _cut_short(content: bytes) -> bytes:
    """The JSON, with null for each collection that lies too deep."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(content):
        if token[0] in b"[{":
            depth += 1
            if depth == _MAX_DEPTH + 1:
                kept += [content[start : token.start()], b"null"]
        elif token[0] in b"]}":
            start = token.end() if depth == _MAX_DEPTH + 1 else start
            depth -= 1
    return b"".join([*kept, content[start:]])
