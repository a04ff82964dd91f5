"""The last good download of a bundle, on disk.

A file is the line `regate-bundle-cache 1`, a line of JSON with each archive's size and SHA-256,
and the archives as the server sent them. Their signatures are checked again on every read.
"""

import fcntl
import os
from hashlib import sha256
from pathlib import Path

import msgspec

from regate.bundles.errors import BundleError, naming
from regate.bundles.remote.download import Download, Remote, unpack
from regate.net.credentials.identity import identity_of

_FORMAT = b"regate-bundle-cache 1\n"


class _Archive(msgspec.Struct):
    size: int
    sha256: str


class _Index(msgspec.Struct):
    url: str  # for whoever looks into the folder
    archives: list[_Archive]


def default_cache_folder() -> str:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(home, "regate", "bundles")


class BundleCache:
    def __init__(self, folder: str, remote: Remote, left_by_opa: Path | None = None) -> None:
        """`left_by_opa` is where OPA keeps the bundle. It counts until there is a cache."""
        self._remote, self._left_by_opa = remote, left_by_opa
        # One URL may give each client a bundle of its own, so the name hashes the credentials too.
        service = remote.service
        client = (service.username, service.token, service.token_file, service.client_cert)
        identity = [remote.url, *(each or "" for each in client)]
        identity += [f"{name}: {text}" for name, text in sorted(service.headers.items())]
        if service.credentials:
            identity.append(identity_of(service.credentials))
        name = sha256("\n".join(identity).encode("utf-8", "surrogateescape")).hexdigest()
        self.path = Path(folder, f"{name}.bundle")

    def load(self) -> Download | None:
        """None if nothing was saved. Raises `BundleError` for a file that is damaged or refused."""
        if not os.path.exists(self.path):
            if not (self._left_by_opa and os.path.exists(self._left_by_opa)):
                return None
            with naming(str(self._left_by_opa)):
                return unpack(self._remote, [self._left_by_opa.read_bytes()])
        with naming(str(self.path)), self.path.open("rb") as file:
            if file.readline(len(_FORMAT)) != _FORMAT:
                raise BundleError(str(self.path), "not a cache that this version can read")
            index, rest = file.readline(), memoryview(file.read())
        try:
            entries = msgspec.json.decode(index, type=_Index).archives
        except (msgspec.DecodeError, ValueError, RecursionError):
            entries = []
        archives = []
        for entry in entries:
            archives.append(bytes(rest[: entry.size]))
            rest = rest[entry.size :]
        if rest or not entries or entries != list(map(_describe, archives)):
            raise BundleError(str(self.path), "the cache is damaged")
        return unpack(self._remote, archives)

    def save(self, download: Download) -> None:
        """Replace the file in one step. Raises `BundleError`."""
        index = _Index(self._remote.name, list(map(_describe, download.archives)))
        folder, draft = self.path.parent, self.path.with_suffix(".draft")
        with naming(str(self.path)):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            # The lock lets every writer use one draft name, so crashes leave at most one behind.
            with open(folder / ".lock", "wb", opener=_private) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                try:
                    with open(draft, "wb", opener=_private) as file:
                        file.write(_FORMAT + msgspec.json.encode(index) + b"\n")
                        file.writelines(download.archives)
                        file.flush()
                        os.fsync(file.fileno())
                    draft.replace(self.path)
                finally:
                    draft.unlink(missing_ok=True)


def _describe(archive: bytes) -> _Archive:
    return _Archive(len(archive), sha256(archive).hexdigest())


def _private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)
