"""Values by their keys, each in a file of its own: the format, a checksum, and a pickle.

Python's version and Regate's own code are part of every key, so no other build's entry is read.
"""

import marshal
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256
from io import BytesIO
from types import CodeType
from typing import Any, TypeVar

from regate.cache.folder import MAX_BYTES, Folder
from regate.rego.location import Source

Kept = TypeVar("Kept")

_FORMAT = b"regate-policy-cache 1\n"
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


class Cache:
    """Safe to share between threads and processes. No fault of the cache is an error."""

    def __init__(self, folder: str | os.PathLike[str], max_bytes: int = MAX_BYTES) -> None:
        self._folder = Folder(os.path.abspath(folder), max_bytes)

    def apart_from(self, paths: Iterable[str | os.PathLike[str]]) -> "Cache | None":
        """None if the cache lies in one of these folders, whose authors could have filled it."""
        with suppress(OSError, ValueError):  # as when the working folder is gone
            homes = {self._folder.path, os.path.realpath(self._folder.path)}
            folders = {form(path) for path in paths for form in (os.path.abspath, os.path.realpath)}
            if all(os.path.commonpath([home, each]) != each for home in homes for each in folders):
                return self
        return None

    def remember(
        self, key: object, compute: Callable[[], Kept], sources: Sequence[Source] = ()
    ) -> Kept:
        """The value under a key, which is told apart by its `repr`. It must not be None.

        A location in one of the `sources` is stored without the text, so the key must cover them.
        """
        value: Kept | None = self.get(key, sources)
        if value is None:
            self.put(key, value := compute(), sources)
        return value

    def get(self, key: object, sources: Sequence[Source] = ()) -> Any:
        with suppress(Exception):  # whatever is wrong with an entry, it is a miss
            content = self._folder.read(name := _name(key)) or b""
            start = len(_header(name, b""))
            if content[:start] == _header(name, pickled := content[start:]):
                return _Unpickler(pickled, sources).load()
        return None

    def put(self, key: object, value: object, sources: Sequence[Source] = ()) -> None:
        with suppress(OSError, RecursionError, ValueError):  # a constant is too deep or too long
            if self._folder.make():
                name, pickled = _name(key), _pickled(value, sources)
                self._folder.write(name, _header(name, pickled) + pickled)


def open_cache() -> Cache | None:
    """The user's cache. None if there is no place for one."""
    home = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(home):
        if not os.path.isdir(user := os.path.expanduser("~")) or not os.path.isabs(user):
            return None
        home = os.path.join(user, ".cache")
    return Cache(os.path.join(home, "regate", "compiled"))


def _name(key: object) -> str:
    return sha256(_build() + ascii(key).encode()).hexdigest()


def _header(name: str, pickled: bytes) -> bytes:
    checksum = sha256(name.encode())
    checksum.update(pickled)
    return _FORMAT + checksum.digest()


@cache
def _build() -> bytes:
    """A digest of this Python, and of Regate's code. Raises `OSError` if that is not in files."""
    whole = sha256(f"{sys.version} {sys.implementation.cache_tag} {sys.flags.optimize}".encode())
    for path in sorted(_code_files(_PACKAGE)):
        with open(path, "rb", buffering=0) as file:
            content = file.read()
        whole.update(b"%s\0%d\0%s" % (os.fsencode(path[len(_PACKAGE) :]), len(content), content))
    return whole.digest()


def _code_files(folder: str) -> Iterator[str]:
    for entry in list(os.scandir(folder)):
        if entry.name.endswith((".py", ".pyc", ".so")):
            yield entry.path
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _code_files(entry.path)


def _pickled(value: object, sources: Sequence[Source]) -> bytes:
    places = {source: place for place, source in enumerate(sources)}
    pickler = pickle.Pickler(out := _Frames(), pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {
        CodeType: lambda code: (marshal.loads, (marshal.dumps(code),)),
        Source: lambda source: (
            (_source, (places[source],))
            if source in places
            else (Source, (source.file, source.text))
        ),
    }
    pickler.dump(value)
    return out.getvalue()


class _Frames(BytesIO):
    """Pickle passes its frames through these. As they are Python, other threads can then run."""

    def write(self, frame: Any, /) -> int:
        return super().write(frame)

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size)


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, sources: Sequence[Source]) -> None:
        super().__init__(_Frames(pickled))
        self._sources = sources

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._sources.__getitem__ if found is _source else found


def _source(place: int) -> Source:
    """Only a name in a pickle, for which the unpickler has the source at that place."""
    raise LookupError(place)
