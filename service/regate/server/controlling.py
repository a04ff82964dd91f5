"""Makes the controller that the settings ask for."""

import os
import socket
from base64 import b64encode
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit
from uuid import uuid4

from regate.admission.export import Installation
from regate.compat.pem import holds_only_certificates
from regate.controller.audit.job import AuditJob
from regate.controller.audit.runs import Audits
from regate.controller.certificates import Certificates
from regate.controller.controller import Controller
from regate.controller.events import Events
from regate.controller.jobs.sources import PolicySources
from regate.controller.lease import Lease
from regate.controller.vap.job import TranslationJob
from regate.controller.vap.policies import AdmissionPolicies
from regate.controller.vap.stored import StoredPolicies
from regate.controller.vap.translations import Translations
from regate.controller.webhooks import Webhooks
from regate.fronts.renewal import Renewable
from regate.kube.client import ClusterClient
from regate.kube.errors import ClusterError
from regate.kube.objects import object_at
from regate.server.loading import make_builder
from regate.server.settings.groups import Settings

# An audit yields the processor to admission, so an object may wait for long and yet be quick.
_SHORTEST_AUDIT_TIMEOUT = 30.0


def open_controller(settings: Settings, cleanup: ExitStack) -> tuple[Settings, Controller]:
    """The settings gain what only the cluster knows. Raises `StartError` or `ClusterError`."""
    client = ClusterClient.connect(settings.kubeconfig)
    cleanup.callback(client.close)
    controller = Controller(client=client, pod=_pod(), observes_only=settings.observe_only)
    if not settings.observe_only:
        settings = replace(settings, cluster_account=_account(client))
    if name := settings.leader_lease:
        controller.lease = Lease(client, name, f"{controller.pod}_{uuid4()}")
    if settings.webhook_service or settings.webhook_url:
        installation = _installation(settings)
        policies = controller.policies = _admission_policies(settings, client, installation)
        controller.webhooks = Webhooks(
            client, installation, policies.spared, has_side_effects=settings.events
        )
    if secret := settings.webhook_secret:
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="regate-")))
        hosts, rotation = [_host(settings)], settings.webhook_rotation
        certificates = Certificates(client, secret, hosts, rotation, folder)
        controller.certificates, controller.ca_bundle = certificates, lambda: certificates.ca_bundle
        settings = replace(
            settings, tls_cert=str(certificates.file), tls_key=str(certificates.file)
        )
    elif file := settings.webhook_ca_cert:
        controller.ca_bundle = Renewable("webhook authority", [file], _ca_bundle).current
    if settings.audit_interval:
        controller.audits = Audits(_audit_job(settings), settings.audit_interval)
    controller.open(cleanup)
    return settings, controller


def denial_events(settings: Settings) -> Events:
    return Events(ClusterClient.connect(settings.kubeconfig), _pod())


def _pod() -> str:
    # With `hostNetwork`, the host's name is the node's.
    return os.environ.get("POD_NAME") or socket.gethostname()


def _account(client: ClusterClient) -> str:
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    try:
        answer = client.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
    except ClusterError as error:
        if error.status is None:
            raise
        return ""  # as when a constraint on every kind is in force, and no replica is up
    return str(object_at(answer, "status", "userInfo").get("username", ""))


def _installation(settings: Settings) -> Installation:
    installation = Installation(
        url=settings.webhook_url or "",
        excluded_namespaces=settings.webhook_exclude_namespace,
        judges_kube_system=settings.judge_kube_system,
        failure_policy=settings.webhook_failure_policy,
        timeout_seconds=settings.webhook_timeout,
    )
    if not settings.webhook_service:
        return installation
    namespace, name = settings.webhook_service
    return replace(installation, namespace=namespace, name=name)


def _host(settings: Settings) -> str:
    installation = _installation(settings)
    return (
        urlsplit(installation.url).hostname or f"{installation.name}.{installation.namespace}.svc"
    )


def _ca_bundle(contents: Sequence[bytes]) -> str:
    if not holds_only_certificates(contents[0]):
        raise ValueError("--webhook-ca-cert must hold PEM certificates and nothing else")
    return b64encode(contents[0]).decode()


def _admission_policies(
    settings: Settings, client: ClusterClient, installation: Installation
) -> AdmissionPolicies:
    job = TranslationJob(
        sources=PolicySources(partial(make_builder, settings)),
        owner=installation.name,
        account=settings.cluster_account,
        excluded_namespaces=installation.unjudged_namespaces,
    )
    translations = Translations(job) if settings.export_vap else None
    stored = StoredPolicies(client, installation.name)
    return AdmissionPolicies(stored, installation.name, translations, settings.vap_delay)


def _audit_job(settings: Settings) -> AuditJob:
    return AuditJob(
        sources=PolicySources(partial(make_builder, settings)),
        kubeconfig=settings.kubeconfig or "",
        seconds=max(settings.decision_timeout, _SHORTEST_AUDIT_TIMEOUT),
        violation_limit=settings.violation_limit,
        report_limit=0 if settings.observe_only else settings.report_limit,
    )
