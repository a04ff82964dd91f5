"""Keeps a policy in another process the same as the one that was loaded here.

Compiled code cannot be sent, so the replica gets the files and the writes, and compiles them too.
It is only ever sent what has gone live here, and it reads no source.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import TypeAlias

from regate.bundles import BundleFiles
from regate.rego.syntax import parse_module
from regate.rego.values import Object
from regate.store.live import LivePolicy, Status
from regate.store.retire import retire
from regate.store.snapshot import SnapshotBuilder
from regate.store.writes import Overlay, Write


@dataclass(frozen=True, slots=True)
class Start:
    """The bundles, and the outcome of all writes so far."""

    contents: Sequence[BundleFiles]
    data: Object
    policies: dict[str, str]  # the text, by id


@dataclass(frozen=True, slots=True)
class Reload:
    contents: Sequence[BundleFiles]


Entry: TypeAlias = Start | Reload | Write
Subscriber: TypeAlias = Callable[[Entry], None]


class Journal:
    """A `Reloader` notes here each change, just before it goes live."""

    def __init__(self) -> None:
        # Called after a reload, so that the next cannot pile up behind a slow replica.
        self.wait_for_replicas: Callable[[], object] = lambda: None
        self._contents: Sequence[BundleFiles] = ()
        self._overlay = Overlay()
        self._subscribers: list[Subscriber] = []
        self._lock = Lock()

    def note(self, change: Reload | Write, overlay: Overlay) -> None:
        with self._lock:
            self._overlay = overlay
            if isinstance(change, Reload):
                self._contents = change.contents
            for subscriber in self._subscribers:
                subscriber(change)

    @contextmanager
    def subscribed(self, subscriber: Subscriber) -> Iterator[None]:
        """Calls `subscriber` with a `Start` and then with each change. It must not raise."""
        with self._lock:
            subscriber(self._start())
            self._subscribers.append(subscriber)
        try:
            yield
        finally:
            with self._lock:
                self._subscribers.remove(subscriber)

    def _start(self) -> Start:
        modules = self._overlay.modules
        policies = {id: module.location.source.text for id, module in modules.items()}
        return Start(self._contents, self._overlay.data, policies)


class Replica:
    live: LivePolicy  # from the `Start` on

    def __init__(self, builder: SnapshotBuilder) -> None:
        self._builder = builder

    def apply(self, entry: Entry) -> None:
        """Takes a journal's entries, in order. The status stays as `adopt` has set it."""
        builder = self._builder
        if isinstance(entry, Start):
            modules = {
                id: parse_module(id, text, builder.rego_version)
                for id, text in entry.policies.items()
            }
            overlay = Overlay(entry.data, modules)
            self.live = LivePolicy(builder.build(entry.contents, None, overlay=overlay))
        elif isinstance(entry, Reload):
            replaced: list[object] = [self.live.snapshot]
            self.live.snapshot = builder.build(entry.contents, self.live.snapshot)
            retire(replaced)
        else:
            self.live.snapshot = builder.after(self.live.snapshot, entry)

    def adopt(self, status: Status) -> None:
        self.live.adopt(status)
