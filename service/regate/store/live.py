"""The snapshot being served, and the outcome of the latest load."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain

from regate.logs import Logger
from regate.store.snapshot import Snapshot
from regate.store.status import BundleStatus, LoadFailure, Status
from regate.store.topic import Topic

log = Logger()


class PolicyStore:
    """Any thread may read it. Read `snapshot` once for a whole request."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.statuses = Topic(lambda: self.status)
        self._outside: dict[str, tuple[str, ...]] = {}  # warnings, by what gave them
        self.status = replace(_status_of(snapshot), warnings=snapshot.warnings)

    def serve(self, snapshot: Snapshot, failure: LoadFailure | None) -> None:
        """Serve this snapshot from now on, and say whether a newer one has failed to load."""
        with self.statuses.lock:
            is_same_load = snapshot.bundles is self.snapshot.bundles
            status = (
                self.status
                if is_same_load
                else replace(_status_of(snapshot), plugins=self.status.plugins)
            )
            self.snapshot, warnings = (
                snapshot,
                (*snapshot.warnings, *chain(*self._outside.values())),
            )
            if (failure, warnings) != (status.failure, status.warnings):
                status = replace(status, failure=failure, warnings=warnings)
            self.set_status(status)

    def set_warnings(self, origin: str, warnings: Iterable[str]) -> None:
        with self.statuses.lock:
            self._outside[origin] = tuple(warnings)
            self.serve(self.snapshot, self.status.failure)

    def set_plugins(self, plugins: Mapping[str, bool]) -> None:
        with self.statuses.lock:
            self.set_status(replace(self.status, plugins=plugins))

    def set_status(self, status: Status) -> None:
        with self.statuses.lock:
            if status is not self.status and status != self.status:
                self.status = status
                self.statuses.publish(status)

    async def status_after(self, seen: Status) -> Status:
        """The latest status, as soon as it is another than `seen`."""
        loop, changed = asyncio.get_running_loop(), asyncio.Event()

        def note(status: Status) -> None:
            if status is not seen:
                loop.call_soon_threadsafe(changed.set)

        with self.statuses.subscribed(note):
            await changed.wait()
        return self.status


def _status_of(snapshot: Snapshot) -> Status:
    bundles = tuple(
        BundleStatus(name=each.name, revision=each.revision, digest=each.digest, roots=each.roots)
        for each in snapshot.bundles
    )
    return Status(revision=snapshot.revision, bundles=bundles, loaded_at=datetime.now(UTC))


def warning_logger() -> Callable[[Status], None]:
    """A subscriber that logs each warning as it appears."""
    known: set[str] = set()

    def log_new(status: Status) -> None:
        for warning in (each for each in status.warnings if each not in known):
            log.warning("policy is not fully enforced", reason=warning)
        known.clear()
        known.update(status.warnings)

    return log_new
