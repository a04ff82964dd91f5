"""What a watcher reports. The changes are plain data, so that they can go to another process."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple, TypeAlias

from regate.admission.model.inventory import Inventory, inventory_path
from regate.kube.discovery import APIResource
from regate.kube.objects import GroupVersionKind
from regate.rego.values import Object


class Listed(NamedTuple):
    """These are all the objects of a kind."""

    kind: GroupVersionKind
    objects: tuple[Object, ...]
    resource: APIResource | None = None  # None if the kind is not being watched
    excluded: frozenset[str] = frozenset()  # globs of the namespaces that are left out
    is_refused: bool = False  # the list failed, so there may be others


class Changed(NamedTuple):
    object: Object
    deleted: bool = False


Change: TypeAlias = Listed | Changed


def apply_changes(inventory: Inventory, changes: Iterable[Change]) -> Inventory:
    for _, run in groupby(changes, type):
        last: dict[tuple[str, ...], Changed] = {}
        for change in run:
            if isinstance(change, Listed):
                inventory = inventory.replaced(change.kind, change.objects)
                others = inventory.unlisted - {change.kind}
                inventory.unlisted = others | {change.kind} if change.is_refused else others
            else:
                last[inventory_path(change.object)] = change
        if last:
            inventory = inventory.updated(
                put=(change.object for change in last.values() if not change.deleted),
                remove=(change.object for change in last.values() if change.deleted),
            )
    return inventory
