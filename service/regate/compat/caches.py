"""A cache that decisions share, whichever threads they run on."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import wraps
from threading import Lock
from typing import Any, AnyStr, TypeVar

Result = TypeVar("Result")

_PARSED_TEXT_BYTES = 2**20


class SharedCache:
    """Holds entries up to a total size, dropping the least recently used."""

    def __init__(self, max_bytes: int = 64 * 2**20) -> None:
        self._max_bytes = max_bytes
        self._bytes = 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Hashable) -> Any:
        """The entry, or None."""
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, entry: Any, size: int) -> None:
        with self._lock:
            self._drop(key)
            if size > self._max_bytes:
                return
            self._entries[key] = (entry, size)
            self._bytes += size
            while self._bytes > self._max_bytes:
                self._drop(next(iter(self._entries)))

    def discard(self, key: Hashable) -> None:
        with self._lock:
            self._drop(key)

    def _drop(self, key: Hashable) -> None:
        self._bytes -= self._entries.pop(key, (None, 0))[1]


def cache_parsed(parse: Callable[[AnyStr], Result]) -> Callable[[AnyStr], Result]:
    """Keep a parser's results. The text may come from a request, so the bound is on its size."""
    cache = SharedCache(_PARSED_TEXT_BYTES)

    @wraps(parse)
    def cached(text: AnyStr) -> Result:
        result: Result | None = cache.get(text)
        if result is None:
            result = parse(text)
            cache.put(text, result, len(text) + 64)
        return result

    return cached
