"""PodShape and RequireNetworkPolicy behind a real API server, with controllers making the pods."""

import copy
import itertools
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from regate.bundles import shipped_policies
from tests.support.cluster import cluster_fixture, eventually, manifest
from tests.support.commands import run_regate
from tests.support.server import Server, write_bundle

SAMPLES = Path(__file__).parents[1] / "packs" / "pod_shape"
WORKLOADS = {
    each["kind"]: each for each in yaml.safe_load_all((SAMPLES / "workloads.yaml").read_bytes())
}
RESOURCES = [
    *("pods", "pods/ephemeralcontainers", "pods/resize", "pods/status", "pods/binding"),
    *("deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs"),
]
KEEP = """
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: keep}
spec:
  crd: {spec: {names: {kind: Keep}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package keep
        violation contains {"msg": "this one stays"} if input.review.operation == "DELETE"
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Keep
metadata: {name: keep}
spec:
  match: {labelSelector: {matchLabels: {keep: "yes"}}}
"""
MUTATOR = """
apiVersion: mutations.gatekeeper.sh/v1
kind: AssignImage
metadata: {name: mirror}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {labelSelector: {matchLabels: {app: mirrored}}}
  location: "spec.containers[name:*].image"
  parameters: {assignDomain: mirror.example.com, assignTag: ":1"}
"""
HOST_ACCESS = {"hostPID": True, "tolerations": [{"operator": "Exists", "effect": "NoSchedule"}]}
SERIAL = itertools.count()

cluster = cluster_fixture(controllers=True)


def only_in(namespaces, constraint_text):
    constraint = yaml.safe_load(constraint_text)
    constraint["spec"]["match"]["namespaces"] = [namespaces]
    return constraint


def small_pod(name, namespace=None, *, annotations=None, **container):
    spec = {"containers": [{"name": "app", "image": f"example.com/{name}", **container}]}
    pod = manifest("v1", "Pod", name, namespace=namespace, labels={"app": name}, spec=spec)
    pod["metadata"]["annotations"] = annotations
    return pod


def tenant_pod(namespace, tenant, sub_path):
    mounts = [{"name": "data", "mountPath": "/data", "subPath": sub_path}]
    pod = small_pod("tenant", namespace, annotations={"tenant": tenant}, volumeMounts=mounts)
    pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "all"}}]
    return pod


def host_agent(namespace=None):
    labels = {"app": "host-agent"}
    pod_spec = small_pod("host-agent")["spec"] | HOST_ACCESS
    template = {"metadata": {"labels": labels}, "spec": pod_spec}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return manifest("apps/v1", "DaemonSet", "host-agent", namespace=namespace, spec=spec)


def gated_pod(namespace=None):
    pod = small_pod("gated", namespace)
    pod["spec"]["schedulingGates"] = [{"name": "example.com/quota"}]
    pod["metadata"]["finalizers"] = ["example.com/hold"]
    return pod


def registration(folder):
    """Each group of templates is added with its own options."""
    mutators = write_bundle(folder / "mutators", {"mirror.yaml": MUTATOR})
    earlier = run_regate(
        *("shape", "register", str(SAMPLES / "workloads.yaml"), str(SAMPLES / "defaulted.yaml")),
        "--vary=spec.containers.app.env.TENANT.value=t-[0-9]+",
        *("--tolerate=pull-secrets", "--tolerate=limit-range"),
    )
    for template, *options in [
        (
            tenant_pod(None, "t-0", "any/t-0"),
            "--require=metadata.annotations.tenant=(?P<id>t-[0-9]+)",
            "--require=spec.containers.app.volumeMounts[0].subPath=(?P<namespace>[^/]+)/(?P<id>.+)",
        ),
        (host_agent(), "--only-in=shapes-system-*"),
        (small_pod("mirrored"), f"--policy={mutators}"),
        (
            small_pod("chart", annotations={"checksum/config": "0a"}),
            "--vary=metadata.annotations.checksum/*=[0-9a-f]+",
        ),
        (gated_pod(), "--require=spec.containers.app.image=example.com/gated(:2)?"),
    ]:
        files = write_bundle(folder / "new", {"old.yaml": earlier.stdout, "new.yaml": template})
        earlier = run_regate("shape", "register", str(files), *options)
        assert earlier.status == 0
        # Two of the first samples break the baseline standard.
        assert earlier.stderr.count("warning:") == earlier.stderr.count("the earlier shape") == 2
    return earlier.stdout


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    example = (
        shipped_policies() / "require-network-policy" / "example/constraint.yaml"
    ).read_text()
    files = {
        "shapes.yaml": only_in("shapes-*", registration(tmp_path_factory.mktemp("templates"))),
        "network.yaml": only_in("network-*", example),
        "keep.yaml": KEEP,
        "mirror.yaml": MUTATOR,
    }
    return write_bundle(tmp_path_factory.mktemp("bundle"), files)


@pytest.fixture(scope="module", autouse=True)
def regate(cluster, bundle):
    flags = ["--http", "127.0.0.1:0", "--kubeconfig", cluster.kubeconfig, *cluster.tls_flags]
    with Server(bundle, *flags) as server:
        eventually(lambda: server.status().revision, "the policy to load")
        url = f"https://{server.addresses['http']}/v1/admit"
        with cluster.webhook(url, RESOURCES, operations=("CREATE", "UPDATE", "DELETE")):
            yield server


@pytest.fixture
def shapes(cluster):
    return cluster.namespace(f"shapes-{next(SERIAL)}")


@pytest.fixture
def network(cluster):
    return cluster.namespace(f"network-{next(SERIAL)}")


@pytest.fixture(scope="module")
def node(cluster):
    cluster.create(manifest("v1", "Node", "worker"))
    return "worker"


def workload(kind, namespace, **metadata):
    """Under another name than the registered one."""
    metadata = {"name": "tenant", "namespace": namespace, **metadata}
    return copy.deepcopy(WORKLOADS[kind]) | {"metadata": metadata}


def plain_job(namespace):
    """With `backoffLimitPerIndex`, a pod would keep its finalizer until it had been replaced."""
    return workload("Job", namespace) | {
        "spec": WORKLOADS["CronJob"]["spec"]["jobTemplate"]["spec"]
    }


def bare_pod(namespace):
    template = workload("Deployment", namespace)["spec"]["template"]
    template["metadata"] |= {"name": "bare", "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Pod", **template}


def pods(cluster, namespace, count):
    def listed():
        items = cluster.request("GET", f"/api/v1/namespaces/{namespace}/pods").json()["items"]
        return len(items) >= count and [{"apiVersion": "v1", "kind": "Pod"} | i for i in items]

    return eventually(listed, f"{count} pods")


def denial(response):
    assert not response.is_success
    assert "denied the request" in response.text
    return response.json()["message"]


@pytest.mark.parametrize(
    ("kind", "count"), [("Deployment", 1), ("StatefulSet", 2), ("DaemonSet", 1), ("Job", 2)]
)
def test_a_controller_creates_its_pods(cluster, shapes, node, kind, count):
    cluster.create(workload(kind, shapes))
    assert pods(cluster, shapes, count)[0]["metadata"]["ownerReferences"]


def test_a_cron_job_creates_its_pod(cluster, shapes):
    cron_job = workload("CronJob", shapes)
    cluster.create(cron_job)
    # A run that it has missed starts at once.
    earlier = (datetime.now(UTC) - timedelta(minutes=2)).strftime("%Y-%m-%dT%H:%M:%SZ")
    status = {"status": {"lastScheduleTime": earlier}}
    headers = {"Content-Type": "application/merge-patch+json"}
    cluster.request("PATCH", f"{cluster.path(cron_job)}/status", json=status, headers=headers)
    assert pods(cluster, shapes, 1)[0]["spec"]["containers"][0]["name"] == "invoice"


def test_a_template_is_admitted_under_another_controller(cluster, shapes):
    stateful = workload("Deployment", shapes) | {"kind": "StatefulSet"}
    cluster.create(stateful)
    assert pods(cluster, shapes, 1)[0]["spec"]["hostname"] == "tenant-0"


def test_a_controller_is_told_why_its_pod_is_denied(cluster, shapes):
    deployment = workload("Deployment", shapes)
    deployment["spec"]["template"]["spec"]["hostPID"] = True
    cluster.create(deployment)
    message = "spec.hostPID must not be set"
    eventually(lambda: message in str(cluster.get(deployment)["status"]), "the denial")


def test_defaults_do_not_change_a_shape(cluster, shapes):
    overhead = {"podFixed": {"cpu": "100m"}}
    sandbox = manifest("node.k8s.io/v1", "RuntimeClass", "sandbox", handler="a", overhead=overhead)
    cluster.create(sandbox)
    cluster.apply((SAMPLES / "defaulted.yaml").read_text(), "-n", shapes)
    assert pods(cluster, shapes, 1)[0]["spec"]["overhead"] == {"cpu": "100m"}


def test_what_a_namespace_adds_is_tolerated(cluster, shapes):
    account = manifest("v1", "ServiceAccount", "default", namespace=shapes)
    cluster.patch(account, {"imagePullSecrets": [{"name": "one"}, {"name": "two"}]})
    limits = {"limits": [{"type": "Container", "default": {"cpu": "1", "memory": "1.5Gi"}}]}
    cluster.create(manifest("v1", "LimitRange", "limits", namespace=shapes, spec=limits))
    spec = WORKLOADS["Job"]["spec"]["template"]["spec"]
    pod = manifest("v1", "Pod", "limited", namespace=shapes, spec=spec)

    def admitted_with_both():
        served = cluster.create(pod, dry_run=True).json()["spec"]
        return served.get("imagePullSecrets") and served["initContainers"][0]["resources"]

    eventually(admitted_with_both, "the pull secrets and the limits")


def test_a_tenant_varies_within_its_pattern(cluster, shapes):
    pod = bare_pod(shapes)
    tenant = pod["spec"]["containers"][0]["env"][0]
    tenant["value"] = "t-42"
    cluster.create(pod, dry_run=True)
    tenant["value"] = "t-42/../t-1"
    assert "TENANT.value must match t-[0-9]+" in denial(cluster.create(pod, check=False))


def test_a_look_alike_of_the_token_volume_is_denied(cluster, shapes):
    pod = bare_pod(shapes)
    pod["spec"]["volumes"] = [{"name": "kube-api-access-x", "hostPath": {"path": "/"}}]
    message = denial(cluster.create(pod, check=False))
    assert "The nearest shape is Deployment/shop" in message
    assert "spec.volumes.kube-api-access-x.hostPath.path must not be set" in message


def test_a_user_cannot_pose_as_a_controller(cluster, shapes):
    pod = bare_pod(shapes)
    pod["metadata"]["name"] = pod["spec"]["hostname"] = "ledger-0"
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "ledger", "uid": "1"}
    pod["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    assert "spec.hostname must not be set" in denial(cluster.create(pod, check=False))


def test_rollout_restart(cluster, shapes):
    cluster.create(workload("Deployment", shapes))
    pods(cluster, shapes, 1)
    cluster.kubectl("rollout", "restart", "deployment/tenant", "-n", shapes)
    annotations = [pod["metadata"]["annotations"] for pod in pods(cluster, shapes, 2)]
    assert any("kubectl.kubernetes.io/restartedAt" in each for each in annotations)


def test_a_pod_is_bound_annotated_and_deleted(cluster, shapes, node):
    cluster.create(plain_job(shapes))
    pod = pods(cluster, shapes, 1)[0]
    name, target = pod["metadata"]["name"], {"kind": "Node", "name": node}
    binding = manifest("v1", "Binding", name, target=target)
    cluster.request("POST", f"{cluster.path(pod)}/binding", json=binding)
    changes = {"metadata": {"annotations": {"cni.projectcalico.org/podIP": "10.0.0.7/32"}}}
    stored = cluster.patch(pod, changes).json()
    assert stored["spec"]["nodeName"] == node
    assert stored["metadata"]["finalizers"]

    # It goes only once the Job's controller has been allowed to remove its finalizer.
    cluster.delete(pod, params={"gracePeriodSeconds": 0})
    eventually(lambda: not cluster.get(pod), "the pod to go")


def test_an_update_cannot_leave_the_shape(cluster, shapes):
    pod = bare_pod(shapes)
    pod["metadata"]["labels"]["pod-template-hash"] = "abc"
    cluster.create(pod)
    cluster.patch(pod, {"metadata": {"labels": {"pod-template-hash": None}}})

    changes = {"metadata": {"annotations": {"example.com/team": "other"}}}
    assert 'must be "café"' in denial(cluster.patch(pod, changes, check=False))
    for command, path in [
        (("set", "image", "pod/bare", "app=example.com/other:1"), "spec.containers.app.image"),
        (("debug", "bare", "--image=busybox", "-c", "shell"), "spec.ephemeralContainers.shell"),
    ]:
        done = cluster.kubectl(*command, "-n", shapes, check=False)
        assert f"after this update of {path}" in done.stderr


def test_a_tenant_mounts_only_its_own_data(cluster, shapes):
    def refusal(sub_path):
        return denial(cluster.create(tenant_pod(shapes, "t-7", sub_path), check=False))

    assert "subPath must be set" in refusal(None)
    assert 'must be "t-7", as in metadata.annotations.tenant' in refusal(f"{shapes}/t-8")
    assert "as in the pod's namespace" in refusal("another/t-7")
    pod = tenant_pod(shapes, "t-7", f"{shapes}/t-7")
    cluster.create(pod)
    for tenant in ("t-8", None):
        changes = {"metadata": {"annotations": {"tenant": tenant}}}
        assert "after this update" in denial(cluster.patch(pod, changes, check=False))


def test_a_system_shape_runs_only_in_its_namespaces(cluster, shapes, node):
    system = cluster.namespace("shapes-system-1")
    cluster.create(host_agent(system))
    assert pods(cluster, system, 1)[0]["spec"]["hostPID"]
    copied = small_pod("host-agent", shapes)
    copied["spec"] |= HOST_ACCESS
    assert "is only for shapes-system-*" in denial(cluster.create(copied, check=False))


def test_a_pod_is_admitted_as_the_mutators_leave_it(cluster, regate, shapes):
    pod = small_pod("mirrored", shapes)
    assert "no registered shape" in denial(cluster.create(pod, check=False))
    url = f"https://{regate.addresses['http']}/v1/mutate"
    with cluster.webhook(url, ["pods"], mutating=True):
        [served] = cluster.create(pod).json()["spec"]["containers"]
    # The pull policy is that of the image as it was written.
    assert (served["image"], served["imagePullPolicy"]) == (
        "mirror.example.com/mirrored:1",
        "Always",
    )


def test_a_checksum_changes_at_each_render(cluster, shapes):
    pod = small_pod("chart", shapes, annotations={"checksum/config": "1b", "checksum/keys": "2c"})
    cluster.create(pod)
    cluster.patch(pod, {"metadata": {"annotations": {"checksum/config": "3d"}}})
    changes = {"metadata": {"annotations": {"checksum/new": "text"}}}
    assert "must match" in denial(cluster.patch(pod, changes, check=False))


def test_admitted_updates_spoil_neither_the_audit_nor_a_later_update(cluster, bundle, shapes, node):
    pod = gated_pod(shapes)
    cluster.create(pod)
    cluster.patch(pod, {"spec": {"schedulingGates": None}})
    binding = manifest("v1", "Binding", "gated", target={"kind": "Node", "name": node})
    cluster.request("POST", f"{cluster.path(pod)}/binding", json=binding)
    cluster.patch(pod, {"metadata": {"finalizers": None, "annotations": {"tenant": "t-1"}}})
    cluster.kubectl("set", "image", "pod/gated", "app=example.com/gated:2", "-n", shapes)

    audit = run_regate("audit", "-p", str(bundle), "--kubeconfig", str(cluster.kubeconfig))
    assert audit.status == 0, audit.stdout + audit.stderr


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "Job"])
def test_a_stored_pod_gives_the_shapes_of_its_workload(cluster, shapes, tmp_path, kind):
    def digests(stored):
        files = write_bundle(tmp_path, {"stored.yaml": stored})
        written = yaml.safe_load(run_regate("shape", "register", str(files)).stdout)
        return {each["digest"] for each in written["spec"]["parameters"]["shapes"]}

    created = cluster.create(workload(kind, shapes)).json()
    assert digests(pods(cluster, shapes, 1)[0]) == digests(created)


def network_policy(namespace, selector):
    spec = {"podSelector": selector}
    return manifest("networking.k8s.io/v1", "NetworkPolicy", "own", namespace=namespace, spec=spec)


@pytest.mark.parametrize("kind", WORKLOADS)
def test_a_workload_needs_a_network_policy_that_selects_it(cluster, network, kind):
    cluster.create(network_policy(network, {"matchLabels": {"app": "another"}}))
    message = denial(cluster.create(workload(kind, network), check=False))
    assert f'no NetworkPolicy in namespace "{network}" selects the pods of this {kind}' in message


@pytest.mark.parametrize(
    "selector",
    [
        {},
        {"matchLabels": {"app": "shop"}},
        {"matchExpressions": [{"key": "app", "operator": "In", "values": ["shop"]}]},
    ],
)
def test_a_network_policy_in_the_same_apply_counts(cluster, network, selector):
    cluster.apply([network_policy(network, selector), workload("Deployment", network)])
    assert pods(cluster, network, 1)


def unprotected(cluster, namespace, *objects):
    """Creates objects and a pod of each, and then takes their NetworkPolicy away."""
    policy = network_policy(namespace, {})
    for each in (policy, *objects):
        cluster.create(each)
    pods(cluster, namespace, len(objects))
    cluster.delete(policy)
    probe = bare_pod(namespace)
    eventually(lambda: not cluster.create(probe, dry_run=True, check=False).is_success, "a denial")


def test_a_finalizer_can_be_removed_but_the_spec_not_changed(cluster, network):
    deployment = workload("Deployment", network, finalizers=["example.com/cleanup"])
    unprotected(cluster, network, deployment)
    cluster.delete(deployment, params={"propagationPolicy": "Foreground"})
    eventually(
        lambda: cluster.get(deployment)["metadata"]["finalizers"] == ["example.com/cleanup"],
        "the garbage collector",
    )

    changes = {"metadata": {"finalizers": None}, "spec": {"replicas": 3}}
    assert "no NetworkPolicy" in denial(cluster.patch(deployment, changes, check=False))
    cluster.patch(deployment, {"metadata": {"finalizers": None}})
    assert cluster.get(deployment) is None


def are_stopped(cluster, namespace):
    return not cluster.request("GET", f"/api/v1/namespaces/{namespace}/pods").json()["items"]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_workload_is_scaled_down_but_not_up(cluster, network, kind):
    scaled = workload(kind, network)
    unprotected(cluster, network, scaled)
    cluster.kubectl("scale", f"{kind}/tenant", "--replicas=0", "-n", network)
    eventually(lambda: are_stopped(cluster, network), "the pods to go")
    changes = {"spec": {"replicas": 1}}
    assert "no NetworkPolicy" in denial(cluster.patch(scaled, changes, check=False))


def test_jobs_are_suspended_but_not_resumed(cluster, network):
    job, cron_job = plain_job(network), workload("CronJob", network)
    cron_job["spec"]["schedule"] = "0 0 29 2 *"
    policy = network_policy(network, {})
    cluster.create(policy)
    cluster.create(cron_job)
    cluster.delete(policy)
    unprotected(cluster, network, job)
    for each in (job, cron_job):
        cluster.patch(each, {"spec": {"suspend": True}})
        changes = {"spec": {"suspend": False}}
        assert "no NetworkPolicy" in denial(cluster.patch(each, changes, check=False))
    eventually(lambda: are_stopped(cluster, network), "the pod to go")


def test_a_namespace_is_deleted(cluster, network):
    unprotected(cluster, network, plain_job(network), workload("Deployment", network))
    assert any(pod["metadata"].get("finalizers") for pod in pods(cluster, network, 2))
    namespace = manifest("v1", "Namespace", network)
    cluster.delete(namespace)
    eventually(lambda: not cluster.get(namespace), "the namespace to go")


def test_another_constraint_still_sees_a_deletion(cluster, network):
    deployment = workload("Deployment", network, labels={"keep": "yes"})
    unprotected(cluster, network, deployment)
    message = denial(cluster.delete(deployment, check=False))
    assert message.endswith("denied the request: [keep] this one stays")
