"""Watches one object by its name, which is all that a role with `resourceNames` allows."""

from collections.abc import Callable

from regate.admission.inventory.changes import Change, Listed
from regate.admission.inventory.reflector import BRIEF_PAUSE, Reflector
from regate.kube.client import REQUEST_SECONDS, ClusterClient
from regate.kube.discovery import APIResource
from regate.rego.values import Object


class WatchedObject:
    def __init__(
        self, client: ClusterClient, resource: APIResource, namespace: str, name: str
    ) -> None:
        self.value: Object | None = None
        self._changed: Callable[[], object] = lambda: None
        self._reflector = Reflector(
            client,
            resource,
            self._report,
            namespace=namespace,
            query={"fieldSelector": f"metadata.name={name}"},
            longest_pause=BRIEF_PAUSE,
        )

    @property
    def is_stale(self) -> bool:
        return bool(self._reflector.error)

    def open(self, changed: Callable[[], object]) -> None:
        """Raises `ClusterError`."""
        self._changed = changed
        self._reflector.start()
        self._reflector.wait_until_listed(REQUEST_SECONDS)

    def close(self) -> None:
        self._reflector.stop()

    def _report(self, _reflector: Reflector, change: Change) -> None:
        if isinstance(change, Listed):
            self.value = next(iter(change.objects), None)
        else:
            self.value = None if change.deleted else change.object
        self._changed()
