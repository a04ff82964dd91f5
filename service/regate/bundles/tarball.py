"""Reads and writes `.tar.gz` bundles. Nothing is ever unpacked to disk."""

import gzip
import io
import posixpath
import tarfile
import zlib
from collections.abc import Mapping, Sequence
from typing import IO, cast

from regate.bundles.directory import shown_path
from regate.bundles.errors import BundleError, too_large, too_many
from regate.bundles.layout import MAX_ENTRIES, is_loaded

_END_OF_ARCHIVE = bytes(tarfile.BLOCKSIZE)
_CHUNK = 1 << 20


class _Unpacked:
    """The stream under `tarfile`. It refuses to pass the limit before doing the work."""

    def __init__(self, name: str, stream: gzip.GzipFile, max_bytes: int) -> None:
        self._name = name
        self._stream = stream
        self._max_bytes = max_bytes
        self._at_end_marker = False

    def tell(self) -> int:
        return self._stream.tell()

    def seek(self, offset: int) -> int:
        self._allow(offset)
        return self._stream.seek(offset)

    def read(self, size: int) -> bytes:
        self._allow(self.tell() + size)
        chunk = self._stream.read(size)
        self._at_end_marker = chunk == _END_OF_ARCHIVE
        return chunk

    def finish(self) -> None:
        """`tarfile` stops quietly at a damaged header, and never reaches gzip's checksum."""
        if not self._at_end_marker:
            raise tarfile.ReadError("the archive has no end marker")
        while chunk := self._stream.read(_CHUNK):
            self._allow(self.tell())
            if chunk.count(0) != len(chunk):
                raise tarfile.ReadError("there is content after the end marker")

    def _allow(self, offset: int) -> None:
        if offset > self._max_bytes:
            raise too_large(self._name, self._max_bytes)
        if offset < self.tell():
            raise tarfile.ReadError("an entry has a negative size")


def read_tarball(
    name: str,
    file: IO[bytes],
    *,
    max_bytes: int,
    max_file_bytes: int | None = None,
    ignore: Sequence[str] = (),
) -> dict[str, bytes]:
    """Every regular file, provided that the archive is whole."""
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as stream:
            unpacked = _Unpacked(name, stream, max_bytes)
            with tarfile.TarFile(fileobj=cast(IO[bytes], unpacked), encoding="utf-8") as archive:
                contents = _read_members(name, archive, max_file_bytes, ignore)
            unpacked.finish()
    except EOFError:
        raise BundleError(name, "the archive is cut short") from None
    except (gzip.BadGzipFile, zlib.error, tarfile.TarError, ValueError, RecursionError) as error:
        raise BundleError(
            name,
            f"not a valid .tar.gz archive: {error}",
            hint="a bundle is a folder, or a tarball such as `regate build` writes",
        ) from None
    return dict(sorted(contents.items()))


def _read_members(
    name: str, archive: tarfile.TarFile, max_file_bytes: int | None, ignore: Sequence[str]
) -> dict[str, bytes]:
    contents: dict[str, bytes] = {}
    for count, member in enumerate(archive, 1):
        if count > MAX_ENTRIES:
            raise too_many(name, MAX_ENTRIES)
        # `opa build` starts names with "/", and `opa build ../x` with "/../", which is the same.
        path = posixpath.normpath(member.name).lstrip("/")
        if path.partition("/")[0] == "..":
            raise BundleError(name, f"the entry {member.name!r} leads outside the archive")
        if not member.isreg() or member.issparse():
            if member.isdir() or not is_loaded(path, ignore):
                continue
            hint = "pack what links lead to, with `regate build`"
            raise BundleError(shown_path(name, path), "not a regular file", hint=hint)
        if max_file_bytes is not None and member.size > max_file_bytes:
            raise too_large(shown_path(name, path), max_file_bytes)
        content = archive.fileobj.read(member.size)
        if contents.setdefault(path, content) != content:
            raise BundleError(shown_path(name, path), "the archive holds two files of this name")
    return contents


def write_tarball(contents: Mapping[str, bytes], file: IO[bytes]) -> None:
    """Equal contents give equal bytes: the archive records no time and no owner."""
    with (
        gzip.GzipFile(filename="", fileobj=file, mode="wb", compresslevel=6, mtime=0) as stream,
        tarfile.TarFile(fileobj=stream, mode="w", encoding="utf-8") as archive,
    ):
        for path, content in sorted(contents.items()):
            member = tarfile.TarInfo(f"/{path}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
