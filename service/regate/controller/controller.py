"""Joins the parts: every replica reads the cluster's policy, and the leader writes back."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from threading import Event

from regate.admission import AdmissionPolicy
from regate.admission.model.constraints import Constraint
from regate.admission.model.stored import CONSTRAINTS
from regate.controller.audit.runs import Audits
from regate.controller.certificates import Certificates
from regate.controller.definitions import Definitions
from regate.controller.enforcement import Enforcement, enforcement, recorded_enforcement
from regate.controller.last_good import LastGood
from regate.controller.lease import Lease
from regate.controller.metrics import audit_metrics, policy_metrics
from regate.controller.objects import ClusterObjects
from regate.controller.source import ClusterSource
from regate.controller.status import Statuses
from regate.controller.vap.policies import AdmissionPolicies
from regate.controller.webhooks import Webhooks
from regate.controller.writer import Writer
from regate.kube.client import ClusterClient
from regate.store.live import PolicyStore
from regate.store.snapshot import Snapshot
from regate.tasks import start_thread
from regate.telemetry.metrics import Metrics

_RETRY_SECONDS, _IDLE_SECONDS = 0.5, 3.0  # between rounds, when nothing changes
_BATCH_SECONDS = 0.05
_SHOWN_PROBLEMS = 10


@dataclass(eq=False, kw_only=True)
class Controller:
    client: ClusterClient
    pod: str
    observes_only: bool = False
    lease: Lease | None = None
    webhooks: Webhooks | None = None
    policies: AdmissionPolicies | None = None  # with `webhooks`
    certificates: Certificates | None = None
    ca_bundle: Callable[[], str] = str  # in base64, or empty if something else injects it
    audits: Audits | None = None
    _policy: AdmissionPolicy | None = None
    _closed: Event = field(default_factory=Event)
    # The webhooks have a thread of their own, so that no backlog of statuses holds up a rule.
    _objects_due: Event = field(default_factory=Event)
    _webhooks_due: Event = field(default_factory=Event)
    _policies_due: Event = field(default_factory=Event)

    def open(self, cleanup: ExitStack) -> None:
        """Reads all that it needs. Raises `ClusterError`."""
        self._objects = ClusterObjects(self.client)
        self.source = self.new_source()
        self._definitions = Definitions(self._objects)
        watched = self.webhooks.configurations.values() if self.webhooks else ()
        # They close in reverse: the Lease goes last, once nothing writes.
        parts = self.lease, self._objects, self.certificates, self.audits, self.policies
        for part in (*parts, *watched):
            if part:
                cleanup.callback(part.close)
        cleanup.callback(self._closed.set)
        self._objects.on_change(self._objects_due.set)
        self._objects.open()
        for single in (self.certificates, *watched):
            if single:
                single.open(self._webhooks_due.set)

    def new_source(self) -> ClusterSource:
        """Each reloader needs its own, and must tell its `last_good` what goes live."""
        return ClusterSource(objects=self._objects, last_good=LastGood(self._objects))

    def went_live(self, snapshot: Snapshot) -> None:
        self.source.last_good.note(snapshot)
        self._policy = snapshot.admission
        self._wake()

    def start(self, store: PolicyStore, has_every_bundle: Callable[[], bool]) -> None:
        """After the first load. Its problems become the store's warnings."""
        self._repeat("objects", self._objects_due, self._store_objects, store)
        if self.webhooks:
            self._repeat("webhooks", self._webhooks_due, self._store_webhooks, store)
        if self.policies:
            self.policies.start(self._wake)
            work = partial(self._store_policies, has_every_bundle)
            self._repeat("admission policies", self._policies_due, work, store)
        if self.lease:
            self.lease.start(self._wake)
        if self.audits:
            self.audits.start(lambda: store.snapshot.admission, self._may_audit, self._wake)

    def metrics(self) -> Metrics:
        assert self._policy
        outcome = self.audits and self.audits.outcome
        of_policy = policy_metrics(self._policy, is_leading=self._leads())
        return of_policy | (audit_metrics(outcome) if outcome else {})

    def enforcement(self, policy: AdmissionPolicy) -> dict[Constraint, Enforcement]:
        """It is known only if the controller keeps the webhooks."""
        if not (self.webhooks and self.policies):
            return {}
        if not self._leads():
            return recorded_enforcement(policy, self._objects.policy())
        return enforcement(policy, self.webhooks.spared, self.policies.reasons(policy))

    def _leads(self) -> bool:
        is_out = self.observes_only or self._closed.is_set()
        return not is_out and (not self.lease or self.lease.is_held())

    def _may_audit(self) -> bool:
        return self.observes_only or self._leads()

    def _wake(self) -> None:
        self._objects_due.set()
        self._webhooks_due.set()
        self._policies_due.set()

    def _repeat(
        self,
        name: str,
        due: Event,
        work: Callable[[AdmissionPolicy, Writer], Iterable[str]],
        store: PolicyStore,
    ) -> None:
        def run() -> None:
            writer = Writer(self.client, self._leads)
            while not self._closed.wait(_BATCH_SECONDS):
                due.clear()
                writer.is_behind = False
                assert self._policy
                problems = [*work(self._policy, writer), *writer.end_round()]
                store.set_warnings(f"controller of {name}", islice(problems, _SHOWN_PROBLEMS))
                due.wait(_RETRY_SECONDS if writer.is_behind else _IDLE_SECONDS)

        start_thread(name, run, self._closed)

    def _store_objects(self, policy: AdmissionPolicy, writer: Writer) -> Iterable[str]:
        audits, webhooks = self.audits, self.webhooks
        if self._leads():
            self._definitions.store(policy, writer)
            self.source.last_good.store(writer)
            # No object is called ready before the webhooks send what it matches.
            if not webhooks or webhooks.stored_for is policy:
                statuses = Statuses(
                    pod=self.pod,
                    policy=policy,
                    definitions=self._definitions,
                    unsent=webhooks.unsent if webhooks else {},
                    enforcement=self.enforcement(policy),
                    tallies=audits.tallies if audits else {},
                )
                statuses.store(self._objects.policy(), writer)
            else:
                writer.keep_all()
        elif audits and not self._may_audit():
            audits.abandon()
        yield from self._objects.problems()
        yield from audits.problems() if audits else ()
        yield from filter(None, [self.lease and self.lease.problem])

    def _store_webhooks(self, policy: AdmissionPolicy, writer: Writer) -> Iterable[str]:
        assert self.webhooks
        if not self._leads():
            self.webhooks.forget()
            return ()
        before, ca_bundle = (self.webhooks.stored_for, self.webhooks.spared), self.ca_bundle()
        is_settled = self.webhooks.store(policy, ca_bundle, writer)
        if before != (policy, self.webhooks.spared):
            self._objects_due.set()
        if self.certificates:
            self.certificates.store(writer, trusted=ca_bundle if is_settled else None)
        return self.webhooks.notes

    def _store_policies(
        self, has_every_bundle: Callable[[], bool], policy: AdmissionPolicy, writer: Writer
    ) -> Iterable[str]:
        policies, webhooks = self.policies, self.webhooks
        assert policies and webhooks  # noqa: PT018
        if not self._leads():
            policies.forget()
            return

        def webhook_is_ready() -> bool:
            return policy is self._policy and webhooks.has_stood(policy, policies.delay)

        def knows_all() -> bool:
            return has_every_bundle() and self._objects.is_current

        yield from policies.store(policy, writer, webhook_is_ready, knows_all)
        if policies.is_held_up and (problem := webhooks.unsent.get(CONSTRAINTS)):
            yield f"outdated admission policies stay in force, because {problem}"
