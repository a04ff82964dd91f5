"""A folder of files that only this user can have written, held to a total size.

The files hold code. So each check is made on what was opened, and not on its name.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

MAX_BYTES = 256 << 20
# Each file counts as at least this share of the limit, which bounds their number too.
_MOST_FILES = 4096


class Folder:
    """No method raises `OSError`: a file that cannot be read is absent, and a write is dropped."""

    def __init__(self, path: str, max_bytes: int = MAX_BYTES) -> None:
        self.path = path
        self._max_bytes = max_bytes
        self._room = 0  # the bytes to write before the total is looked at again

    def read(self, name: str) -> bytes | None:
        with (
            suppress(OSError),
            self._opened() as folder,
            open(name, "rb", opener=partial(_open, folder)) as file,
        ):
            found = os.fstat(file.fileno())
            if stat.S_ISREG(found.st_mode) and _is_private(found):
                with suppress(OSError):  # a folder that is read-only still serves
                    os.utime(file.fileno())
                return file.read(min(found.st_size, self._max_bytes))
        return None

    def write(self, name: str, content: bytes) -> None:
        """A reader sees all of the file or none of it."""
        if len(content) > self._max_bytes // 2:
            return
        with suppress(OSError), self._opened() as folder:
            self._make_room(folder, self._weight(len(content)))
            draft = f"{name}.{os.urandom(8).hex()}"
            try:
                with open(draft, "xb", opener=partial(_open, folder)) as file:
                    file.write(content)
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            except OSError:
                os.unlink(draft, dir_fd=folder)

    def make(self) -> bool:
        """Makes the folder if it is missing. False if no write to it could succeed."""
        with suppress(OSError):
            os.makedirs(self.path, 0o700, exist_ok=True)
            with self._opened():
                return os.access(self.path, os.W_OK)
        return False

    @contextmanager
    def _opened(self) -> Iterator[int]:
        folder = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            if not _is_private(os.fstat(folder)):
                raise PermissionError(f"{self.path} is not private")
            yield folder
        finally:
            os.close(folder)

    def _make_room(self, folder: int, needed: int) -> None:
        """Removes the files that were used longest ago."""
        self._room -= needed
        if self._room >= 0:
            return
        self._room, files = self._max_bytes // 16, []
        for name in os.listdir(folder):
            with suppress(OSError):  # another process has removed it
                found = os.stat(name, dir_fd=folder, follow_symlinks=False)
                files.append((found.st_mtime_ns, self._weight(found.st_size), name))
        total = needed + self._room
        for _, weight, name in sorted(files, reverse=True):
            if (total := total + weight) > self._max_bytes:
                with suppress(OSError):
                    os.unlink(name, dir_fd=folder)

    def _weight(self, size: int) -> int:
        return max(size, self._max_bytes // _MOST_FILES)


def _open(folder: int, name: str, flags: int) -> int:
    # Without `O_NONBLOCK`, opening a named pipe would wait for a writer.
    return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=folder)


def _is_private(found: os.stat_result) -> bool:
    return found.st_uid == os.geteuid() and not found.st_mode & 0o077
