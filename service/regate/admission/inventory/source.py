"""The `InventorySource` of a live cluster."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic

from regate.admission.inventory.changes import Change, Listed, apply_changes
from regate.admission.model.errors import InventoryError
from regate.admission.model.inventory import Inventory
from regate.admission.model.selectors import Globs
from regate.kube.client import ClusterClient
from regate.kube.discovery import NAMESPACES, SECRETS
from regate.kube.errors import ClusterError
from regate.kube.objects import GroupVersionKind, metadata_text
from regate.rego.runtime.context import Options
from regate.rego.values import Object


class ClusterInventory:
    """Holds what a watcher has reported, here or in another process, and fetches the rest.

    What it fetches serves one review and is not kept: only the watch knows which state is newer.
    """

    def __init__(self, client: ClusterClient) -> None:
        self._client = client
        self._inventory = Inventory()
        self._kinds: dict[GroupVersionKind, Listed] = {}  # without their objects

    def apply(self, changes: Sequence[Change]) -> None:
        """Takes a batch as one new version. Batches must come in order, one at a time."""
        for change in changes:
            if isinstance(change, Listed):
                self._kinds[change.kind] = change._replace(objects=())
        self._inventory = apply_changes(self._inventory, changes)

    def as_changes(self) -> list[Change]:
        """The batch that brings an empty inventory to this state."""
        return [
            listed._replace(objects=tuple(self._inventory.objects(kind)))
            for kind, listed in self._kinds.items()
        ]

    def current(self) -> Inventory:
        return self._inventory

    def namespace(self, name: str, options: Options) -> Object | None:
        if cached := self._inventory.namespace(name):
            return cached
        with _waiting(options, f"the Namespace {name!r}"):
            return self._client.find(NAMESPACES.path(name=name), seconds=options.timeout)

    def secret(self, namespace: str, name: str, options: Options) -> Object | None:
        if not (namespace and name):  # the path would be that of a list
            return None
        with _waiting(options, f"the Secret {name!r}"):
            return self._client.find(SECRETS.path(namespace, name), seconds=options.timeout)

    def fresh(
        self, kinds: Sequence[GroupVersionKind], namespace: str, options: Options
    ) -> Inventory:
        deadline = monotonic() + options.timeout
        inventory = self._inventory
        for listed in filter(None, map(self._kinds.get, kinds)):
            if (resource := listed.resource) is None:
                continue
            place = namespace if resource.namespaced else ""
            excluded = Globs(listed.excluded)
            with _waiting(options, resource.name):
                pages = self._client.pages(resource.path(place), deadline=deadline)
                items = (item for page in pages for item in page.items)
                objects = [resource.whole(item) for item in items if is_kept(item, excluded)]
            if _versions(objects) != _versions(inventory.objects(listed.kind, namespace=place)):
                inventory = inventory.replaced(listed.kind, objects, namespace=place)
        return inventory


def is_kept(obj: Object, excluded: Globs) -> bool:
    return not ((namespace := metadata_text(obj, "namespace")) and excluded.match(namespace))


@contextmanager
def _waiting(options: Options, subject: str) -> Iterator[None]:
    options.before_blocking()
    try:
        yield
    except ClusterError as error:
        raise InventoryError(f"{subject} could not be read: {error.message}") from None


def _versions(objects: Iterable[Object]) -> set[tuple[str, str]]:
    return {(metadata_text(obj, "uid"), metadata_text(obj, "resourceVersion")) for obj in objects}
