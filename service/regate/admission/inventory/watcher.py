"""Keeps the kinds that a policy reads in step with the cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Lock, RLock
from time import monotonic
from typing import Self, TypeAlias

import structlog

from regate.admission.inventory.changes import Change, Listed
from regate.admission.inventory.needs import needed_resources, unwatched_seeds
from regate.admission.inventory.reflector import Reflector
from regate.admission.inventory.source import ClusterInventory
from regate.admission.model.config import SyncRequirement
from regate.admission.review.policy import AdmissionPolicy
from regate.kube.client import ClusterClient
from regate.kube.discovery import APIResource
from regate.kube.errors import ClusterError
from regate.kube.objects import NAMESPACE, GroupVersionKind
from regate.rego.values import Object
from regate.tasks import start_thread

Subscriber: TypeAlias = Callable[[Sequence[Change]], None]

# Templates rebuild their indexes for each version of the inventory, so changes go in batches.
_BATCH_SECONDS = 0.05

log = structlog.get_logger()


class ClusterWatcher:
    """Call `prepare` before a revision goes live, and `release` once it has."""

    def __init__(self, client: ClusterClient) -> None:
        self.inventory = ClusterInventory(client)
        self._client = client
        self._reflectors: dict[GroupVersionKind, Reflector] = {}
        self._seeds: dict[GroupVersionKind, tuple[Object, ...]] = {}
        self._pending: list[Change] = []
        self._subscribers: list[Subscriber] = []
        self._prepared: AdmissionPolicy | None = None
        self._release_cancelled = Event()
        # To avoid a deadlock, a thread that needs several of these takes them in this order.
        self._planning, self._delivering, self._queueing = RLock(), Lock(), Lock()
        self._has_pending, self._closed = Event(), Event()
        start_thread("inventory", self._deliver_batches, self._closed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def prepare(self, policy: AdmissionPolicy, *, timeout: float = 120.0) -> None:
        """Returns once the policy's kinds are in `inventory` and every subscriber has had them.

        Otherwise it raises `RegoError`, and the serving revision keeps what it had. The cause of
        a `ClusterError` lies outside the bundle, so the same policy is worth trying again later.
        """
        deadline = monotonic() + timeout
        excluded = frozenset(policy.excluded_namespaces["sync"])
        with self._planning:
            known = {kind: reflector.resource for kind, reflector in self._reflectors.items()}
            needed, unknown = needed_resources(self._client, policy, known)
            try:
                for kind, resource in needed.items():
                    # Until `release`, leave out only the namespaces that both revisions exclude.
                    reflector = self._reflectors.get(kind)
                    self._follow(resource, excluded & reflector.excluded if reflector else excluded)
                for kind in needed:
                    self._await_list(self._reflectors[kind], deadline, policy)
            except BaseException:
                for kind in (needed.keys() & self._reflectors.keys()) - known.keys():
                    self._drop(kind)
                raise
            else:
                self._prepared = policy
                self._set_seeds(unwatched_seeds(policy, needed), unknown)
            finally:
                self._flush()

    def _await_list(self, reflector: Reflector, deadline: float, policy: AdmissionPolicy) -> None:
        try:
            reflector.wait_until_listed(deadline - monotonic())
        except ClusterError:
            if not policy.tools.controlled:
                raise
            # Only the constraints that read this kind fail, until the reflector does list it.
            with self._queueing:
                if not reflector.has_reported:
                    self._pending.append(Listed(reflector.resource.kind, (), is_refused=True))

    def look_again(self) -> list[SyncRequirement]:
        """Starts on declared kinds that the cluster has gained. Gives those it still lacks."""
        with self._planning:
            if (policy := self._prepared) and self._unserved(policy):
                self.prepare(policy)
                return self._unserved(policy)
        return []

    def _unserved(self, policy: AdmissionPolicy) -> list[SyncRequirement]:
        return [each for each in policy.sync if self._reflectors.keys().isdisjoint(each)]

    def release(self, policy: AdmissionPolicy, *, after: float = 30.0) -> None:
        """Stops watching what this policy does not read, unless another has been prepared since.

        The delay lets the reviews of the revision before finish with their kinds in place.
        """
        self._release_cancelled.set()
        cancelled = self._release_cancelled = Event()

        def narrow_later() -> None:
            if not cancelled.wait(after):
                self._narrow(policy)

        start_thread("inventory-release", narrow_later, cancelled)

    def problems(self) -> list[str]:
        """Each kind whose objects may be out of date, with the reason."""
        errors = (
            (reflector.resource, reflector.error) for reflector in list(self._reflectors.values())
        )
        return [
            f"{resource} is out of date: {error.message}" for resource, error in errors if error
        ]

    @contextmanager
    def subscribed(self, subscriber: Subscriber) -> Iterator[None]:
        """Calls `subscriber` with the state so far and then with each batch, one call at a time.

        Batches can be pickled, for `ClusterInventory.apply` in another process. A subscriber
        that blocks holds up the inventory, and one that raises gets no more batches.
        """
        with self._delivering:
            subscriber(self.inventory.as_changes())
            self._subscribers.append(subscriber)
        try:
            yield
        finally:
            with self._delivering:
                self._subscribers = [each for each in self._subscribers if each is not subscriber]

    def close(self) -> None:
        self._closed.set()
        self._has_pending.set()
        self._release_cancelled.set()
        for reflector in list(self._reflectors.values()):
            reflector.stop()

    def _narrow(self, policy: AdmissionPolicy) -> None:
        read = {kind for alternatives in policy.sync for kind in alternatives}
        read |= {NAMESPACE} if policy.reads_namespaces else set()
        with self._planning:
            if policy is not self._prepared:
                return
            for kind, reflector in list(self._reflectors.items()):
                if kind in read:
                    self._follow(reflector.resource, frozenset(policy.excluded_namespaces["sync"]))
                else:
                    self._drop(kind)

    def _follow(self, resource: APIResource, excluded: frozenset[str]) -> None:
        old = self._reflectors.get(resource.kind)
        if old and old.excluded == excluded:
            return
        reflector = Reflector(
            self._client, resource, self._report, excluded=excluded, logs_faults=True
        )
        with self._queueing:
            self._reflectors[resource.kind] = reflector
        if old:
            old.stop()
        reflector.start()
        if self._closed.is_set():
            reflector.stop()

    def _drop(self, kind: GroupVersionKind) -> None:
        with self._queueing:
            self._reflectors.pop(kind).stop()
            self._pending.append(Listed(kind, self._seeds.get(kind, ())))
        self._has_pending.set()

    def _set_seeds(
        self, seeds: dict[GroupVersionKind, tuple[Object, ...]], unknown: set[GroupVersionKind]
    ) -> None:
        kinds = {*seeds, *self._seeds, *unknown, *self.inventory.current().unlisted}
        with self._queueing:
            for kind in kinds - self._reflectors.keys():
                self._pending.append(Listed(kind, seeds.get(kind, ()), is_refused=kind in unknown))
        self._seeds = seeds

    def _report(self, reflector: Reflector, change: Change) -> None:
        with self._queueing:
            if self._reflectors.get(reflector.resource.kind) is reflector:
                self._pending.append(change)
        self._has_pending.set()

    def _deliver_batches(self) -> None:
        while not self._closed.is_set():
            self._flush()
            self._closed.wait(_BATCH_SECONDS)
            self._has_pending.wait()
            self._has_pending.clear()

    def _flush(self) -> None:
        with self._delivering:
            with self._queueing:
                batch = list(self._pending)
            if not batch:
                return
            self.inventory.apply(batch)
            with self._queueing:  # not sooner, so that a fault above loses no change
                del self._pending[: len(batch)]
            for subscriber in list(self._subscribers):
                try:
                    subscriber(batch)
                except Exception as error:  # the others must stay current
                    log.error("a reader of the inventory failed", error=repr(error))
                    self._subscribers.remove(subscriber)
