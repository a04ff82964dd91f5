"""A copy of the cluster's policy objects, kept current by watches."""

from collections.abc import Callable, Iterator
from http import HTTPStatus
from threading import Event, Lock
from time import monotonic

from regate.admission.inventory.changes import Change, Listed
from regate.admission.inventory.reflector import BRIEF_PAUSE, Reflector
from regate.admission.model.stored import CONSTRAINTS, is_policy
from regate.controller.crds import CONSTRAINT_LABEL
from regate.controller.kinds import (
    CONSTRAINT_VERSION,
    DEFINITIONS,
    EXCEPTIONS,
    LAST_GOOD,
    POLICY_KINDS,
    TEMPLATES,
    constraint_kind,
    definition_name,
)
from regate.kube.client import ClusterClient, Query
from regate.kube.discovery import APIResource, resources_of
from regate.kube.errors import ClusterError
from regate.kube.objects import (
    GroupVersionKind,
    conditions_of,
    is_deleted,
    metadata_text,
    object_at,
)
from regate.rego.values import Object
from regate.tasks import start_thread

_DISCOVERY_SECONDS = 3.0
_LIST_SECONDS = 120.0
_INSTALL = "install it with `regate export crds | kubectl apply -f -`"
_FIXED = (*(each.resource for each in POLICY_KINDS), LAST_GOOD)
_OF_CONSTRAINTS: Query = {"labelSelector": "=".join(*CONSTRAINT_LABEL.items())}


class ClusterObjects:
    """It never forgets an object for want of an answer, since that would lift its policy."""

    def __init__(self, client: ClusterClient) -> None:
        self._client = client
        self._reflectors: dict[GroupVersionKind, Reflector] = {}
        self._objects: dict[GroupVersionKind, dict[str, Object]] = {}  # then by uid
        self._schemas: dict[GroupVersionKind, object] = {}  # that each kind was listed under
        self._listeners: list[Callable[[], object]] = []
        self._lock = Lock()
        self._redefined, self._closed = Event(), Event()

    def open(self) -> None:
        """Returns once it has all that the cluster holds. Raises `ClusterError`."""
        deadline = monotonic() + _LIST_SECONDS
        self._follow(DEFINITIONS, _OF_CONSTRAINTS).wait_until_listed(_LIST_SECONDS)
        # Discovery leaves kinds out while an API server starts, and their definitions do not.
        for resource in _FIXED:
            if is_established(self._definition_of(resource)):
                self._follow(resource)
        if TEMPLATES.resource.kind not in self._reflectors:
            raise ClusterError("the cluster has no ConstraintTemplate kind", hint=_INSTALL)
        self._follow_constraints()
        self._discover()
        for reflector in list(self._reflectors.values()):
            self._await_list(reflector, deadline)
        start_thread("policy-kinds", self._follow_kinds, self._closed)

    def close(self) -> None:
        self._closed.set()
        self._redefined.set()
        for reflector in list(self._reflectors.values()):
            reflector.stop()

    def on_change(self, listener: Callable[[], object]) -> None:
        self._listeners.append(listener)

    def of(self, resource: APIResource) -> list[Object]:
        with self._lock:
            return list(self._objects.get(resource.kind, {}).values())

    def has(self, resource: APIResource) -> bool:
        return resource.kind in self._objects

    @property
    def is_current(self) -> bool:
        return not any(map(_staleness, list(self._reflectors.values())))

    def policy(self) -> list[Object]:
        """As in Gatekeeper, an object that is being deleted counts as gone."""
        with self._lock:
            kinds = sorted(kind for kind in self._objects if is_policy(kind.group, kind.kind))
            objects = [each for kind in kinds for _, each in sorted(self._objects[kind].items())]
        return [each for each in objects if not is_deleted(each)]

    def problems(self) -> Iterator[str]:
        reflectors = dict(self._reflectors)
        missing = [each.resource for each in POLICY_KINDS if each.resource.kind not in reflectors]
        missing = [each for each in missing if each is not EXCEPTIONS.resource]  # it is made
        if names := ", ".join(each.kind.kind for each in missing):
            yield f"the cluster has no definition of {names}: `regate export crds` prints them"
        stale: dict[str, list[str]] = {}
        for kind, reflector in reflectors.items():
            if error := _staleness(reflector):
                stale.setdefault(error.message, []).append(kind.kind)
        for reason, kinds in stale.items():
            others = f" and {len(kinds) - 1} more kinds" if kinds[1:] else ""
            yield f"changes to {kinds[0]}{others} are not being seen: {reason}"

    def _await_list(self, reflector: Reflector, deadline: float) -> None:
        while True:
            try:
                return reflector.wait_until_listed(deadline - monotonic())
            except ClusterError as error:
                if error.status != HTTPStatus.NOT_FOUND or monotonic() > deadline:
                    raise
            if not self._definition_of(reflector.resource) or self._closed.wait(0.1):
                return None

    def _follow_kinds(self) -> None:
        due = monotonic() + _DISCOVERY_SECONDS
        while not self._closed.is_set():
            self._redefined.clear()
            self._follow_constraints()
            if monotonic() >= due:
                due = monotonic() + _DISCOVERY_SECONDS
                try:
                    self._discover()
                    self._drop_undefined()
                except ClusterError:
                    continue  # the reflectors report the same fault
            self._redefined.wait(due - monotonic())

    def _follow_constraints(self) -> None:
        for definition in filter(is_established, self.of(DEFINITIONS)):
            spec, metadata = definition["spec"], definition["metadata"]
            resource = constraint_kind(spec["names"]["kind"]).resource
            if spec["group"] == CONSTRAINTS and spec["names"]["plural"] == resource.name:
                # A new schema changes the defaults of stored objects, and no event says so.
                schema = metadata["uid"], metadata["generation"]
                if self._schemas.get(resource.kind) != schema:
                    self._schemas[resource.kind] = schema
                    self._follow(resource)

    def _discover(self) -> None:
        """Finds kinds that were installed late, or without the label of constraints."""
        missing = [each for each in _FIXED if each.kind not in self._reflectors]
        wanted = {each.kind for each in missing}
        for version in {CONSTRAINT_VERSION, *(kind.api_version for kind in wanted)}:
            for resource in resources_of(self._client, version):
                is_wanted = resource.kind in wanted or version == CONSTRAINT_VERSION
                if is_wanted and resource.kind not in self._reflectors:
                    self._follow(resource)

    def _drop_undefined(self) -> None:
        for kind, reflector in list(self._reflectors.items()):
            is_missed = (error := reflector.error) and error.status == HTTPStatus.NOT_FOUND
            if is_missed and not self._definition_of(reflector.resource):
                with self._lock:
                    self._reflectors.pop(kind).stop()
                    self._objects.pop(kind, None)
                    self._schemas.pop(kind, None)
                self._tell()

    def _definition_of(self, resource: APIResource) -> Object | None:
        return self._client.find(DEFINITIONS.path(name=definition_name(resource)))

    def _follow(self, resource: APIResource, query: Query | None = None) -> Reflector:
        reflector = Reflector(
            self._client, resource, self._report, query=query, longest_pause=BRIEF_PAUSE
        )
        with self._lock:
            old, self._reflectors[resource.kind] = self._reflectors.get(resource.kind), reflector
        if old:
            old.stop()
        if not self._closed.is_set():
            reflector.start()
        return reflector

    def _report(self, reflector: Reflector, change: Change) -> None:
        kind = reflector.resource.kind
        with self._lock:
            if self._reflectors.get(kind) is not reflector:
                return
            if isinstance(change, Listed):
                self._objects[kind] = {metadata_text(each, "uid"): each for each in change.objects}
            elif change.deleted:
                self._objects[kind].pop(metadata_text(change.object, "uid"), None)
            else:
                self._objects[kind][metadata_text(change.object, "uid")] = change.object
        if kind == DEFINITIONS.kind:
            self._redefined.set()
        self._tell()

    def _tell(self) -> None:
        for listener in self._listeners:
            listener()


def _staleness(reflector: Reflector) -> ClusterError | None:
    error = reflector.error
    return error if error and error.status != HTTPStatus.NOT_FOUND else None


def is_established(definition: Object | None) -> bool:
    conditions = conditions_of(object_at(definition, "status"), "Established")
    return any(each["status"] == "True" for each in conditions)
