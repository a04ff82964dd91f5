"""Reads the JSON schemas that `-s` names, and the documents that their `$ref`s lead to."""

import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from regate.bundles.directory import read_folder, shown_path
from regate.bundles.documents import parse_json_or_yaml
from regate.bundles.errors import BundleError
from regate.bundles.loader import local_path, read_named_file
from regate.net import make_host
from regate.rego.errors import BuiltinError, RegoError
from regate.rego.runtime.host import HttpRequest

_FETCH_SECONDS = 30.0
_MOST_FETCHES = 1000


def read_schemas(path: str) -> dict[tuple[str, ...], Any]:
    """By name: in a folder, a file's path without its extension. A single file has no name."""
    if not os.path.isdir(path := local_path(path)):
        if (schema := parse_json_or_yaml(path, read_named_file(path))) is None:
            raise BundleError(path, "it holds no schema")
        return {(): schema}
    return {
        tuple(os.path.splitext(file)[0].split("/")): parse_json_or_yaml(
            shown_path(path, file), content
        )
        for file, content in read_folder(path).items()
    }


class Fetcher:
    """Gives the document at a `file://` URL, or on one of the allowed hosts."""

    def __init__(self, allowed_hosts: Sequence[str]) -> None:
        self._hosts = allowed_hosts
        self._send = make_host(allowed_hosts=allowed_hosts).send
        self.fetched: dict[str, Any] = {}

    def __call__(self, url: str) -> Any:
        if url not in self.fetched:
            if len(self.fetched) >= _MOST_FETCHES:
                raise BuiltinError(f"it refers to more than {_MOST_FETCHES:,} documents")
            try:
                self.fetched[url] = parse_json_or_yaml(url, self._content(url))
            except RegoError as error:
                raise BuiltinError(error.message) from None
        return self.fetched[url]

    def _content(self, url: str) -> bytes:
        parts = urlsplit(url)
        if parts.scheme == "file":
            if parts.netloc or not os.path.isfile(path := local_path(url)):
                raise BuiltinError(f"{url} is not the absolute path of a file")
            return read_named_file(path)
        if parts.scheme not in ("http", "https"):
            raise BuiltinError(f"{url} is no file, HTTP or HTTPS URL")
        if parts.hostname not in {host.lower() for host in self._hosts}:
            advice = f"list {parts.hostname} under `allow_net` in --capabilities"
            raise BuiltinError(f"{url} is fetched only if you {advice}")
        request = HttpRequest(method="GET", url=url, follow_redirects=True)
        if (response := self._send(request, _FETCH_SECONDS)).status_code != 200:
            raise BuiltinError(f"{url} answered {response.status_code}")
        return response.body
