"""Lists and reads the files under a folder, following links."""

import errno
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from regate.bundles.errors import BundleError, naming, too_large, too_many, unreadable
from regate.bundles.layout import (
    MAX_BYTES,
    MAX_ENTRIES,
    is_bundle_file,
    is_left_out,
    is_module,
    is_signature,
    is_skipped,
)

# Kubernetes updates a mounted volume by pointing this link at a new folder.
_VOLUME_LINK = "..data"
_READ_ATTEMPTS = 5

NameTest: TypeAlias = Callable[[str], bool]


class FileInfo(NamedTuple):
    """A file as it was listed. Two are equal only if the file was not touched in between."""

    path: str  # below the folder, with slashes
    real_path: str
    size: int
    stamp: tuple[int, ...]  # empty if only its name matters

    @classmethod
    def of(cls, path: str, real_path: str) -> "FileInfo":
        found = os.stat(real_path)
        stamp = (found.st_ino, found.st_mode, found.st_mtime_ns, found.st_ctime_ns)
        return cls(path, real_path, found.st_size, stamp)


def read_directory(folder: str, *, max_bytes: int, ignore: Sequence[str]) -> dict[FileInfo, bytes]:
    """A bundle's files as they all were at one moment. Files that it does not load are not read."""

    def listing() -> list[FileInfo] | str:
        try:
            return list_bundle(folder, ignore)
        except BundleError as error:
            return error.message

    for _ in range(_READ_ATTEMPTS):
        entries = None
        try:
            entries = list_bundle(folder, ignore)
            contents = _read_all(folder, entries, max_bytes)
        except BundleError as error:
            if listing() == (error.message if entries is None else entries):
                raise
        else:
            if listing() == entries:
                return contents
    raise BundleError(folder, "the files kept changing while they were read")


def _read_all(folder: str, entries: list[FileInfo], max_bytes: int) -> dict[FileInfo, bytes]:
    check_size(folder, entries, max_bytes)
    return {entry: read_listed(folder, entry) if entry.stamp else b"" for entry in entries}


def read_folder(folder: str, wanted: NameTest = lambda _: True) -> dict[str, bytes]:
    """The wanted files of a folder that is no bundle, by their paths below it."""
    entries = list_files(folder, wanted, ())
    check_size(folder, entries, MAX_BYTES)
    return {entry.path: read_listed(folder, entry) for entry in entries}


def check_size(folder: str, entries: Sequence[FileInfo], max_bytes: int) -> None:
    if sum(entry.size for entry in entries) > max_bytes:
        raise too_large(folder, max_bytes)


def read_listed(folder: str, entry: FileInfo) -> bytes:
    shown = shown_path(folder, entry.path)
    with naming(shown), open(entry.real_path, "rb", opener=open_without_waiting) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise BundleError(shown, "not a regular file")
        return file.read(entry.size)


def open_without_waiting(path: str, flags: int) -> int:
    """Opening a FIFO would otherwise wait for a writer, perhaps for ever."""
    return os.open(path, flags | os.O_NONBLOCK)


def shown_path(source: str, path: str) -> str:
    """The name of a bundle's file in errors and locations."""
    return path if source == "." else f"{source.rstrip('/')}/{path}".removeprefix("./")


def list_bundle(folder: str, ignore: Sequence[str]) -> list[FileInfo]:
    """The files that a bundle loads. If it is signed, all its files, since all are checked."""
    entries = list_files(
        folder, lambda name: is_bundle_file(name) or is_signature(name), ignore, named=is_left_out
    )
    if any(is_signature(entry.path) for entry in entries):
        return list_files(folder, lambda _: True, ignore)
    return entries


def list_files(
    folder: str, wanted: NameTest, ignore: Sequence[str], *, named: NameTest = lambda _: False
) -> list[FileInfo]:
    """The wanted files in order of path. A module that links reach twice is listed once.

    A file that passes only `named` is listed without its size or times, so edits to it go unseen.
    """
    distinct: dict[tuple[bool, str], FileInfo] = {}
    for entry in sorted(_walk(folder, wanted, named, ignore)):
        once = is_module(entry.path)
        distinct.setdefault((once, entry.real_path if once else entry.path), entry)
    return list(distinct.values())


def _walk(
    folder: str, wanted: NameTest, named: NameTest, ignore: Sequence[str]
) -> Iterator[FileInfo]:
    # Each folder to visit, with the real paths of the folders that led to it.
    pending: list[tuple[str, tuple[str, ...]]] = [("", (os.path.realpath(folder),))]
    seen, path = 0, ""
    try:
        while pending:
            path, trail = pending.pop()
            prefix = f"{path}/" if path else ""
            for child in _children(trail[-1]):
                if is_skipped(child.name, ignore, is_folder=child.is_dir(follow_symlinks=False)):
                    continue
                path = prefix + child.name
                real_path = _follow(child, wanted) if child.is_symlink() else child.path
                if real_path is None or not (child.is_dir() or wanted(child.name)):
                    if named(child.name):
                        yield FileInfo(path, child.path, 0, ())
                    continue
                if (seen := seen + 1) > MAX_ENTRIES:
                    raise too_many(folder, MAX_ENTRIES)
                if not child.is_dir():
                    yield FileInfo.of(path, real_path)
                elif not (child.is_symlink() and _leads_back(real_path, trail)):
                    pending.append((path, (*trail, real_path)))
    except OSError as error:
        raise unreadable(shown_path(folder, path) if path else folder, error) from None


def _children(folder: str) -> list[os.DirEntry[str]]:
    """A folder's entries. Those of a mounted volume all come from one of its versions."""
    with os.scandir(folder) as scan:
        children = list(scan)
    if not any(child.name == _VOLUME_LINK and child.is_symlink() for child in children):
        return children
    with os.scandir(os.path.realpath(os.path.join(folder, _VOLUME_LINK))) as scan:
        projected = {child.name: child for child in scan}
    others = {child.name: child for child in children if not _links_into_volume(child)}
    return list((projected | others).values())


def _links_into_volume(child: os.DirEntry[str]) -> bool:
    return child.is_symlink() and os.readlink(child.path).startswith(f"{_VOLUME_LINK}/")


def _follow(link: os.DirEntry[str], wanted: NameTest) -> str | None:
    """Where a link leads. A broken one is an error if it may have led to policy."""
    try:
        link.stat()
    except OSError as error:
        may_be_folder = "." not in link.name and error.errno != errno.ELOOP
        if wanted(link.name) or may_be_folder:
            raise OSError(f"broken link: {error.strerror}") from None
        return None
    return os.path.realpath(link.path)


def _leads_back(target: str, trail: tuple[str, ...]) -> bool:
    return any(os.path.commonpath((target, folder)) == target for folder in trail)
