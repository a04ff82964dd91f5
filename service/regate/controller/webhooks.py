"""Keeps the webhook configurations sending what the policy judges."""

from dataclasses import replace
from functools import partial
from http import HTTPStatus

from regate.admission import AdmissionPolicy
from regate.admission.export import Installation, webhook_configurations, webhook_gaps
from regate.admission.export.notes import unsent_notes
from regate.admission.export.webhooks import MUTATING, PHASES, VALIDATING, Phase, policy_webhook
from regate.admission.model.stored import CONSTRAINTS
from regate.controller.kinds import POLICY_KINDS
from regate.controller.single import WatchedObject
from regate.controller.writer import Writer
from regate.kube.client import ClusterClient
from regate.kube.discovery import APIResource
from regate.kube.errors import ClusterError
from regate.kube.objects import GroupVersionKind, object_at
from regate.rego.errors import RegoError
from regate.rego.values import Object, Value

_GROUPS = sorted({CONSTRAINTS, *(each.resource.kind.group for each in POLICY_KINDS)})
_GROUP_OF = {VALIDATING: CONSTRAINTS, MUTATING: "mutations.gatekeeper.sh"}


class Webhooks:
    """With no authority of its own to name, it keeps the one that cert-manager has injected."""

    def __init__(
        self, client: ClusterClient, installation: Installation, *, has_side_effects: bool
    ) -> None:
        self.configurations = {
            phase: WatchedObject(client, _resource(phase), "", installation.name)
            for phase in PHASES
        }
        self.stored_for: AdmissionPolicy | None = None  # or at least tried
        self.unsent: dict[str, str] = {}  # by the API group of the objects that suffer
        self.notes: list[str] = []
        self._installation, self._has_side_effects = installation, has_side_effects
        self._wanted: dict[str, list[Object]] = {}  # by the kind of configuration
        self._failure: str | None = None

    def store(self, policy: AdmissionPolicy, ca_bundle: str, writer: Writer) -> bool:
        """True if both configurations are as they should be."""
        if policy is not self.stored_for:
            self._plan(policy)
        ca_bundle, unsent, is_settled = ca_bundle or self._injected(), {}, not self._failure
        for phase, watched in self.configurations.items():
            wanted = [_with_authority(each, ca_bundle) for each in self._wanted.get(phase.kind, ())]
            subject = f"the {phase.kind} {self._installation.name}"
            if self._wanted:
                send = partial(self._send, writer, phase, wanted)
                is_settled &= writer.ensure(subject, wanted, _webhooks(watched.value), send)
            if problem := self._failure or writer.problem(subject):
                unsent[_GROUP_OF[phase]] = problem
        self.unsent, self.stored_for = unsent, policy
        return is_settled

    def _plan(self, policy: AdmissionPolicy) -> None:
        installation = replace(self._installation, ca_bundle="")
        try:
            configurations = webhook_configurations(policy, installation)
        except RegoError as error:
            self._failure = f"the webhooks cannot follow the policy: {error.one_line()}"
            self.notes = [self._failure]
            return
        notes = [*webhook_gaps(policy, configurations), *unsent_notes(policy, installation)]
        wanted = {each["kind"]: each["webhooks"] for each in configurations}
        wanted.setdefault(VALIDATING.kind, []).append(policy_webhook(installation, _GROUPS))
        self._wanted = {kind: list(map(self._as_stored, each)) for kind, each in wanted.items()}
        self._failure, self.notes = None, list(map(str, notes))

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
        resource, name = _resource(phase), self._installation.name
        try:
            return _webhooks(writer.client.merge(resource.path(name=name), {"webhooks": webhooks}))
        except ClusterError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        metadata = {"name": name, "labels": {"app.kubernetes.io/name": "regate"}}
        configuration = resource.whole({"metadata": metadata, "webhooks": webhooks})
        return _webhooks(writer.client.create(resource.path(), configuration))


def _resource(phase: Phase) -> APIResource:
    kind = GroupVersionKind("admissionregistration.k8s.io", "v1", phase.kind)
    return APIResource(kind, f"{phase.kind.lower()}s", namespaced=False)


def _webhooks(configuration: Object | None) -> list[Object]:
    return object_at(configuration).get("webhooks") or []


def _with_authority(webhook: Object, ca_bundle: str) -> Object:
    authority = {"caBundle": ca_bundle} if ca_bundle else {}
    return webhook | {"clientConfig": webhook["clientConfig"] | authority}
