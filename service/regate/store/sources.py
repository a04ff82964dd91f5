"""Where bundles come from, and the sources for what is on disk.

A half-written bundle is often a valid, weaker one. So a folder's content counts only if no file
changed for a whole quiet period, and none until it had been compiled.

Files are polled. Change notifications miss network file systems, some container mounts, and the
replacement of the watched folder itself.
"""

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import ClassVar

from regate.bundles import MAX_BYTES, BundleFiles, fingerprint, load_sources, read_files
from regate.bundles.loader import loose_fingerprint
from regate.bundles.signatures import Verification
from regate.cache import Cache
from regate.rego.errors import RegoError
from regate.rego.syntax.nodes import RegoVersion
from regate.store.loose import LooseFiles
from regate.store.snapshot import Content

_POLL_SECONDS = 0.1
# A bundle of very many files is polled less often, to stay within this share of a core.
_POLL_CPU_SHARE = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class Offer:
    """One version of a bundle, or of the loose files."""

    version: Hashable
    read: Callable[[], Content | LooseFiles]  # raises `RegoError`
    seen_at: float = field(default_factory=time.monotonic)


@dataclass(slots=True)
class History:
    """For OPA's status API. A time is in nanoseconds since 1970, or 0 for never."""

    requested_at: int = 0
    answered_at: int = 0
    downloaded_at: int = 0
    activated_at: int = 0
    revision: str = ""
    size: int = 0
    is_delta: bool = False
    http_status: int | None = None  # of a refusal
    request_seconds: float = 0
    loads: int = 0
    failures: int = 0


@dataclass(eq=False, kw_only=True)
class Source:
    """Offers the newest version of one bundle, and keeps its own status and retries."""

    name: str | None = None  # as OPA's status API knows it, which leaves out plain paths
    offer: Offer | None = None
    problem: str | None = None  # why the offer may be out of date
    rejection: RegoError | None = None  # why it is not live
    history: History = field(default_factory=History)
    # Whether it reloads by itself. The bundles that do not go live together, or not at all.
    is_independent: ClassVar[bool] = False
    is_required: ClassVar[bool] = False  # the first load waits for it, whatever the settings

    @property
    def label(self) -> str:
        """What an operator knows it by."""
        return self.name or ""

    def open(self) -> Offer:
        """Get an offer for the first load. Raises `BundleError`."""
        raise NotImplementedError

    def watch(self, changed: Callable[[], object], stopped: Event) -> None:
        """Keep `offer` and `problem` up to date until stopped. It has a thread of its own."""

    def fall_back(self) -> Offer | None:
        """An earlier version to start from, since there is no other that compiles."""
        return None

    def confirm(self, offer: Offer) -> bool:
        """Whether what was read of the offer can be trusted to be whole."""
        return True

    def went_live(self, offer: Offer) -> None:
        pass


@dataclass(eq=False, kw_only=True)
class _OnDisk(Source):
    quiet_seconds: float = 0
    ignore: Sequence[str] = ()
    is_watched: bool = True  # or else it is read once

    def open(self) -> Offer:
        self.offer = self._look()
        return self.offer

    def watch(self, changed: Callable[[], object], stopped: Event) -> None:
        pause = 0.0
        while (self.is_watched or not self.offer) and not stopped.wait(pause):
            started = time.thread_time()
            offer = self._look()
            pause = max(_POLL_SECONDS, (time.thread_time() - started) / _POLL_CPU_SHARE)
            if not (self.offer and self.offer.version == offer.version) and self.confirm(offer):
                self.offer = offer
                changed()

    def confirm(self, offer: Offer) -> bool:
        if not self.is_watched and offer is self.offer and self.history.loads:
            return True
        time.sleep(max(offer.seen_at + self.quiet_seconds - time.monotonic(), 0))
        return self._look().version == offer.version

    def _look(self) -> Offer:
        raise NotImplementedError


@dataclass(eq=False, kw_only=True)
class LocalSource(_OnDisk):
    path: str
    max_bytes: int = MAX_BYTES
    verification: Verification = field(default_factory=Verification)

    @property
    def label(self) -> str:
        return self.name or self.path

    def _look(self) -> Offer:
        return Offer(fingerprint(self.path, self.ignore), self._read)

    def _read(self) -> BundleFiles:
        files = read_files(self.path, max_bytes=self.max_bytes, ignore=self.ignore)
        return self.verification.check(files)


@dataclass(eq=False, kw_only=True)
class LooseSource(_OnDisk):
    """Files that are no bundle. A reloader has one such source at most."""

    paths: Sequence[str]
    rego_version: RegoVersion | None = None
    cache: Cache | None = None

    @property
    def label(self) -> str:
        return ", ".join(self.paths)

    def _look(self) -> Offer:
        return Offer(loose_fingerprint(self.paths, self.ignore), self._read)

    def _read(self) -> LooseFiles:
        return LooseFiles(
            load_sources(
                self.paths, rego_version=self.rego_version, ignore=self.ignore, cache=self.cache
            )
        )
