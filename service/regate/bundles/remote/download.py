"""Downloads a bundle from an HTTP server, in OPA's protocol, or from an OCI registry."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from time import monotonic

from regate.bundles.errors import BundleError, too_large
from regate.bundles.files import BundleFiles
from regate.bundles.layout import MAX_BYTES
from regate.bundles.remote.delta import apply_deltas, is_delta
from regate.bundles.remote.registry import Registry
from regate.bundles.signatures import Verification
from regate.bundles.tarball import read_tarball
from regate.net.services import Service, ServiceError, public_url, request

_LONG_POLLING_TYPE = "application/vnd.openpolicyagent.bundles"
# Every delta is kept, so that the cache can be verified. After this many, ask for a whole bundle.
_MAX_DELTAS = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Remote:
    """Where a bundle is, and what is asked of it."""

    url: str = field(repr=False)
    service: Service = field(default_factory=Service)
    verification: Verification = field(default_factory=Verification)
    max_bytes: int = MAX_BYTES
    max_file_bytes: int | None = None
    seconds: float = 60  # for a whole download
    ignore: Sequence[str] = ()
    alias: str | None = None

    @property
    def name(self) -> str:
        return self.alias or public_url(self.url)


@dataclass(frozen=True, slots=True, eq=False)
class Download:
    """A verified bundle, and the archives that it came from: a whole one, then any deltas."""

    files: BundleFiles
    archives: tuple[bytes, ...] = field(repr=False)


def unpack(remote: Remote, archives: Sequence[bytes], base: Download | None = None) -> Download:
    """Verify the archives, and lay any deltas over what precedes them. Raises `BundleError`."""
    parts = [remote.verification.check(_read(remote, archive)) for archive in archives]
    if not is_delta(parts[0]):
        base, parts, archives = Download(parts[0], (archives[0],)), parts[1:], archives[1:]
    if base is None or not all(map(is_delta, parts)):
        raise _no_base(remote.name)
    files = apply_deltas(base.files, parts)
    if sum(map(len, files.contents.values())) > remote.max_bytes:
        raise too_large(remote.name, remote.max_bytes)
    return Download(files, (*base.archives, *archives))


class Downloader:
    """Remembers what the server last sent, so that it need only send what is new."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self._registry: Registry | None = None
        self._etag = ""
        self._latest: Download | None = None
        self._takes_deltas = False
        self.long_polls = False  # whether the server has said that it can hold a request
        self.retry_after = 0.0  # seconds, if the last answer asked for a wait
        self.refused_with: int | None = None  # its status, if it was a refusal

    def download(self, wait_seconds: float = 0) -> Download:
        """The server's bundle: the same object while it is unchanged. Raises `BundleError`."""
        latest = self._latest
        is_whole_due = latest is None or len(latest.archives) > _MAX_DELTAS
        archive, etag = self.fetch("" if is_whole_due else self._etag, wait_seconds)
        if latest and (archive is None or (archive, etag) == (latest.archives[-1], self._etag)):
            self._etag = etag
            return latest
        # If `unpack` raises, the old ETag stays, and the next request asks for a whole bundle.
        self._takes_deltas = False
        unpacked = unpack(self._remote, [archive or b""], latest)
        self._latest = replace(unpacked, files=replace(unpacked.files, etag=etag))
        self._etag, self._takes_deltas = etag, True
        return self._latest

    def fetch(self, etag: str, wait_seconds: float = 0) -> tuple[bytes | None, str]:
        """An archive and its tag. There is no archive if `etag` is still current."""
        self.retry_after, self.refused_with = 0, None
        try:
            if self._remote.url.lower().startswith("oci://"):
                return self._from_registry(etag)
            return self._from_server(etag, wait_seconds if etag else 0)
        except ServiceError as error:
            self.retry_after = error.retry_after
            raise BundleError(self._remote.name, f"download failed: {error}") from None

    def _from_server(self, etag: str, wait_seconds: float) -> tuple[bytes | None, str]:
        remote, wait = self._remote, ceil(wait_seconds)
        modes = "modes=snapshot,delta" if etag and self._takes_deltas else "modes=snapshot"
        headers = {"Prefer": f"{modes};wait={wait}" if wait else modes}
        reply = request(
            remote.service,
            remote.url,
            headers=headers | ({"If-None-Match": etag} if etag else {}),
            seconds=remote.seconds,
            wait_seconds=wait,
            max_bytes=remote.max_bytes,
        )
        if reply.status == 304 and etag:
            return None, reply.headers.get("etag", etag)
        if reply.status != 200:
            self.refused_with = reply.status
            raise reply.refusal()
        media_type = reply.headers.get("content-type", "").partition(";")[0].strip()
        self.long_polls = media_type == _LONG_POLLING_TYPE and "etag" in reply.headers
        return reply.body, reply.headers.get("etag", "")

    def _from_registry(self, etag: str) -> tuple[bytes | None, str]:
        remote = self._remote
        deadline = monotonic() + remote.seconds
        self._registry = self._registry or Registry(remote.url, remote.service)
        layer = self._registry.find_layer(deadline)
        if layer.digest == etag:
            return None, etag
        return self._registry.pull(layer, deadline, remote.max_bytes), layer.digest


def fetch_files(url: str, *, max_bytes: int, ignore: Sequence[str] = ()) -> BundleFiles:
    """One download, with the credentials that `regate serve` would find in the environment."""

    def variable(name: str) -> str | None:
        return os.environ.get(f"REGATE_BUNDLE_{name}") or None

    service = Service(
        token=variable("TOKEN"),
        token_file=variable("TOKEN_FILE"),
        username=variable("USERNAME"),
        ca_cert=variable("CA_CERT"),
        client_cert=variable("CLIENT_CERT"),
        client_key=variable("CLIENT_KEY"),
        plain_http=(variable("PLAIN_HTTP") or "").lower() in ("1", "true", "yes", "on") or None,
    )
    remote = Remote(url=url, service=service, max_bytes=max_bytes, ignore=ignore)
    archive, _ = Downloader(remote).fetch("")
    files = _read(remote, archive or b"")
    if is_delta(files):
        raise _no_base(remote.name)
    return files


def _read(remote: Remote, archive: bytes) -> BundleFiles:
    files = read_tarball(
        remote.name,
        io.BytesIO(archive),
        max_bytes=remote.max_bytes,
        max_file_bytes=remote.max_file_bytes,
        ignore=remote.ignore,
    )
    return BundleFiles.of(remote.name, files, remote.ignore)


def _no_base(name: str) -> BundleError:
    return BundleError(name, "its patch.json makes it a delta, and there is no bundle to change")
