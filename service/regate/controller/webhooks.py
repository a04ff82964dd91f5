"""Keeps the webhook configurations sending what the policy judges."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from threading import Lock
from time import monotonic

from regate.admission import AdmissionPolicy
from regate.admission.export import Installation, webhook_configurations, webhook_gaps
from regate.admission.export.notes import unsent_notes
from regate.admission.export.reach import Spared
from regate.admission.export.webhooks import MUTATING, PHASES, VALIDATING, Phase, policy_webhook
from regate.admission.model.constraints import Constraint
from regate.admission.model.stored import CONSTRAINTS
from regate.controller.kinds import POLICY_KINDS
from regate.controller.single import WatchedObject
from regate.controller.writer import Writer
from regate.kube.client import ClusterClient
from regate.kube.errors import ClusterError
from regate.kube.objects import object_at
from regate.rego.errors import RegoError
from regate.rego.values import Object, Value

_GROUPS = sorted({CONSTRAINTS, *(each.resource.kind.group for each in POLICY_KINDS)})
_GROUP_OF = {VALIDATING: CONSTRAINTS, MUTATING: "mutations.gatekeeper.sh"}


class Webhooks:
    """With no authority of its own to name, it keeps the one that cert-manager has injected."""

    def __init__(
        self,
        client: ClusterClient,
        installation: Installation,
        spare: Callable[[AdmissionPolicy], Mapping[Constraint, Spared]],
        *,
        has_side_effects: bool,
    ) -> None:
        self.configurations = {
            phase: WatchedObject(client, phase.resource, "", installation.name) for phase in PHASES
        }
        self.stored_for: AdmissionPolicy | None = None  # or at least tried
        self.spared: Mapping[Constraint, Spared] = {}  # in what was stored
        self.unsent: dict[str, str] = {}  # by the API group of the objects that suffer
        self.notes: list[str] = []
        self._installation, self._has_side_effects = installation, has_side_effects
        self._wanted: dict[str, list[Object]] = {}  # by the kind of configuration
        self._failure: str | None = None
        self._spare = spare
        self._planned: tuple[AdmissionPolicy | None, Mapping[Constraint, Spared]] = None, {}
        self._right_since: float | None = None  # of the validating configuration
        self._planning = Lock()

    def has_stood(self, policy: AdmissionPolicy, seconds: float) -> bool:
        """Whether all that the policy now needs has been sent for so long. For any thread."""
        with self._planning:
            since, is_planned = self._right_since, self._planned == (policy, self._spare(policy))
        return is_planned and since is not None and monotonic() >= since + seconds

    def forget(self) -> None:
        """While another replica leads."""
        self._right_since = None

    def store(self, policy: AdmissionPolicy, ca_bundle: str, writer: Writer) -> bool:
        """True if both configurations are as they should be."""
        with self._planning:
            if self._planned != (policy, spared := self._spare(policy)):
                self._plan(policy, spared)
        ca_bundle, unsent, is_settled = ca_bundle or self._injected(), {}, not self._failure
        for phase, watched in self.configurations.items():
            wanted = [_with_authority(each, ca_bundle) for each in self._wanted.get(phase.kind, ())]
            subject = f"the {phase.kind} {self._installation.name}"
            current = _webhooks(watched.value)
            if phase is VALIDATING:
                is_known = not (self._failure or watched.is_stale)
                is_right = is_known and writer.holds(subject, wanted, current)
                self._right_since = (self._right_since or monotonic()) if is_right else None
            if self._wanted:
                send = partial(self._send, writer, phase, wanted)
                is_settled &= writer.ensure(subject, wanted, current, send)
            if problem := self._failure or writer.problem(subject):
                unsent[_GROUP_OF[phase]] = problem
        self.unsent, self.spared, self.stored_for = unsent, spared, policy
        return is_settled

    def _plan(self, policy: AdmissionPolicy, spared: Mapping[Constraint, Spared]) -> None:
        installation = replace(self._installation, ca_bundle="")
        self._planned = policy, spared
        try:
            whole = webhook_configurations(policy, installation)
            needed = webhook_configurations(policy, installation, spared) if spared else whole
        except RegoError as error:
            self._failure = f"the webhooks cannot follow the policy: {error.one_line()}"
            self.notes, self._right_since = [self._failure], None
            return
        notes = [*webhook_gaps(policy, whole), *unsent_notes(policy, installation, spared)]
        hooks = {each["kind"]: each["webhooks"] for each in needed}
        hooks.setdefault(VALIDATING.kind, []).append(policy_webhook(installation, _GROUPS))
        wanted = {kind: list(map(self._as_stored, each)) for kind, each in hooks.items()}
        if wanted[VALIDATING.kind] != self._wanted.get(VALIDATING.kind):
            self._right_since = None
        self._wanted, self._failure, self.notes = wanted, None, list(map(str, notes))

    def _as_stored(self, webhook: Object) -> Object:
        """With the API server's defaults, so that the two can be compared."""
        client = webhook["clientConfig"]
        if "service" in client:
            client = client | {"service": {"port": 443} | client["service"]}
        return {"namespaceSelector": {}, "objectSelector": {}, **webhook} | {
            "clientConfig": client,
            "rules": [{"scope": "*"} | rule for rule in webhook["rules"]],
            "sideEffects": "NoneOnDryRun" if self._has_side_effects else "None",
        }

    def _injected(self) -> str:
        stored = (hook for each in self.configurations.values() for hook in _webhooks(each.value))
        bundles = (object_at(each, "clientConfig").get("caBundle") for each in stored)
        return next(filter(None, bundles), "")

    def _send(self, writer: Writer, phase: Phase, webhooks: list[Object]) -> Value:
        resource, name = phase.resource, self._installation.name
        try:
            return _webhooks(writer.client.merge(resource.path(name=name), {"webhooks": webhooks}))
        except ClusterError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        return _webhooks(writer.client.create(resource.path(), phase.configuration(name, webhooks)))


def _webhooks(configuration: Object | None) -> list[Object]:
    return object_at(configuration).get("webhooks") or []


def _with_authority(webhook: Object, ca_bundle: str) -> Object:
    authority = {"caBundle": ca_bundle} if ca_bundle else {}
    return webhook | {"clientConfig": webhook["clientConfig"] | authority}
