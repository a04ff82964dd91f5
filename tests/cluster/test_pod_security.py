"""The PodSecurity pack, beside the API server's own controller, which has no defaults here."""

import pytest

from tests.support.admission import constraint
from tests.support.cluster import cluster_fixture, eventually, manifest
from tests.support.packs import audit_annotations, deployment, enforcing, pod, policy_bundle

LABEL = "pod-security.kubernetes.io/"
DENIAL = '[pod-security] violates PodSecurity "baseline:latest": remove spec.hostPID'
CONFIGURATION = {
    "apiVersion": "pod-security.admission.config.k8s.io/v1",
    "kind": "PodSecurityConfiguration",
    "defaults": {"enforce": "baseline", "warn": "baseline", "audit": "restricted"},
    "exemptions": {
        "usernames": ["user"],
        "groups": ["sre"],
        "runtimeClasses": ["sandbox"],
        "namespaces": ["exempt"],
    },
}

cluster = cluster_fixture(controllers=True, audit=True, users={"operator": "sre"})


@pytest.fixture(scope="module", autouse=True)
def regate(cluster, tmp_path_factory):
    file = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": "DefaultPodSecurity", "configuration": CONFIGURATION}],
    }
    floor = {"defaults": {"enforce": "baseline"}, "labelsOnlyTighten": True}
    tight = constraint(
        "floor", kind="PodSecurity", match={"namespaces": ["tight-*"]}, parameters=floor
    )
    for user in ("user", "operator"):
        cluster.grant(user, [{"apiGroups": [""], "resources": ["pods", "nodes"], "verbs": ["*"]}])
    with enforcing(cluster, policy_bundle(tmp_path_factory.mktemp("policy"), file, tight)):
        yield


def labelled(cluster, name=None, **labels):
    labels = {LABEL + key.replace("_", "-"): value for key, value in labels.items()}
    return cluster.namespace(name, labels=labels)


def refusal(cluster, candidate, **options):
    response = cluster.create(candidate, check=False, **options)
    return None if response.is_success else response.json()["message"]


def test_a_namespace_without_labels_is_protected(cluster):
    namespace = cluster.namespace()
    assert refusal(cluster, pod("host", namespace, hostPID=True)).endswith(DENIAL)
    plain = cluster.create(pod("plain", namespace)).json()
    audited = audit_annotations(cluster, plain)
    assert audited["validate.regate.dev/enforce-policy"] == "baseline:latest"
    assert (
        '"restricted:latest": set securityContext'
        in audited["validate.regate.dev/audit-violations"]
    )


def test_a_workload_is_warned_about_and_its_pods_are_denied(cluster):
    workload = deployment(pod(namespace=cluster.namespace(), hostPID=True))
    workload["spec"]["replicas"] = 1
    assert DENIAL.replace("violates", "would violate") in cluster.apply(workload).stderr
    eventually(lambda: DENIAL in str(cluster.get(workload)["status"]), "the ReplicaSet to fail")


def test_labels_override_the_defaults(cluster):
    assert not refusal(cluster, pod("a", labelled(cluster, enforce="privileged"), hostPID=True))
    probing = pod("b", cluster.namespace())
    probing["spec"]["containers"][0]["livenessProbe"] = {"tcpSocket": {"host": "db", "port": 1}}
    assert "remove livenessProbe.tcpSocket.host" in refusal(cluster, probing)
    probing["metadata"]["namespace"] = labelled(cluster, enforce_version="v1.33")
    assert not refusal(cluster, probing)


def test_warnings_follow_an_enforce_label_as_the_built_in_ones_do(cluster):
    namespace = labelled(cluster, enforce="restricted", enforce_version="v1.24")
    warnings = cluster.apply(deployment(pod(namespace=namespace))).stderr
    assert 'Warning: would violate PodSecurity "restricted:v1.24"' in warnings
    assert 'Warning: [pod-security] would violate PodSecurity "restricted:v1.24"' in warnings


def test_labels_that_only_tighten(cluster):
    namespace = labelled(cluster, "tight-shop", enforce="privileged")
    assert refusal(cluster, pod("host", namespace, hostPID=True)).endswith(
        DENIAL.replace("pod-security", "floor")
    )


def test_exemptions(cluster):
    namespace = cluster.namespace()
    cluster.create(manifest("node.k8s.io/v1", "RuntimeClass", "sandbox", handler="sandbox"))
    for name, candidate, user in [
        ("namespace", pod("a", cluster.namespace("exempt"), hostPID=True), "admin"),
        ("user", pod("b", namespace, hostPID=True), "user"),
        ("runtimeClass", pod("c", namespace, hostPID=True, runtimeClassName="sandbox"), "admin"),
    ]:
        cluster.create(candidate, user=user)
        assert audit_annotations(cluster, candidate)["validate.regate.dev/exempt"] == name


def test_an_exempt_group_can_debug_a_node(cluster):
    cluster.create(manifest("v1", "Node", "worker"))
    debug = ["debug", "node/worker", "--image=busybox", "--profile=sysadmin"]
    assert DENIAL in cluster.kubectl(*debug, check=False).stderr
    assert "Creating debugging pod" in cluster.kubectl(*debug, user="operator").stdout


def test_updates_of_a_pod_that_is_already_there(cluster):
    namespace = cluster.namespace()
    old = cluster.create(pod("old", namespace, hostPID=True), user="user").json()
    cluster.patch(old, {"metadata": {"labels": {"team": "a"}}})
    upgrade = ["set", "image", "pod/old", "app=app:2", "-n", namespace]
    assert DENIAL in cluster.kubectl(*upgrade, check=False).stderr
    cluster.delete(old)


def test_an_ephemeral_container_is_judged(cluster):
    namespace = cluster.namespace()
    cluster.create(pod("web", namespace))
    debug = ["debug", "web", "--image=busybox", "-n", namespace]
    denial = cluster.kubectl(*debug, "--profile=sysadmin", check=False).stderr
    assert "remove securityContext.privileged" in denial
    cluster.kubectl(*debug, "--profile=baseline")
