"""Loads bundles, and keeps what is served in step with them.

A half-written bundle is often a valid, weaker one. So a load counts, whether it succeeds or
fails, only if no source changed from the start of a quiet period to the end of the compile.

Sources are polled. Change notifications miss network file systems, some container mounts, and
the replacement of the watched folder itself.
"""

import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from math import inf
from threading import Event, Lock, Thread
from typing import Protocol

import structlog

from regate.bundles import BundleFiles
from regate.rego.errors import INTERNAL_ERROR, RegoError
from regate.store.live import LivePolicy
from regate.store.replica import Journal, Reload
from regate.store.retire import retire
from regate.store.snapshot import Snapshot, SnapshotBuilder
from regate.store.sources import BundleSource
from regate.store.writes import Refusal, Write, WriteError

_POLL_SECONDS = 0.1
# A bundle of very many files is polled less often, to stay within this share of a core.
_POLL_CPU_SHARE = 0.1
_RETRY_SECONDS = 3.0

log = structlog.get_logger()


class PassingError(RegoError):
    """A load failed for a reason outside the bundles, so the same ones are tried again."""


class Gate(Protocol):
    """Has a say in each new revision. It is called on the thread that loads."""

    def prepare(self, snapshot: Snapshot) -> None:
        """Return once the revision may go live, or raise `RegoError` to fail its load."""

    def went_live(self, snapshot: Snapshot) -> None:
        """The revision now serves. Not every one that was prepared gets this far."""


class Reloader:
    def __init__(
        self,
        sources: Sequence[BundleSource],
        builder: SnapshotBuilder,
        *,
        quiet_seconds: float,
        gates: Sequence[Gate] = (),
        journal: Journal | None = None,
        role: str | None = None,
    ) -> None:
        """A `role` marks the log records of a policy other than the one that is served."""
        self._log = log.bind(role=role) if role else log
        self.journal = journal
        self._read: list[BundleFiles] = []  # for the journal, by the latest load
        self._gates = gates
        self._sources = sources
        self._builder = builder
        self._quiet_seconds = quiet_seconds
        self._loaded: Hashable = None  # the fingerprint at the last load that counted
        self._retry_at = inf
        self._stopped = Event()
        self._changing = Lock()  # a reload and a write each build on the live snapshot
        self.busy = False  # while true, memory may hold two revisions

    def load(self) -> LivePolicy:
        """The first load. Raises `RegoError`."""
        while (settled := self._settled()) is None or not (snapshot := self._load(settled, None)):
            self._log.warning("waiting for the bundles to stop changing")
        self._note(Reload(self._read), snapshot)
        self._log.info("policy loaded", revision=snapshot.revision)
        for gate in self._gates:
            gate.went_live(snapshot)
        return LivePolicy(snapshot)

    @contextmanager
    def following(self, live: LivePolicy) -> Iterator[None]:
        """Reload in the background. Leaving does not wait for a compile under way."""
        Thread(target=self._follow, args=(live,), name="regate-reload", daemon=True).start()
        try:
            yield
        finally:
            self._stopped.set()

    def write(self, live: LivePolicy, write: Write) -> None:
        """Make a client's change live. Raises `WriteError` or `RegoError`, and changes nothing."""
        with self._changing:
            if self._stopped.is_set():
                raise WriteError(Refusal.FORBIDDEN, "the policy is frozen")
            snapshot = self._builder.after(live.snapshot, write)
            self._note(write, snapshot)
            live.snapshot = snapshot
            live.refresh_warnings()

    def freeze(self) -> None:
        """Accept no more changes, from the sources or from clients."""
        self._stopped.set()

    def _follow(self, live: LivePolicy) -> None:
        pause = _POLL_SECONDS
        while not self._stopped.wait(pause):
            try:
                started = time.thread_time()
                self.busy = self._fingerprint() != self._loaded or time.monotonic() > self._retry_at
                pause = max(_POLL_SECONDS, (time.thread_time() - started) / _POLL_CPU_SHARE)
                if self.busy:
                    self._reload(live)
            except PassingError as error:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
                if not (live.status.failure and live.status.failure.message == str(error)):
                    self._report(live, error)
            except RegoError as error:
                self._report(live, error)
            except Exception as error:  # reloading must outlive any one fault
                self._report(live, RegoError(INTERNAL_ERROR, f"the load failed: {error!r}"))

    def _reload(self, live: LivePolicy) -> None:
        if (fingerprint := self._settled()) is None:
            return
        with self._changing:
            snapshot = self._load(fingerprint, live.snapshot)
            if snapshot is None or self._stopped.is_set():
                return
            replaced: list[object] = [] if snapshot is live.snapshot else [live.snapshot]
            if replaced:
                self._note(Reload(self._read), snapshot)
            if replaced or live.status.failure:
                live.publish(snapshot)
                self._log.info("policy reloaded", revision=snapshot.revision)
        if replaced:
            for gate in self._gates:
                gate.went_live(snapshot)
            retire(replaced)
            if self.journal:
                self.journal.wait_for_replicas()

    def _note(self, change: Reload | Write, snapshot: Snapshot) -> None:
        if self.journal:
            self.journal.note(change, snapshot.overlay)

    def _settled(self) -> Hashable | None:
        """The fingerprint, if it stays the same through the quiet period."""
        before = self._fingerprint()
        time.sleep(self._quiet_seconds)
        return before if self._fingerprint() == before else None

    def _load(self, before: Hashable, previous: Snapshot | None) -> Snapshot | None:
        """None if the sources have changed since they had that fingerprint."""
        try:
            contents = [source.read() for source in self._sources]
            self._read = contents if self.journal else []
            snapshot = self._builder.build(contents, previous)
            for gate in self._gates if snapshot is not previous else ():
                gate.prepare(snapshot)
        except Exception:
            if self._accept(before):
                raise
            return None
        return snapshot if self._accept(before) else None

    def _accept(self, fingerprint: Hashable) -> bool:
        """Note a load as done, if the sources are still as it found them."""
        if self._fingerprint() != fingerprint:
            return False
        self._loaded, self._retry_at = fingerprint, inf
        return True

    def _fingerprint(self) -> Hashable:
        return tuple(source.fingerprint() for source in self._sources)

    def _report(self, live: LivePolicy, error: RegoError) -> None:
        self._log.error(
            "reload failed; the last good revision keeps serving",
            revision=live.status.revision,
            code=error.code,
            error=str(error),
        )
        live.report_failure(error)
