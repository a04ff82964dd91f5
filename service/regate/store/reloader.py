"""Compiles what the sources offer, aside from the decisions, and then swaps it in."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from threading import Event, Lock
from typing import TypeAlias

import structlog

from regate.rego.errors import INTERNAL_ERROR, RegoError
from regate.store.live import LoadFailure, PolicyStore
from regate.store.replica import Journal, Reload
from regate.store.retire import retire
from regate.store.snapshot import Snapshot, SnapshotBuilder
from regate.store.sources import Offer, Source
from regate.store.writes import Write
from regate.tasks import Backoff, start_thread

DOWNLOAD_ERROR = "bundle_download_error"

_LONGEST_RETRY_SECONDS = 5.0

Hook: TypeAlias = Callable[[Snapshot], object]

log = structlog.get_logger()


class Reloader:
    """Each of `checks` may hold a revision back, or reject it by raising `RegoError`.

    A `role` marks the log records of a policy other than the one that is served.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        builder: SnapshotBuilder,
        *,
        checks: Sequence[Hook] = (),
        on_live: Sequence[Hook] = (),
        has_replicas: bool = False,
        role: str | None = None,
    ) -> None:
        self.store = PolicyStore(builder.build([]))  # empty until the first load
        self.journal = Journal(self.store.snapshot) if has_replicas else None
        self.is_busy = False  # while true, memory may hold two revisions
        self._sources = sources
        self._builder = builder
        self._checks, self._on_live = checks, on_live
        self._log = log.bind(role=role) if role else log
        self._live: list[Offer] = []  # one for each source, once anything is live
        self._failure: LoadFailure | None = None  # of the last load
        self._replaced: list[object] = []
        self._changing = Lock()  # a reload and a write each build on the live snapshot
        self._changed, self._stopped = Event(), Event()

    def load(self, *, may_fall_back: bool = False) -> None:
        """The first load. Raises `RegoError`."""
        while True:
            offers = [source.open() for source in self._sources]
            try:
                if self._try(offers):
                    break
            except RegoError:
                if not (may_fall_back and self._fall_back(offers)):
                    raise
                break
            self._log.warning("waiting for the bundles to stop changing")
        self._log.info("policy loaded", revision=self.store.snapshot.revision)
        self._after_swap()

    def follow(self, after_reload: Callable[[], object] = lambda: None) -> None:
        """Reload in the background, until `stop`. The next reload waits for `after_reload`."""
        for source in self._sources:
            watch = partial(source.watch, self._changed.set, self._stopped)
            start_thread("source", watch, self._stopped)
        start_thread("reload", lambda: self._follow(after_reload), self._stopped)

    def stop(self) -> None:
        """It does not wait for a compile under way, whose result is dropped."""
        self._stopped.set()
        self._changed.set()

    def write(self, write: Write) -> None:
        """Make a client's change live. Raises `WriteError` or `RegoError`, and changes nothing."""
        with self._changing:
            snapshot = self._builder.after(self.store.snapshot, write)
            if self.journal:
                self.journal.note(write, snapshot)
            self._serve(snapshot)

    def _fall_back(self, offers: list[Offer]) -> bool:
        earlier = [s.fall_back() or offer for s, offer in zip(self._sources, offers, strict=True)]
        with suppress(RegoError):
            return earlier != offers and self._try(earlier)
        return False

    def _follow(self, after_reload: Callable[[], object]) -> None:
        tried, backoff, retry_in = self._live, Backoff(_LONGEST_RETRY_SECONDS), None
        while not self._stopped.is_set():
            self._changed.clear()
            wanted = self._wanted()
            if wanted is not None and (wanted != tried or retry_in is not None):
                if wanted != tried:
                    backoff.reset()
                self.is_busy = True
                is_final = self._reload(wanted, is_retry=wanted == tried)
                tried, retry_in = wanted, None if is_final else backoff.next_pause()
                if self._after_swap():
                    after_reload()
                self.is_busy = False
            with self._changing:
                self._serve(self.store.snapshot)
            self._changed.wait(retry_in)

    def _wanted(self) -> list[Offer] | None:
        offers = [source.offer for source in self._sources if source.offer]
        return offers if len(offers) == len(self._sources) else None

    def _reload(self, wanted: list[Offer], *, is_retry: bool) -> bool:
        """False if the same offers are worth another try."""
        had_failed, before = self._failure is not None, self.store.snapshot.bundles
        try:
            is_final = self._try(wanted)
            if is_final and (had_failed or self.store.snapshot.bundles is not before):
                self._log.info("policy reloaded", revision=self.store.snapshot.revision)
        except RegoError as error:
            self._fail(error, is_retry=is_retry)
            is_final = not any(each.is_transient for each in error.errors)
        except Exception as error:  # such as a lack of memory
            self._fail(RegoError(INTERNAL_ERROR, f"the load failed: {error!r}"), is_retry=is_retry)
            is_final = False
        if self._live != wanted:
            self._load_separately(wanted)
        return is_final

    def _load_separately(self, wanted: list[Offer]) -> None:
        """A broken bundle must not keep the changes of another from going live."""
        groups: dict[int | None, set[int]] = {}
        for index, (source, live) in enumerate(zip(self._sources, self._live, strict=False)):
            if live is not wanted[index]:
                groups.setdefault(index if source.is_independent else None, set()).add(index)
        for group in groups.values() if len(groups) > 1 else ():
            offers = [wanted[i] if i in group else live for i, live in enumerate(self._live)]
            with suppress(RegoError):
                if self._try(offers, is_partial=True):
                    self._log.info("policy reloaded", revision=self.store.snapshot.revision)

    def _try(self, offers: list[Offer], *, is_partial: bool = False) -> bool:
        """Load these offers. False if a source has changed meanwhile, so that nothing counts."""
        new = {i: offer for i, offer in enumerate(offers) if offer not in self._live}
        # Bundles that go live together must all be at rest, even those that look unchanged.
        together = any(not self._sources[index].is_independent for index in new)

        def is_confirmed() -> bool:
            pairs = zip(self._sources, offers, strict=True)
            return not together or all(source.confirm(offer) for source, offer in pairs)

        with self._changing:
            previous = self.store.snapshot
            try:
                files = {index: offer.read() for index, offer in new.items()}
                contents = [files.get(i) or previous.bundles[i] for i in range(len(offers))]
                snapshot = self._builder.build(contents, previous)
                for check in self._checks if snapshot is not previous or not self._live else ():
                    check(snapshot)
            except Exception:
                if is_confirmed():
                    raise
                return False
            if self._stopped.is_set() or not is_confirmed():
                return False
            if snapshot is not previous:
                self._replaced.append(previous)
                if self.journal:
                    self.journal.note(Reload(files), snapshot)
            self._live, self._failure = offers, self._failure if is_partial else None
            self._serve(snapshot)
        for index, offer in new.items():
            self._sources[index].went_live(offer)
        return True

    def _after_swap(self) -> bool:
        """True if there was one."""
        if not self._replaced:
            return False
        for hook in self._on_live:
            hook(self.store.snapshot)
        retire(self._replaced)
        return True

    def _fail(self, error: RegoError, *, is_retry: bool) -> None:
        if is_retry and self._failure and self._failure.message == str(error):
            return
        self._failure = _failure_of(error)
        self._log.error(
            "reload failed; the last good revision keeps serving",
            revision=self.store.snapshot.revision,
            code=error.code,
            error=str(error),
        )

    def _serve(self, snapshot: Snapshot) -> None:
        """The status shows the last load's failure or, without one, the sources' problems."""
        failure, shown = self._failure, self.store.status.failure
        if not failure and (problems := [each.problem for each in self._sources if each.problem]):
            failure = _failure_of(RegoError(DOWNLOAD_ERROR, "\n".join(problems)))
            failure = shown if shown and shown.message == failure.message else failure
        self.store.serve(snapshot, failure)


def _failure_of(error: RegoError) -> LoadFailure:
    return LoadFailure(code=error.code, message=str(error), failed_at=datetime.now(UTC))
