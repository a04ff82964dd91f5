"""Ties the served policy to a cluster: its inventory, and its webhook configurations."""

from threading import Event
from time import monotonic

from regate.admission import AdmissionPolicy
from regate.admission.export import read_webhook_configurations, webhook_gaps
from regate.admission.inventory.watcher import ClusterWatcher
from regate.kube.client import ClusterClient
from regate.kube.errors import ClusterError, unknown_kinds
from regate.store.live import PolicyStore
from regate.store.snapshot import Snapshot
from regate.tasks import start_thread

_CHECK_SECONDS = 0.5
_RECHECK_SECONDS = 10


class ClusterLink:
    """`prepare` holds each revision back until its kinds are listed."""

    def __init__(self, kubeconfig: str, *, checks_webhooks: bool = True) -> None:
        self._checks_webhooks = checks_webhooks
        self._client = ClusterClient.connect(kubeconfig)
        self.watcher = ClusterWatcher(self._client)
        self._closed = Event()

    def prepare(self, snapshot: Snapshot) -> None:
        self.watcher.prepare(snapshot.admission)

    def went_live(self, snapshot: Snapshot) -> None:
        self.watcher.release(snapshot.admission)

    def report_to(self, store: PolicyStore) -> None:
        """From now on, keep the status's warnings current."""
        start_thread("cluster", lambda: self._report(store), self._closed)

    def close(self) -> None:
        self._closed.set()
        self.watcher.close()

    def _report(self, store: PolicyStore) -> None:
        gaps: list[str] = []
        loaded_at, due = None, 0.0
        while not self._closed.is_set():
            if store.status.loaded_at != loaded_at or monotonic() > due:
                loaded_at, due = store.status.loaded_at, monotonic() + _RECHECK_SECONDS
                gaps = [*self._unserved(), *self._gaps(store.snapshot.admission)]
            store.set_warnings("cluster", [*self.watcher.problems(), *gaps])
            self._closed.wait(_CHECK_SECONDS)

    def _unserved(self) -> list[str]:
        return [unknown_kinds(kinds).one_line() for kinds in self.watcher.look_again()]

    def _gaps(self, policy: AdmissionPolicy) -> list[str]:
        if policy.is_empty or not self._checks_webhooks:
            return []
        try:
            return list(map(str, webhook_gaps(policy, read_webhook_configurations(self._client))))
        except Exception as error:  # the reports must outlive any one fault
            reason = error.message if isinstance(error, ClusterError) else repr(error)
            return [f"the webhook configurations could not be checked: {reason}"]
