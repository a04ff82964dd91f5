"""Caches that threads share. A client may choose the keys, so each is bounded in bytes."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from sys import getsizeof
from threading import Lock
from typing import Any, TypeVar

from regate.compat.forks import call_after_fork
from regate.compat.limits import LONG_TEXT, before_long_work

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")

MIB = 2**20
_BYTES_PER_ENTRY = 256  # for its bookkeeping, and for the fixed part of a small result


class SharedCache(dict[Any, Any]):
    """Holds values up to a total size, dropping those that `get` and `put` touched longest ago.

    `cache[key]` takes no lock and is as fast as any dict, but does not count as a use.
    """

    def __init__(self, max_bytes: int = 64 * MIB) -> None:
        self._max_bytes = max_bytes
        self._bytes = 0
        self._sizes: OrderedDict[Hashable, int] = OrderedDict()
        self._lock = Lock()
        call_after_fork(self._recover)

    def get(self, key: Hashable, default: Any = None) -> Any:
        with self._lock:
            if key not in self:
                return default
            self._sizes.move_to_end(key)
            return self[key]

    def put(self, key: Hashable, value: Any, size: int) -> None:
        with self._lock:
            self._drop(key)
            if size > self._max_bytes:
                return
            self[key], self._sizes[key] = value, size
            self._bytes += size
            while self._bytes > self._max_bytes:
                self._drop(next(iter(self._sizes)))

    def discard(self, key: Hashable) -> None:
        with self._lock:
            self._drop(key)

    def _recover(self) -> None:
        if self._lock.locked():  # by a thread that is gone, in the middle of a change
            self.clear()
            self._bytes, self._sizes, self._lock = 0, OrderedDict(), Lock()

    def _drop(self, key: Hashable) -> None:
        self.pop(key, None)
        self._bytes -= self._sizes.pop(key, 0)


def cached(
    *, max_bytes: int = 4 * MIB, growth: int = 4, size_of: Callable[[Any], int] = lambda _: 0
) -> Callable[[Callable[[Key], Result]], Callable[[Key], Result]]:
    """Keeps the results of a function whose one argument is a text, or a tuple of texts.

    An entry counts as `growth` bytes for each byte of its key, and `size_of` its result besides.
    """

    def decorate(compute: Callable[[Key], Result]) -> Callable[[Key], Result]:
        return _Results(compute, max_bytes, growth, size_of).__getitem__

    return decorate


class _Results(SharedCache):
    # A class for each function would be a reference cycle, and keep a replaced policy in memory.
    def __init__(
        self,
        compute: Callable[[Any], Any],
        max_bytes: int,
        growth: int,
        size_of: Callable[[Any], int],
    ) -> None:
        super().__init__(max_bytes)
        self._compute, self._growth, self._size_of = compute, growth, size_of

    def __missing__(self, key: Hashable) -> Any:
        if (size := _key_size(key)) > LONG_TEXT:
            before_long_work()
        result = self._compute(key)
        self.put(key, result, _BYTES_PER_ENTRY + size * self._growth + self._size_of(result))
        return result


def _key_size(key: object) -> int:
    return getsizeof(key) + (sum(map(_key_size, key)) if isinstance(key, tuple) else 0)
