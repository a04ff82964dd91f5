"""Elects the one replica that writes, by a Lease, with client-go's protocol and timings."""

from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from threading import Event, Lock
from time import monotonic, time

import structlog

from regate.controller.kinds import LEASES
from regate.kube.client import ClusterClient
from regate.kube.errors import ClusterError
from regate.kube.objects import object_at, timestamp
from regate.rego.values import Object
from regate.tasks import start_thread

_DURATION_SECONDS = 15
_RENEW_SECONDS = 2.0
# A leader that cannot renew stops writing well before another may take over.
_DEADLINE_SECONDS = 10.0
_REQUEST_SECONDS = 4.0

log = structlog.get_logger()


class Lease:
    """No clock is compared with another machine's: a Lease ends when it is seen to stand still."""

    def __init__(self, client: ClusterClient, name: tuple[str, str], identity: str) -> None:
        self.problem: str | None = None
        self._client, self._identity = client, identity
        self._namespace, self._name = name
        self._path = LEASES.path(*name)
        self._held_until = 0.0
        self._seen: tuple[Object, float] = {}, 0.0  # a spec, and since when
        self._closed, self._trying = Event(), Lock()

    def is_held(self) -> bool:
        return monotonic() < self._held_until

    def start(self, changed: Callable[[], object]) -> None:
        start_thread("lease", lambda: self._run(changed), self._closed)

    def close(self) -> None:
        """Hands over at once, so that a rolling update leaves no gap."""
        self._closed.set()
        with self._trying, suppress(ClusterError):
            was_held, self._held_until = self.is_held(), 0
            lease = was_held and self._client.find(self._path, seconds=_REQUEST_SECONDS)
            if lease and lease["spec"].get("holderIdentity") == self._identity:
                self._put(lease, lease["spec"] | {"holderIdentity": ""})

    def _run(self, changed: Callable[[], object]) -> None:
        was_held, pause = False, 0.0
        while not self._closed.wait(pause):
            pause = _RENEW_SECONDS
            with self._trying:
                try:
                    self._try()
                    self.problem = None
                except ClusterError as error:
                    if error.status != HTTPStatus.CONFLICT:
                        self.problem = f"the Lease {self._name} cannot be taken: {error.message}"
            if was_held != (was_held := self.is_held()):
                log.info("leading" if was_held else "no longer leading", lease=self._name)
                changed()

    def _try(self) -> None:
        started = monotonic()
        lease = self._client.find(self._path, seconds=_REQUEST_SECONDS)
        spec = object_at(lease, "spec")
        if spec != self._seen[0]:
            self._seen = spec, monotonic()
        holder, now = spec.get("holderIdentity"), timestamp(time(), "microseconds")
        if holder != self._identity:
            self._held_until = 0
            # One that was deleted may have had a holder, who does not know yet.
            is_taken = holder or (not lease and self._seen[1])
            ends = self._seen[1] + spec.get("leaseDurationSeconds", _DURATION_SECONDS)
            if is_taken and monotonic() < ends:
                return
            spec = {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        if not self._closed.is_set():
            own = {"holderIdentity": self._identity, "leaseDurationSeconds": _DURATION_SECONDS}
            self._put(lease, spec | own | {"renewTime": now})
            self._held_until = started + _DEADLINE_SECONDS

    def _put(self, lease: Object | None, spec: Object) -> None:
        body = (lease or LEASES.whole({"metadata": {"name": self._name}})) | {"spec": spec}
        method, path = ("PUT", self._path) if lease else ("POST", LEASES.path(self._namespace))
        self._client.request(method, path, body=body, seconds=_REQUEST_SECONDS)
