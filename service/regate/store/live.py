"""The snapshot being served, and the outcome of the latest load."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from threading import Lock

import structlog

from regate.rego.errors import RegoError
from regate.store.snapshot import Snapshot

log = structlog.get_logger()


@dataclass(frozen=True, slots=True, kw_only=True)
class BundleStatus:
    name: str
    revision: str
    digest: str
    roots: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class LoadFailure:
    code: str
    message: str
    failed_at: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerStatus:
    pid: int  # 0 while it waits to be replaced
    serving: bool
    restarts: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    """Plain facts only, so that holding one keeps no old policy in memory."""

    revision: str
    bundles: tuple[BundleStatus, ...]
    loaded_at: datetime
    failure: LoadFailure | None = None
    warnings: tuple[str, ...] = ()  # why the policy may not be fully enforced
    workers: tuple[WorkerStatus, ...] = ()  # none if there is a single process


class LivePolicy:
    """One thread publishes, and any may read. Read `snapshot` once for a whole request."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._others: dict[str, tuple[str, ...]] = {}  # warnings, by what gave them
        self.status = replace(_status_of(snapshot), warnings=self._warnings())
        self._listeners: list[Callable[[Status], object]] = []
        self._lock = Lock()

    def publish(self, snapshot: Snapshot) -> None:
        """Serve this snapshot from now on, and forget any failure."""
        status = self.status if snapshot is self.snapshot else _status_of(snapshot)
        self.snapshot = snapshot
        self._announce(lambda _: replace(status, failure=None, warnings=self._warnings()))

    def report_failure(self, error: RegoError) -> None:
        failure = LoadFailure(code=error.code, message=str(error), failed_at=datetime.now(UTC))
        self._announce(lambda old: replace(old, failure=failure))

    def set_warnings(self, origin: str, warnings: Iterable[str]) -> None:
        self._others = self._others | {origin: tuple(warnings)}
        self.refresh_warnings()

    def refresh_warnings(self) -> None:
        self._announce(lambda old: replace(old, warnings=self._warnings()))

    def _warnings(self) -> tuple[str, ...]:
        own = (warning.one_line() for warning in self.snapshot.warnings)
        return (*own, *(text for each in self._others.values() for text in each))

    def adopt(self, status: Status) -> None:
        """Take the status of the process that loads the policy."""
        self._announce(lambda _: status)

    @contextmanager
    def listening(self, listener: Callable[[Status], object]) -> Iterator[None]:
        """Call the listener, on the writer's thread, with each new status. It must be quick."""
        with self._lock:
            self._listeners.append(listener)
        try:
            yield
        finally:
            with self._lock:
                self._listeners.remove(listener)

    async def status_after(self, seen: Status) -> Status:
        """The latest status, as soon as it is another than `seen`."""
        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        with self.listening(lambda _: loop.call_soon_threadsafe(changed.set)):
            if self.status is seen:
                await changed.wait()
        return self.status

    def _announce(self, change: Callable[[Status], Status]) -> None:
        with self._lock:
            if (status := change(self.status)) != self.status:
                self.status = status
                for listener in self._listeners:
                    listener(status)


def _status_of(snapshot: Snapshot) -> Status:
    bundles = tuple(
        BundleStatus(name=each.name, revision=each.revision, digest=each.digest, roots=each.roots)
        for each in snapshot.bundles
    )
    return Status(revision=snapshot.revision, bundles=bundles, loaded_at=datetime.now(UTC))


def warning_logger(**fields: str) -> Callable[[Status], None]:
    """A listener that logs each warning as it appears."""
    known: set[str] = set()

    def log_new(status: Status) -> None:
        for warning in (each for each in status.warnings if each not in known):
            log.warning("policy is not fully enforced", reason=warning, **fields)
        known.clear()
        known.update(status.warnings)

    return log_new
