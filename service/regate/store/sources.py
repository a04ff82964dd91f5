"""Where bundles come from, and the source for a folder or a tarball.

A half-written bundle is often a valid, weaker one. So a folder's content counts only if no file
changed for a whole quiet period, and none until it had been compiled.

Files are polled. Change notifications miss network file systems, some container mounts, and the
replacement of the watched folder itself.
"""

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from threading import Event

from regate.bundles import MAX_BYTES, BundleFiles, fingerprint, read_files
from regate.bundles.signatures import Verification

_POLL_SECONDS = 0.1
# A bundle of very many files is polled less often, to stay within this share of a core.
_POLL_CPU_SHARE = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class Offer:
    """One version of a bundle."""

    version: Hashable
    read: Callable[[], BundleFiles]  # raises `BundleError`
    seen_at: float = field(default_factory=time.monotonic)


class Source:
    """Offers the newest version of one bundle, and keeps its own status and retries."""

    offer: Offer | None = None
    problem: str | None = None  # why the offer may be out of date
    # Whether it reloads by itself. The bundles that do not go live together, or not at all.
    is_independent = False

    def open(self) -> Offer:
        """Get an offer for the first load. Raises `BundleError`."""
        raise NotImplementedError

    def watch(self, changed: Callable[[], object], stopped: Event) -> None:
        """Keep `offer` and `problem` up to date until stopped. It has a thread of its own."""

    def fall_back(self) -> Offer | None:
        """An earlier version to start from, since the first offer does not compile."""
        return None

    def confirm(self, offer: Offer) -> bool:
        """Whether what was read of the offer can be trusted to be whole."""
        return True

    def went_live(self, offer: Offer) -> None:
        pass


@dataclass(eq=False, kw_only=True)
class LocalSource(Source):
    path: str
    quiet_seconds: float = 0
    max_bytes: int = MAX_BYTES
    ignore: Sequence[str] = ()
    verification: Verification = field(default_factory=Verification)

    def open(self) -> Offer:
        self.offer = self._look()
        return self.offer

    def watch(self, changed: Callable[[], object], stopped: Event) -> None:
        pause = 0.0
        while not stopped.wait(pause):
            started = time.thread_time()
            offer = self._look()
            pause = max(_POLL_SECONDS, (time.thread_time() - started) / _POLL_CPU_SHARE)
            if not (self.offer and self.offer.version == offer.version) and self.confirm(offer):
                self.offer = offer
                changed()

    def confirm(self, offer: Offer) -> bool:
        time.sleep(max(offer.seen_at + self.quiet_seconds - time.monotonic(), 0))
        return self._look().version == offer.version

    def _look(self) -> Offer:
        return Offer(fingerprint(self.path, self.ignore), self._read)

    def _read(self) -> BundleFiles:
        files = read_files(self.path, max_bytes=self.max_bytes, ignore=self.ignore)
        return self.verification.check(files)
