"""Keeps a policy in another process the same as the one that was loaded here.

The replica gets the files and the writes. It finds their code in the cache of compiled policy, or
else compiles them too. It is only ever sent what has gone live here, and it reads no source.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias, TypeVar

from regate.cache import SentModule
from regate.rego.values import Object
from regate.store.live import PolicyStore
from regate.store.retire import retire
from regate.store.snapshot import Content, Snapshot, SnapshotBuilder, Written
from regate.store.topic import Topic
from regate.store.writes import Write

Known = TypeVar("Known")


@dataclass(frozen=True, slots=True)
class Reload:
    # Each bundle's files or, if it has not changed, its position in the revision before.
    bundles: Sequence[Content | int]
    # In place of all that was written before: the data, and each module by its id.
    written: tuple[Object, dict[str, SentModule]] | None = None

    @classmethod
    def of(cls, bundles: Sequence[Content | int], written: Written | None) -> Self:
        if written is None:
            return cls(bundles)
        modules = {id: SentModule.of(module) for id, module in written.modules.items()}
        return cls(bundles, (written.data, modules))


Change: TypeAlias = Reload | Write


class Journal:
    """A `Reloader` notes here each change, just before it goes live."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.changes = Topic[Change](self._state)
        self._snapshot = snapshot
        self._files: list[Content] = []

    def note(self, change: Change, snapshot: Snapshot) -> None:
        with self.changes.lock:
            self._snapshot = snapshot
            if isinstance(change, Reload):
                self._files = resolved(change.bundles, self._files)
            self.changes.publish(change)

    def _state(self) -> Reload:
        return Reload.of(self._files, self._snapshot.written())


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
            data, sent = change.written
            written = Written(data, {id: each.received(builder.cache) for id, each in sent.items()})
        replaced: list[object] = [store.snapshot]
        store.snapshot = builder.build(
            resolved(change.bundles, store.snapshot.bundles), store.snapshot, written
        )
        retire(replaced)


def resolved(bundles: Sequence[Content | int], before: Sequence[Known]) -> list[Content | Known]:
    return [before[each] if isinstance(each, int) else each for each in bundles]
