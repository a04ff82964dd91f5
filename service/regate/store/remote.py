"""The source for a bundle on a server: polled, and cached on disk."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from time import monotonic, sleep, time_ns

from regate.bundles import BundleError
from regate.bundles.remote.cache import BundleCache
from regate.bundles.remote.download import Download, Downloader, Remote
from regate.logs import Logger
from regate.store.sources import Offer, Source
from regate.tasks import Backoff

# A server that answers a long poll at once, with nothing new, is asked no more often than this.
_IDLE_LONG_POLL_SECONDS = 1.0

log = Logger()


@dataclass(frozen=True, slots=True, kw_only=True)
class Polling:
    min_seconds: float
    max_seconds: float
    long_seconds: float = 0  # how long the server may hold a request
    first_seconds: float = 0  # how long to retry at the start, if nothing is cached


class RemoteSource(Source):
    """The version of an offer is its `Download`. When one fails, the offer before it stands."""

    is_independent = True

    def __init__(
        self, remote: Remote, polling: Polling, cache: BundleCache | None, name: str | None = None
    ) -> None:
        super().__init__(name=name or remote.name)
        self._name = remote.name
        self._downloader = Downloader(remote)
        self._polling = polling
        self._backoff = Backoff(polling.max_seconds)
        self._cache = cache
        self._cached: object = None  # the download that is known to be in the cache

    def open(self) -> Offer:
        deadline = monotonic() + self._polling.first_seconds
        while not self.offer:
            try:
                self._download()
            except BundleError as error:
                self.offer = self.fall_back()
                if not self.offer and monotonic() >= deadline:
                    raise
                self._note(str(error))
                if not self.offer:
                    sleep(max(min(self._pause(), deadline - monotonic()), 0))
        return self.offer

    def watch(self, changed: Callable[[], object], stopped: Event) -> None:
        # The last request may be long ago, as in the child of a fork, or may never have been made.
        pause = max(self._pause() - max(time_ns() - self.history.requested_at, 0) / 1e9, 0)
        while not stopped.wait(pause):
            started, before = monotonic(), (self.offer, self.problem)
            try:
                self._download()
            except Exception as error:
                is_known = isinstance(error, BundleError)
                self._note(str(error) if is_known else f"{self._name}: {type(error).__name__}")
                self.offer = self.offer or self.fall_back()
            is_idle = (self.offer, self.problem) == before
            changed()
            pause = self._pause(idle_seconds=monotonic() - started if is_idle else None)

    def fall_back(self) -> Offer | None:
        try:
            cached = self._cached = self._cache.load() if self._cache else None
        except BundleError as error:
            log.warning("the cached bundle was refused", bundle=self._name, error=str(error))
            return None
        return _offer_of(cached) if cached else None

    def went_live(self, offer: Offer) -> None:
        if offer.version is self._cached:
            log.warning("starting from the cached bundle", bundle=self._name)
        elif self._cache and isinstance(offer.version, Download):
            try:
                self._cache.save(offer.version)
            except BundleError as error:
                log.warning("the bundle could not be cached", bundle=self._name, error=str(error))
        self._cached = None

    def _download(self) -> None:
        may_hold = self._downloader.long_polls and not self.problem
        history, started = self.history, monotonic()
        try:
            download = self._downloader.download(self._polling.long_seconds if may_hold else 0)
        except Exception:
            history.failures += 1
            raise
        finally:
            history.requested_at, history.request_seconds = time_ns(), monotonic() - started
            history.http_status = self._downloader.refused_with
        history.answered_at = history.requested_at
        if not (self.offer and self.offer.version is download):
            history.downloaded_at, history.size = history.requested_at, len(download.archives[-1])
            history.is_delta = len(download.archives) > 1
            self.offer = _offer_of(download)
        self._backoff.reset()
        self._note(None)

    def _pause(self, *, idle_seconds: float | None = None) -> float:
        if self.problem:
            return max(self._backoff.next_pause(), self._downloader.retry_after)
        if self._polling.long_seconds and self._downloader.long_polls:
            return 0 if idle_seconds is None else max(0, _IDLE_LONG_POLL_SECONDS - idle_seconds)
        # Random, so that a fleet that started together does not go on asking together.
        return random.uniform(self._polling.min_seconds, self._polling.max_seconds)

    def _note(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.error("bundle download failed", bundle=self._name, error=problem)
        elif self.problem and not problem:
            log.info("bundle download recovered", bundle=self._name)
        self.problem = problem


def _offer_of(download: Download) -> Offer:
    return Offer(download, lambda: download.files)
