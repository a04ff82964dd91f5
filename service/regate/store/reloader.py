"""Compiles what the sources offer, aside from the decisions, and then swaps it in."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from threading import Event, Lock
from time import time_ns
from typing import TypeAlias

from regate.logs import Logger
from regate.rego.errors import INTERNAL_ERROR, RegoError
from regate.store.live import PolicyStore
from regate.store.loose import LooseFiles
from regate.store.replica import Journal, Reload, resolved
from regate.store.retire import retire
from regate.store.snapshot import Content, Snapshot, SnapshotBuilder
from regate.store.sources import LooseSource, Offer, Source
from regate.store.status import LoadFailure
from regate.store.writes import Write
from regate.tasks import Backoff, start_thread

DOWNLOAD_ERROR = "bundle_download_error"

_LONGEST_RETRY_SECONDS = 5.0

Hook: TypeAlias = Callable[[Snapshot], object]
Offers: TypeAlias = dict[Source, Offer]  # in the order of the sources

log = Logger()


class Reloader:
    """Each of `checks` may hold a revision back, or reject it by raising `RegoError`.

    `on_news` is told whenever a source or a load may have something new to report. A `role` marks
    the log records of a policy other than the one that is served.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        builder: SnapshotBuilder,
        *,
        checks: Sequence[Hook] = (),
        on_live: Sequence[Hook] = (),
        on_news: Callable[[], object] = lambda: None,
        needs_all: bool = True,  # or else it serves what it has while a download is awaited
        has_replicas: bool = False,
        has_secrets: bool = False,  # so that no error may quote a line of the policy
        role: str | None = None,
    ) -> None:
        self.store = PolicyStore(builder.build([]))  # empty until the first load
        self.journal = Journal(self.store.snapshot) if has_replicas else None
        self.is_busy = False  # while true, memory may hold two revisions
        self.sources = sources
        self.live: Offers = {}
        self._builder = builder
        self._checks, self._on_live, self._on_news = checks, on_live, on_news
        self._needs_all, self._has_secrets = needs_all, has_secrets
        self._log = log.bind(role=role) if role else log
        self._loose: LooseFiles | None = None
        self._failure: LoadFailure | None = None  # of the last load
        self._replaced: list[object] = []
        self._changing = Lock()  # a reload and a write each build on the live snapshot
        self.following = Lock()  # whoever holds it finds no reload half done
        self._changed, self._stopped = Event(), Event()
        self._watching: dict[Source, Event] = {}  # each with what stops it

    def load(self, *, may_fall_back: bool = False) -> None:
        """The first load. Raises `RegoError`."""
        needed = [
            each
            for each in self.sources
            if self._needs_all or each.is_required or not each.is_independent
        ]
        while True:
            offers = {source: source.open() for source in needed}
            try:
                if self._try(offers):
                    break
            except RegoError:
                if not (may_fall_back and self._fall_back(offers)):
                    raise
                break
            self._log.warning("waiting for the bundles to stop changing")
        self._log.info("policy loaded", revision=self.store.snapshot.revision)
        for source in self.sources:
            source.offer = source.offer or source.fall_back()
        if not self._needs_all and (wanted := self._wanted()) and wanted != self.live:
            self._reload(wanted, is_retry=False)
        self._after_swap()

    def follow(self, after_reload: Callable[[], object] = lambda: None) -> None:
        """Reload in the background, until `stop`. The next reload waits for `after_reload`."""
        start_thread("reload", lambda: self._follow(after_reload), self._stopped)

    def forget_threads(self) -> None:
        """In the child of a fork that was made while `following` was held. Then `follow` again."""
        self._changed, self._stopped, self._watching = Event(), Event(), {}

    def replace_sources(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self._changed.set()

    def stop(self) -> None:
        """It does not wait for a compile under way, whose result is dropped."""
        for event in (self._stopped, self._changed, *self._watching.values()):
            event.set()

    def write(self, write: Write) -> None:
        """Make a client's change live. Raises `WriteError` or `RegoError`, and changes nothing."""
        with self._changing:
            snapshot = self._builder.after(self.store.snapshot, write)
            if self.journal:
                self.journal.note(write, snapshot)
            self._serve(snapshot)

    def _fall_back(self, offers: Offers) -> bool:
        earlier = {source: source.fall_back() or offer for source, offer in offers.items()}
        with suppress(RegoError):
            return earlier != offers and self._try(earlier)
        return False

    def _follow(self, after_reload: Callable[[], object]) -> None:
        tried, backoff, retry_in = self.live, Backoff(_LONGEST_RETRY_SECONDS), None
        while not self._stopped.is_set():
            with self.following:
                self._changed.clear()
                self._watch_sources()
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
                self._on_news()
            self._changed.wait(retry_in)
        self.stop()

    def _watch_sources(self) -> None:
        sources = self.sources
        for source in self._watching.keys() - sources:
            self._watching.pop(source).set()
        for source in (each for each in sources if each not in self._watching):
            stopped = self._watching[source] = Event()
            start_thread("source", partial(source.watch, self._changed.set, stopped), stopped)

    def _wanted(self) -> Offers | None:
        sources = self.sources
        offers = {source: offer for source in sources if (offer := source.offer)}
        missing = [source for source in sources if source not in offers]
        # A bundle that takes the place of another gets one try before the other is dropped.
        is_replacing = self.live.keys() - sources and not all(each.problem for each in missing)
        return None if is_replacing or (missing and self._needs_all and not self.live) else offers

    def _reload(self, wanted: Offers, *, is_retry: bool) -> bool:
        """False if the same offers are worth another try."""
        had_failed, error = self._failure is not None, None
        try:
            is_final = self._try(wanted)
        except RegoError as rejection:
            error, is_final = rejection, not any(each.is_transient for each in rejection.errors)
        except Exception as fault:  # such as a lack of memory
            error, is_final = RegoError(INTERNAL_ERROR, f"the load failed: {fault!r}"), False
        if error:
            self._fail(error, is_retry=is_retry)
            self._load_separately(wanted, error)
        elif is_final and (had_failed or self._replaced):
            self._log.info("policy reloaded", revision=self.store.snapshot.revision)
        return is_final

    def _load_separately(self, wanted: Offers, error: RegoError) -> None:
        """A broken bundle must not keep the changes of another from going live."""
        groups: dict[Source | None, Offers] = {}
        for source, offer in wanted.items():
            if self.live.get(source) is not offer:
                groups.setdefault(source if source.is_independent else None, {})[source] = offer
        for group in groups.values():
            offers = self.live | group
            try:
                if len(groups) == 1:
                    raise error
                if self._try(
                    {each: offers[each] for each in wanted if each in offers}, is_partial=True
                ):
                    self._log.info("policy reloaded", revision=self.store.snapshot.revision)
            except RegoError as rejection:
                for source in group:
                    source.rejection = rejection.with_traceback(None)
                    source.history.failures += 1

    def _try(self, offers: Offers, *, is_partial: bool = False) -> bool:
        """Load these offers. False if a source has changed meanwhile, so that nothing counts."""
        is_first = not self.live
        known = {offer: index for index, offer in enumerate(_of_bundles(self.live))}
        new = {source: offer for source, offer in offers.items() if offer not in self.live.values()}
        # Bundles that go live together must all be at rest, even those that look unchanged.
        together = any(not source.is_independent for source in new)

        def is_confirmed() -> bool:
            return not together or all(source.confirm(offer) for source, offer in offers.items())

        with self._changing:
            previous, loose, written = self.store.snapshot, self._loose, None
            try:
                contents: dict[Offer, Content | int] = dict(known)
                for offer in new.values():
                    if isinstance(content := offer.read(), LooseFiles):
                        loose, written = content, content.over(previous.written(), loose)
                    else:
                        contents[offer] = content
                change = [contents[offer] for offer in _of_bundles(offers)]
                snapshot = self._builder.build(
                    resolved(change, previous.bundles), previous, written
                )
                for check in self._checks if snapshot is not previous or is_first else ():
                    check(snapshot)
            except Exception as error:
                if self._has_secrets and isinstance(error, RegoError):
                    for each in error.errors:
                        each.shows_source = False
                if is_confirmed():
                    raise
                return False
            if self._stopped.is_set() or not is_confirmed():
                return False
            if snapshot is not previous:
                self._replaced.append(previous)
                if self.journal:
                    self.journal.note(Reload.of(change, written), snapshot)
            self.live, self._loose = offers, loose
            self._failure = self._failure if is_partial else None
            self._serve(snapshot)
            if loose:
                self.store.set_warnings("files", loose.warnings(snapshot.bundles))
        bundles = dict(zip(_of_bundles(offers), snapshot.bundles, strict=True))
        for source, offer in new.items():
            source.rejection, history = None, source.history
            history.loads, history.activated_at = history.loads + 1, time_ns()
            history.revision = bundles[offer].manifest.revision if offer in bundles else ""
            source.went_live(offer)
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
        if not failure and (problems := [each.problem for each in self.sources if each.problem]):
            failure = _failure_of(RegoError(DOWNLOAD_ERROR, "\n".join(problems)))
            failure = shown if shown and shown.message == failure.message else failure
        self.store.serve(snapshot, failure)


def _of_bundles(offers: Offers) -> list[Offer]:
    return [offer for source, offer in offers.items() if not isinstance(source, LooseSource)]


def _failure_of(error: RegoError) -> LoadFailure:
    return LoadFailure(code=error.code, message=str(error), failed_at=datetime.now(UTC))
