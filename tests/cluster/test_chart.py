"""The Helm chart, installed in a real API server. With no kubelet, its pods never run."""

import json
import re
from base64 import b64decode
from contextlib import closing

import httpx
import pytest
import yaml
from cryptography import x509

from regate.admission.export import read_webhook_configurations, webhook_gaps
from regate.admission.inventory.watcher import ClusterWatcher
from regate.kube.client import ClusterClient
from tests.support.certificates import client_context
from tests.support.chart import HOME, NO_SERVICE_NETWORK, helm, installed
from tests.support.cluster import PATIENCE, cluster_fixture, manifest
from tests.support.cluster_policies import bundle_of, constraint, kinds, policy_of, template
from tests.support.commands import run_regate
from tests.support.requirements import ROOT
from tests.support.server import Server

cluster = cluster_fixture(flags=NO_SERVICE_NETWORK)

POLICY = [
    constraint("RequireNetworkPolicy"),
    constraint("ImagePolicy", parameters={"requireDigest": True}),
    template("T"),
    constraint("T", match=kinds(["", "coordination.k8s.io"], "*")),
]


def by_kind(text):
    return {each["kind"]: each for each in yaml.safe_load_all(text) if each}


def address_of(protocol, container):
    """Where Regate listens. The last flag outranks the pod's variable, and that the image's."""
    variable = f"REGATE_{protocol.upper()}"
    given = re.findall(rf"{variable}=(\S+)", (ROOT / "Dockerfile").read_text())
    given += [each["value"] for each in container.get("env", []) if each["name"] == variable]
    given += re.findall(rf"--{protocol}[= ](\S+)", " ".join(container["args"]))
    return given[-1]


def is_private(address):
    return address.startswith(("127.0.0.1:", "unix:"))


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return bundle_of(tmp_path_factory.mktemp("bundle"), *POLICY)


@pytest.fixture(scope="module")
def install(cluster, bundle):
    """Installs the chart as the manual says to. Calling the result upgrades it."""
    values = run_regate("export", "webhooks", bundle, "-o", "helm-values").stdout
    flags = ["-f", cluster.write("values.yaml", values), "--set", "policy.configMap=policy"]
    cluster.namespace(HOME, labels={"pod-security.kubernetes.io/enforce": "restricted"})
    helm("install", *flags, cluster=cluster)
    cluster.settle(["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"])
    return lambda: helm("upgrade", *flags, cluster=cluster)


@pytest.fixture(scope="module")
def kubeconfig(cluster, install):
    """That of the chart's service account."""
    token = cluster.kubectl("create", "token", "regate", "-n", HOME).stdout.strip()
    return cluster.write_kubeconfig("regate", {"token": token})


@pytest.mark.usefixtures("install")
class TestInstalled:
    def test_its_pod_is_restricted_and_can_start_while_regate_is_down(self, cluster):
        deployment = installed(cluster, "apps/v1", "Deployment")
        assert deployment["spec"]["replicas"] == 2
        budget = installed(cluster, "policy/v1", "PodDisruptionBudget")
        assert budget["spec"]["selector"] == deployment["spec"]["selector"]
        pod = manifest(
            "v1", "Pod", "p", namespace=HOME, spec=deployment["spec"]["template"]["spec"]
        )
        cluster.create(pod, dry_run=True)
        del pod["spec"]["securityContext"]
        assert "violates PodSecurity" in cluster.create(pod, dry_run=True, check=False).text

    def test_only_what_is_judged_waits_for_regate(self, cluster):
        refused = cluster.create(manifest("v1", "ConfigMap", "m"), check=False)
        assert 'failed calling webhook \\"validate.regate.dev' in refused.text
        cluster.create(manifest("v1", "ConfigMap", "m", namespace="kube-system"))
        cluster.create(manifest("coordination.k8s.io/v1", "Lease", "l"))
        cluster.create(manifest("v1", "Node", "n"))

    def test_its_account_may_read_what_the_policy_needs_and_no_more(self, cluster, kubeconfig):
        policy = policy_of(*POLICY, constraint("PodSecurity"))
        with closing(ClusterClient.connect(str(kubeconfig))) as client:
            with ClusterWatcher(client) as watcher:
                watcher.prepare(policy)
            gaps = webhook_gaps(policy, read_webhook_configurations(client))
        assert [(gap.kind, gap.never_called) for gap in gaps] == [("T", False)]  # its leases
        rules = cluster.get(manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "regate"))[
            "rules"
        ]
        assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}
        assert sorted(name for rule in rules for name in rule["resources"]) == [
            "mutatingwebhookconfigurations",
            "namespaces",
            "networkpolicies",
            "validatingwebhookconfigurations",
        ]

    def test_its_container_s_command_passes_its_probes(self, cluster, kubeconfig, bundle, tmp_path):
        pod = installed(cluster, "apps/v1", "Deployment")["spec"]["template"]["spec"]
        [container] = pod["containers"]
        for name, content in installed(cluster, "v1", "Secret", "regate-tls")["data"].items():
            (tmp_path / name).write_bytes(b64decode(content))
        outside_a_pod = {
            "/etc/regate/tls": tmp_path,
            "/etc/regate/policy": bundle,
            "in-cluster": kubeconfig,
            ":8443": "127.0.0.1:0",
            ":9191": ":0",
        }
        assert is_private(address_of("grpc", container))
        image = {"REGATE_GRPC": "127.0.0.2:0"}  # stands for every interface
        arguments = container["args"][1:]
        for old, new in outside_a_pod.items():
            arguments = [argument.replace(old, str(new)) for argument in arguments]
        trust = client_context((tmp_path / "ca.crt").read_text())
        as_service = {"sni_hostname": f"regate.{HOME}.svc"}
        with (
            Server(*arguments, env=image) as server,
            httpx.Client(verify=trust, trust_env=False) as client,
        ):
            assert server.addresses["grpc"].startswith("127.0.0.1:")
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                url = f"https://{server.addresses['http']}{container[probe]['httpGet']['path']}"
                assert client.get(url, extensions=as_service, timeout=PATIENCE).status_code == 200

    def test_the_webhooks_trust_its_certificate_and_an_upgrade_keeps_it(self, cluster, install):
        before = installed(cluster, "v1", "Secret", "regate-tls")["data"]
        install()
        assert installed(cluster, "v1", "Secret", "regate-tls")["data"] == before
        certificate = x509.load_pem_x509_certificate(b64decode(before["tls.crt"]))
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        assert names.get_values_for_type(x509.DNSName) == [f"regate.{HOME}.svc"]
        for phase in ("Validating", "Mutating"):
            kind = f"{phase}WebhookConfiguration"
            [webhook] = installed(cluster, "admissionregistration.k8s.io/v1", kind)["webhooks"]
            authority = b64decode(webhook["clientConfig"]["caBundle"])
            certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(authority))

    def test_its_webhooks_are_those_that_are_exported(self, cluster, bundle):
        for wanted in by_kind(run_regate("export", "webhooks", bundle).stdout).values():
            [got] = cluster.get(wanted)["webhooks"]
            wanted["metadata"]["name"] = "exported"
            [defaulted] = cluster.create(wanted, dry_run=True).json()["webhooks"]
            del got["clientConfig"]["caBundle"]
            conditions = defaulted.pop("matchConditions", [])
            assert all(each in got["matchConditions"] for each in conditions)
            assert {**got, "matchConditions": None} == {**defaulted, "matchConditions": None}


@pytest.mark.parametrize(
    ("policy", "source"),
    [
        ({}, "/etc/regate/policy"),
        ({"configMap": "mine", "key": "bundle.tar.gz"}, "/etc/regate/policy/bundle.tar.gz"),
        ({"url": "oci://registry.example.com/policy:1"}, "oci://registry.example.com/policy:1"),
    ],
)
def test_where_the_policy_comes_from(policy, source):
    rendered = by_kind(helm("template", "--set-json", f"policy={json.dumps(policy)}").stdout)
    [container] = rendered["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert (container["args"][0], container["args"][-1]) == ("serve", source)
    assert ("ConfigMap" in rendered) == (not policy)


@pytest.mark.parametrize(
    ("extra", "private"), [([], True), (["--workers=2"], True), (["--grpc=:9191"], False)]
)
def test_grpc_is_closed_to_the_cluster_unless_it_is_asked_for(extra, private):
    rendered = by_kind(helm("template", "--set-json", f"extraArgs={json.dumps(extra)}").stdout)
    [container] = rendered["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert is_private(address_of("grpc", container)) is private


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_the_sidecar_example_is_closed_to_the_cluster(protocol):
    deployment = by_kind((ROOT / "deploy/sidecar.yaml").read_text())["Deployment"]
    [container] = deployment["spec"]["template"]["spec"]["initContainers"]
    assert is_private(address_of(protocol, container))


def test_the_starter_policy_is_all_sent_to_the_default_webhook():
    rendered = by_kind(helm("template").stdout)
    policy = policy_of(*map(yaml.safe_load, rendered["ConfigMap"]["data"].values()))
    assert policy.constraints
    assert webhook_gaps(policy, list(rendered.values())) == []


def test_cert_manager_is_asked_for_the_secret_that_the_pods_mount():
    text = helm("template", "--set", "certificates.source=cert-manager").stdout
    objects = {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text)}
    assert ("Secret", "regate-tls") not in objects
    assert objects["Certificate", "regate"]["spec"]["secretName"] == "regate-tls"
    for (kind, _), each in objects.items():
        assert kind != "Certificate" or ("Issuer", each["spec"]["issuerRef"]["name"]) in objects
    annotations = objects["ValidatingWebhookConfiguration", "regate"]["metadata"]["annotations"]
    assert annotations == {"cert-manager.io/inject-ca-from": f"{HOME}/regate"}


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("policy.configMap=a,policy.url=https://example.com/b", "set only one"),
        ("policy.configmap=a", "configmap"),
        ("webhooks.failurePolicy=Open", "failurePolicy"),
    ],
)
def test_wrong_values_are_refused(setting, complaint):
    assert complaint in helm("template", "--set", setting, check=False).stderr
