"""Applies a write of data, at a cost that follows the change and not the size of the data.

A snapshot never changes, so a write copies each container on its path. Two things keep that
cheap: the copy of a large container is reused, and what the rules have computed from other parts
of the data is kept.
"""

from collections.abc import Iterable, Sequence
from gc import get_referents
from typing import Any
from weakref import WeakKeyDictionary

from regate.bundles import Bundle
from regate.bundles.manifest import paths_overlap
from regate.policy import Policy
from regate.rego.analysis.conflicts import data_conflicts
from regate.rego.analysis.pipeline import Analysis
from regate.rego.errors import raise_all
from regate.rego.runtime.access import lookup_stored
from regate.rego.values import UNDEFINED, Value
from regate.rego.values.patching import Copy, Draft, PatchError
from regate.store.retire import is_unshared
from regate.store.writes import (
    DataPatch,
    DataPath,
    PatchData,
    PutData,
    Refusal,
    WriteError,
    refuse_if_owned,
)

_LARGE = 1000  # items, from which a copy costs more than the rest of a write
_MOST_SPARES = 64


class DataPatcher:
    """For one writer at a time."""

    def __init__(self) -> None:
        # By the id of a large container in the latest data: the version of it before.
        self._spares: dict[int, Copy] = {}
        self._reads: WeakKeyDictionary[object, dict[str, set[DataPath]]] = WeakKeyDictionary()

    def forget(self) -> None:
        self._spares.clear()

    def apply(
        self, policy: Policy, write: PutData | PatchData, bundles: Sequence[Bundle]
    ) -> Policy:
        """Raises `WriteError`, or `RegoError` if the data would clash with a rule."""
        draft, paths = Draft(policy.store.data, self._copy), []
        for change in write.patches if isinstance(write, PatchData) else [write]:
            refuse_if_owned(change.path, bundles)
            paths.append(_above_arrays(draft.root, change.path))
            _patch(draft, change if isinstance(change, DataPatch) else _as_add(draft.root, change))
        rules = policy.analysis.tree.root
        if any(not path or path[0] in rules.children for path in paths):
            raise_all(data_conflicts(rules, draft.root))
        patched = policy.with_data(draft.root)
        patched.store.memo = self._still_valid(policy, paths, draft)
        self._spares |= {
            id: copy for id, copy in draft.copies.items() if len(copy.changed) > _LARGE
        }
        while len(self._spares) > _MOST_SPARES:
            del self._spares[next(iter(self._spares))]
        return patched

    def _copy(self, container: Any) -> Any:
        """The version before is one write behind. Once nothing reads it, it can catch up."""
        if id(container) not in self._spares:
            return container.copy()
        *holder, _, edits = self._spares.pop(id(container))
        if not is_unshared(holder):
            return container.copy()
        for edit, arguments in edits:
            edit(holder[0], *arguments)
        return holder[0]

    def _still_valid(self, policy: Policy, paths: list[DataPath], draft: Draft) -> dict[Any, Any]:
        """The values of the rules that read none of the paths, and the indexes of what remains."""
        memo, kept, gone = policy.store.memo.copy(), {}, [*draft.displaced]
        for name in (key for key in memo if type(key) is str):
            reads = self._reads_of(policy).get(name, {()})
            if any(paths_overlap(read, path) for read in reads for path in paths):
                gone.append(memo[name])
            else:
                kept[name] = memo[name]
        # An index is filed under its function and the id of the collection that it covers.
        indexes = [key for key in memo if type(key) is tuple and type(key[1]) is int]
        if indexes or self._spares:
            stale = _container_ids(gone) | {id(copy.original) for copy in draft.copies.values()}
            kept |= {key: memo[key] for key in indexes if key[1] not in stale}
            self._spares = {id: copy for id, copy in self._spares.items() if id not in stale}
        return kept

    def _reads_of(self, policy: Policy) -> dict[str, set[DataPath]]:
        if policy.engine not in self._reads:
            self._reads[policy.engine] = _data_reads(policy.analysis)
        return self._reads[policy.engine]


def _data_reads(analysis: Analysis) -> dict[str, set[DataPath]]:
    """By the name of each rule: how its refs into `data` begin, and those of the rules it uses."""
    reads: dict[Any, set[DataPath]] = {}
    for node in analysis.order:
        mentions = (path for rule in node.rules for path in analysis.usage[rule].mentions)
        # A write cannot clash with a rule, so naming one reads nothing by itself.
        own = {tuple(map(str, path)) for path in mentions if path not in reads}
        reads[node.path] = own.union(*(reads[used] for used in analysis.uses[node.path]))
    return {node.name: reads[node.path] for node in analysis.order}


def _container_ids(values: Iterable[Value]) -> set[int]:
    ids: set[int] = set()
    level = list(values)
    while level := [v for v in level if type(v) in (dict, list, frozenset) and id(v) not in ids]:
        ids.update(map(id, level))
        level = get_referents(*level)
    return ids


def _above_arrays(node: Value, path: DataPath) -> DataPath:
    """Inserting into an array moves its other items, so the whole array counts as changed."""
    for depth, key in enumerate(path):
        if type(node) is list:
            return path[:depth]
        node = lookup_stored(node, key)
    return path


def _as_add(node: Value, put: PutData) -> DataPatch:
    """A PUT makes the objects that are missing on the way."""
    value = put.value
    for depth, key in enumerate(put.path):
        if (child := lookup_stored(node, key)) is not UNDEFINED:
            node = child
            continue
        if type(node) is not dict:
            raise WriteError(Refusal.CONFLICT, f"/{'/'.join(put.path[:depth])} is not an object")
        for missing in reversed(put.path[depth + 1 :]):
            value = {missing: value}
        return DataPatch("add", put.path[: depth + 1], value)
    if put.only_if_absent:
        raise WriteError(Refusal.ALREADY_THERE, "the document exists")
    return DataPatch("add", put.path, value)


def _patch(draft: Draft, change: DataPatch) -> None:
    if not change.path and (change.op == "remove" or type(change.value) is not dict):
        raise WriteError(Refusal.INVALID, "the root of the data must remain an object")
    try:
        if change.op == "remove":
            draft.remove(change.path)
        else:
            (draft.add if change.op == "add" else draft.replace)(change.path, change.value)
    except PatchError:
        message = f"/{'/'.join(change.path)}: document does not exist"
        raise WriteError(Refusal.NOT_FOUND, message) from None
