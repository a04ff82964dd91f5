"""Keeps a policy in another process the same as the one that was loaded here.

Compiled code cannot be sent, so the replica gets the files and the writes, and compiles them too.
It is only ever sent what has gone live here, and it reads no source.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from regate.bundles import Bundle, BundleFiles
from regate.rego.syntax import parse_module
from regate.rego.values import Object
from regate.store.live import PolicyStore
from regate.store.retire import retire
from regate.store.snapshot import Snapshot, SnapshotBuilder, Written
from regate.store.topic import Topic
from regate.store.writes import Write


@dataclass(frozen=True, slots=True)
class Reload:
    files: Mapping[int, BundleFiles]  # of the bundles that have changed, by position
    # For a replica that starts: the data and the text of each policy that clients have written.
    written: tuple[Object, dict[str, str]] | None = None


Change: TypeAlias = Reload | Write


class Journal:
    """A `Reloader` notes here each change, just before it goes live."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.changes = Topic[Change](self._state)
        self._snapshot = snapshot
        self._files: dict[int, BundleFiles] = {}

    def note(self, change: Change, snapshot: Snapshot) -> None:
        with self.changes.lock:
            self._snapshot = snapshot
            if isinstance(change, Reload):
                self._files |= change.files
            self.changes.publish(change)

    def _state(self) -> Reload:
        data, modules = self._snapshot.written()
        texts = {id: module.location.source.text for id, module in modules.items()}
        return Reload(dict(self._files), (data, texts))


class Replica:
    def __init__(self, builder: SnapshotBuilder) -> None:
        self.store = PolicyStore(builder.build([]))
        self._builder = builder

    def apply(self, change: Change) -> None:
        """Takes a journal's changes, in order. The status is sent apart from them."""
        builder, store = self._builder, self.store
        if not isinstance(change, Reload):
            store.snapshot = builder.after(store.snapshot, change)
            return
        written = None
        if change.written:
            data, texts = change.written
            modules = {
                id: parse_module(id, text, builder.rego_version) for id, text in texts.items()
            }
            written = Written(data, modules)
        replaced: list[object] = [store.snapshot]
        contents: dict[int, Bundle | BundleFiles] = dict(enumerate(store.snapshot.bundles))
        contents |= change.files
        store.snapshot = builder.build(
            [contents[i] for i in sorted(contents)], store.snapshot, written
        )
        retire(replaced)
