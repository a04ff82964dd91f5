"""The cluster's policies and bindings: a copy that watches keep current, and writes to them."""

from collections.abc import Callable
from http import HTTPStatus
from threading import Lock

from regate.admission.inventory.changes import Change, Listed
from regate.admission.inventory.reflector import BRIEF_PAUSE, Reflector
from regate.controller.vap.objects import (
    FINALIZER,
    OWNER,
    Key,
    essence,
    finalizers_of,
    key_of,
    owner_of,
    resource_of,
)
from regate.kube.client import ClusterClient
from regate.kube.discovery import BINDINGS, POLICIES
from regate.kube.errors import ClusterError
from regate.kube.objects import generation_of, is_deleted, metadata_text, object_at
from regate.rego.values import Object, Value

Version = tuple[str, int]  # a uid and a generation


class StoredPolicies:
    """It holds those of others too, so that it can tell when a name is taken."""

    def __init__(self, client: ClusterClient, owner: str) -> None:
        self._client, self._owner = client, owner
        self._objects: dict[Key, Object] = {}
        self._reflectors: list[Reflector] = []
        self._lock = Lock()
        self._changed: Callable[[], object] = lambda: None

    @property
    def is_watched(self) -> bool:
        return bool(self._reflectors)

    @property
    def is_current(self) -> bool:
        return self.is_watched and all(x.is_listed and not x.error for x in self._reflectors)

    @property
    def problem(self) -> str | None:
        for error in filter(None, (each.error for each in self._reflectors)):
            return f"changes to admission policies are not being seen: {error.one_line()}"
        return None

    def watch(self, changed: Callable[[], object]) -> None:
        self._changed = changed
        self._reflectors = [
            Reflector(self._client, each, self._report, longest_pause=BRIEF_PAUSE)
            for each in (POLICIES, BINDINGS)
        ]
        for each in self._reflectors:
            each.start()

    def close(self) -> None:
        for each in self._reflectors:
            each.stop()

    def finds_own(self) -> bool:
        """Asks the API server, with no watch. Raises `ClusterError`."""
        query = {"labelSelector": f"{OWNER}={self._owner}"}
        try:
            return any(self._client.get(x.path(), query)["items"] for x in (POLICIES, BINDINGS))
        except ClusterError as error:
            # Most installations have never had the right, and so have written none.
            if error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                raise
        return False

    def get(self, like: Object) -> Object | None:
        return self._objects.get(key_of(like))

    def own(self) -> list[Object]:
        with self._lock:
            return [each for each in self._objects.values() if self.is_own(each)]

    def is_own(self, obj: Object) -> bool:
        return owner_of(obj) == self._owner

    def version(self, like: Object) -> Version | None:
        obj = self.get(like)
        if not obj or is_deleted(obj) or not self.is_own(obj):
            return None
        return metadata_text(obj, "uid"), generation_of(obj)

    def put(self, wanted: Object, current: Object | None) -> Value:
        """Gives the essence of what is then stored. Raises `ClusterError`."""
        if not current:
            return essence(self._client.create(resource_of(wanted).path(), wanted))
        own, metadata = wanted["metadata"], dict(current["metadata"])
        metadata["annotations"] = object_at(metadata, "annotations") | object_at(own, "annotations")
        metadata["finalizers"] = sorted({*finalizers_of(current), *finalizers_of(wanted)})
        return essence(self._client.replace(_path(current), wanted | {"metadata": metadata}))

    def remove(self, obj: Object) -> None:
        """Raises `ClusterError`, with a conflict if it has changed since it was seen."""
        if FINALIZER in (finalizers := finalizers_of(obj)):
            others = {"finalizers": [each for each in finalizers if each != FINALIZER]}
            self._client.replace(_path(obj), obj | {"metadata": obj["metadata"] | others})
        if not is_deleted(obj):
            self._client.delete(_path(obj))

    def _report(self, reflector: Reflector, change: Change) -> None:
        with self._lock:
            if isinstance(change, Listed):
                kind = reflector.resource.kind.kind
                others = {key: each for key, each in self._objects.items() if key[0] != kind}
                self._objects = others | {key_of(each): each for each in change.objects}
            elif change.deleted:
                self._objects.pop(key_of(change.object), None)
            else:
                self._objects[key_of(change.object)] = change.object
        self._changed()


def _path(obj: Object) -> str:
    return resource_of(obj).path(name=metadata_text(obj, "name"))
