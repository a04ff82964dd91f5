"""A bundle on a server, as a source: polled on a thread of its own, and cached on disk."""

import random
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from threading import Event, Lock, Thread
from time import monotonic

import structlog

from regate.bundles import BundleError, BundleFiles
from regate.bundles.remote.cache import BundleCache
from regate.bundles.remote.download import Download, Downloader, Remote
from regate.store.snapshot import Snapshot

_FIRST_RETRY_SECONDS = 0.1
# A server that answers a long poll at once, with nothing new, is asked no more often than this.
_IDLE_LONG_POLL_SECONDS = 1.0

log = structlog.get_logger()


@dataclass(frozen=True, slots=True, kw_only=True)
class Polling:
    min_seconds: float
    max_seconds: float
    long_seconds: float = 0  # how long the server may hold a request

    def pause(self, failures: int) -> float:
        """Random, so that a fleet that started together does not go on asking together."""
        if not failures:
            return random.uniform(self.min_seconds, self.max_seconds)
        ceiling = min(self.max_seconds, _FIRST_RETRY_SECONDS * 2 ** min(failures, 32))
        return random.uniform(ceiling / 2, ceiling)


class RemoteSource:
    """A `BundleSource`, and the `Gate` through which it learns what is fit to cache.

    Once it is open, `read` never fails: a download that does is only noted in `problem`, so that
    one server's fault holds back no other bundle.
    """

    def __init__(self, remote: Remote, polling: Polling, cache: BundleCache | None) -> None:
        self.name = remote.name
        self.problem: str | None = None  # why the last download failed
        self._downloader = Downloader(remote)
        self._polling = polling
        self._cache = cache
        self._stopped = Event()
        self._offers = _Offers()
        self._saving = Lock()
        self._live_digest = ""
        self._saved: Download | None = None

    def open(self, *, patience: float, compiles: Callable[[BundleFiles], bool] | None) -> None:
        """Get a first bundle: the server's, or else the cache's. Raises `BundleError`.

        If the server's fails `compiles`, the cache's goes first, and the server's follows it.
        """
        deadline, failures = monotonic() + patience, 0
        while True:
            try:
                fresh = self._downloader.download()
                break
            except BundleError as error:
                if cached := self._cached():
                    self._note(str(error))
                    self._start_from(cached)
                    return
                if monotonic() >= deadline:
                    raise
                self._note(str(error))
                failures += 1
                self._stopped.wait(min(self._pause(failures, None), deadline - monotonic()))
        self._note(None)
        cached = self._cached() if compiles else None
        is_new = cached and cached.files.digest != fresh.files.digest
        if cached and compiles and is_new and not compiles(fresh.files):
            self._start_from(cached)
        self._offers.put(fresh)

    def follow(self) -> None:
        Thread(target=self._poll, name="regate-download", daemon=True).start()

    def close(self) -> None:
        self._stopped.set()

    def fingerprint(self) -> Hashable:
        return self._offers.number()

    def read(self) -> BundleFiles:
        return self._offers.take().files

    def offer_again(self) -> None:
        self._offers.repeat()

    def prepare(self, snapshot: Snapshot) -> None:
        pass

    def went_live(self, snapshot: Snapshot) -> None:
        taken = self._offers.taken
        if taken and any(bundle.digest == taken.files.digest for bundle in snapshot.bundles):
            self._live_digest = taken.files.digest
            self._save_if_live(taken)

    def _poll(self) -> None:
        failures, latest = int(self.problem is not None), self._offers.newest
        pause = self._pause(failures, idle_seconds=None)
        while not self._stopped.wait(pause):
            started, before = monotonic(), latest
            try:
                wait = self._polling.long_seconds if self._downloader.long_polls else 0
                latest = self._downloader.download(0 if failures else wait)
                failures = 0
                if latest is not before:
                    self._offers.put(latest)
                # The same files may come with a new signature, which starts no load.
                self._save_if_live(latest)
                self._note(None)
            except Exception as error:  # polling must outlive any one fault
                failures += 1
                is_known = isinstance(error, BundleError)
                self._note(str(error) if is_known else f"{self.name}: {type(error).__name__}")
            pause = self._pause(failures, monotonic() - started if latest is before else None)

    def _pause(self, failures: int, idle_seconds: float | None) -> float:
        if failures or not (self._polling.long_seconds and self._downloader.long_polls):
            return max(self._polling.pause(failures), self._downloader.retry_after)
        return 0 if idle_seconds is None else max(0, _IDLE_LONG_POLL_SECONDS - idle_seconds)

    def _note(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.error("bundle download failed", bundle=self.name, error=problem)
        elif self.problem and not problem:
            log.info("bundle download recovered", bundle=self.name)
        self.problem = problem

    def _cached(self) -> Download | None:
        try:
            return self._cache.load() if self._cache else None
        except BundleError as error:
            log.warning("the cached bundle was refused", bundle=self.name, error=str(error))
            return None

    def _start_from(self, cached: Download) -> None:
        log.warning("starting from the cached bundle", bundle=self.name)
        self._saved = cached
        self._offers.put(cached)

    def _save_if_live(self, download: Download) -> None:
        with self._saving:
            is_due = download is not self._saved and download.files.digest == self._live_digest
            if not (self._cache and is_due):
                return
            self._saved = download
            try:
                self._cache.save(download)
            except BundleError as error:
                log.warning("the bundle could not be cached", bundle=self.name, error=str(error))


class _Offers:
    """Hands downloads to the reloader, one load at a time.

    The reloader drops a load if a source changes under it, so a server that published faster than
    a compile would starve it. An offer therefore stands until it has been taken and its number
    confirmed, and only then does the newest download take its place.
    """

    def __init__(self) -> None:
        self.newest: Download | None = None
        self.taken: Download | None = None
        self._lock = Lock()
        self._offer: Download | None = None
        self._number = 0
        self._is_due = False
        self._is_taken = False
        self._is_done = False

    def put(self, download: Download) -> None:
        with self._lock:
            self.newest = download
            if self._offer is None:
                self._offer = download
            else:
                self._is_due = True

    def repeat(self) -> None:
        with self._lock:
            self._is_due = True

    def number(self) -> int:
        with self._lock:
            if self._is_done and self._is_due:
                self._offer, self._number = self.newest, self._number + 1
                self._is_due = self._is_taken = False
            self._is_done = self._is_taken
            return self._number

    def take(self) -> Download:
        with self._lock:
            assert self._offer is not None, "the source is not open"
            self.taken, self._is_taken, self._is_done = self._offer, True, False
            return self._offer
