"""Keeps a credential until shortly before it expires."""

from collections.abc import Callable
from threading import Lock
from time import monotonic, time
from typing import Generic, TypeVar

from regate.compat.forks import call_after_fork
from regate.net.services import ServiceError

Kept = TypeVar("Kept")

_MARGIN_SECONDS = 60.0


class Cache(Generic[Kept]):
    """Threads that ask together share one fetch. A pickled or copied cache is empty."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._kept: tuple[Kept, float] | None = None  # with the time to renew it
        call_after_fork(self._unlock)

    def _unlock(self) -> None:
        self._lock = Lock()

    def __reduce__(self) -> tuple[type["Cache[Kept]"], tuple[()]]:
        return Cache, ()

    def get(self, fetch: Callable[[float], tuple[Kept, float]], deadline: float) -> Kept:
        """`fetch` takes the deadline, and gives a credential with its lifetime in seconds."""
        if not self._lock.acquire(timeout=max(deadline - monotonic(), 0)):
            raise ServiceError("timed out waiting for credentials")
        try:
            # The wall clock, since the monotonic one stops while a machine is suspended.
            kept, now = self._kept, time()
            if kept is None or now >= kept[1]:
                credential, lifetime = fetch(deadline)
                self._kept = kept = credential, now + max(lifetime - _MARGIN_SECONDS, lifetime / 2)
            return kept[0]
        finally:
            self._lock.release()

    def clear(self) -> None:
        self._kept = None
