"""A bundle's files, read from a folder or a tarball and not yet parsed."""

import os
import stat
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import TypeAlias

from regate.bundles.directory import (
    FileInfo,
    list_bundle,
    open_without_waiting,
    read_directory,
    shown_path,
)
from regate.bundles.errors import BundleError, BundleWarning, naming
from regate.bundles.layout import (
    MAX_BYTES,
    PATCH,
    is_data,
    is_ignored,
    is_left_out,
    is_loaded,
    is_module,
    is_signature,
)
from regate.rego.errors import RegoError

PathLike: TypeAlias = str | os.PathLike[str]
LINKED_OUT = "it is loaded through a link out of the bundle, which OPA would leave out"
_WHY_LEFT_OUT = {
    "json": (
        "a bundle's data is in files named data.json or data.yaml, and its Kubernetes objects "
        "are in YAML",
        "rename or convert it, or leave it out with --ignore",
    ),
    "rego": ("a policy's name ends in .rego, in lower case", "rename it"),
    "gz": ("a bundle within a bundle is not loaded", "give it as a bundle of its own"),
    "wasm": ("Regate cannot run Wasm", "build the bundle without `-t wasm`"),
}


@dataclass(frozen=True)
class BundleFiles:
    name: str  # where they came from
    contents: Mapping[str, bytes] = field(repr=False)  # by relative POSIX path
    # Files that are not loaded: a delta's patch, or a signature and all else that it must cover.
    extras: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    checked: bool = False  # its signature has been verified or skipped, and removed
    warnings: tuple[RegoError, ...] = ()  # about files that are passed over, or linked from outside
    etag: str = ""  # of a download

    @classmethod
    def of(cls, name: str, files: Mapping[str, bytes], ignore: Sequence[str] = ()) -> "BundleFiles":
        contents = {path: content for path, content in files.items() if is_loaded(path, ignore)}
        is_signed = any(map(is_signature, files))
        others = (path for path in files if path not in contents and (is_signed or path == PATCH))
        extras = {path: files[path] for path in others}
        return cls(name, contents, extras, warnings=tuple(_left_out(name, files, ignore)))

    @cached_property
    def hashes(self) -> Mapping[str, bytes]:
        return {path: sha256(content).digest() for path, content in self.contents.items()}

    @cached_property
    def digest(self) -> str:
        """A hash of paths and contents, the same for a folder and a plain tarball of it."""
        whole = sha256()
        for path, content_hash in sorted(self.hashes.items()):
            whole.update(os.fsencode(path) + b"\0" + content_hash)
        return f"sha256:{whole.hexdigest()}"


def read_files(
    path: PathLike, *, max_bytes: int = MAX_BYTES, ignore: Sequence[str] = ()
) -> BundleFiles:
    """Read a folder or a `.tar.gz`, leaving out names that match a glob in `ignore`."""
    name = os.fspath(path)
    if os.path.isdir(name):
        found = read_directory(name, max_bytes=max_bytes, ignore=ignore)
        read = BundleFiles.of(name, {entry.path: content for entry, content in found.items()})
        return replace(read, warnings=(*read.warnings, *_linked_from_outside(name, found)))
    from regate.bundles.tarball import read_tarball  # slow to import

    with naming(name), open(name, "rb", opener=open_without_waiting) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise BundleError(name, "neither a folder nor a regular file")
        files = read_tarball(name, file, max_bytes=max_bytes, ignore=ignore)
    return BundleFiles.of(name, files, ignore)


def fingerprint(path: PathLike, ignore: Sequence[str] = ()) -> Hashable:
    """A value that changes whenever `read_files` may answer differently. It reads no file."""
    name = os.fspath(path)
    try:
        if os.path.isdir(name):
            return tuple(list_bundle(name, ignore))
        with naming(name):
            return FileInfo.of(name, os.path.realpath(name))
    except BundleError as error:
        return error.message


def _left_out(name: str, paths: Iterable[str], ignore: Sequence[str]) -> Iterator[BundleWarning]:
    for path in paths:
        if is_left_out(path) and not is_ignored(path, ignore):
            reason, hint = _WHY_LEFT_OUT[path.rpartition(".")[2].lower()]
            yield BundleWarning(shown_path(name, path), f"passed over: {reason}", hint=hint)


def _linked_from_outside(folder: str, entries: Iterable[FileInfo]) -> Iterator[BundleWarning]:
    inside = os.path.join(os.path.realpath(folder), "")
    for entry in entries:
        if (is_module(entry.path) or is_data(entry.path)) and not entry.real_path.startswith(
            inside
        ):
            hint = "copy it into the bundle, or leave it out with --ignore"
            yield BundleWarning(shown_path(folder, entry.path), LINKED_OUT, hint=hint)
