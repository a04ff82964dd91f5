"""From Gatekeeper's own manifest and test objects to Regate, by the commands of the guide.

Gatekeeper itself does not run. The definitions that it would make for constraints are made here.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.chart import NO_SERVICE_NETWORK, installed, running_pod
from tests.support.cluster import PATIENCE, cluster_fixture, eventually, manifest
from tests.support.cluster_policies import constraint, kinds, template
from tests.support.commands import run_regate
from tests.support.requirements import ROOT, require_program
from tests.support.upstream import upstream_files

cluster = cluster_fixture(controllers=True, audit=True, flags=NO_SERVICE_NETWORK)

GUIDE = (ROOT / "docs/guides/from-gatekeeper.md").read_text()
PLAYGROUND = "gatekeeper-test-playground"
POLICY = """
    templates/k8srequiredlabels_template constraints/all_cm_must_have_gatekeeper
    templates/k8suniquelabel_template constraints/all_cm_gatekeeper_label_unique
    templates/k8scontainterlimits_template constraints/containers_must_be_limited
    mutations/k8sownerlabel_assignmetadata sync_with_exclusion_exact_match
"""
DENIED = {
    "bad/bad_cm": "[cm-must-have-gk]",
    "bad/no_dupe_cm_2": "[cm-gk-label-unique]",  # by the inventory, so by the Config
    "bad/opa_no_limits": "[container-must-have-limits]",
}
UNJUDGED, BROKEN = "Gatekeeper judges, and Regate would not", "Would not load"
STRICTER = "Regate would judge, and Gatekeeper does not"
RULE = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "DELETE"]}
WEBHOOKS = "admissionregistration.k8s.io/v1"
VALIDATING = manifest(
    WEBHOOKS, "ValidatingWebhookConfiguration", "gatekeeper-validating-webhook-configuration"
)
MANAGER = manifest(
    "apps/v1", "Deployment", "gatekeeper-controller-manager", namespace="gatekeeper-system"
)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = upstream_files(tmp_path_factory.mktemp("upstream"), "test/bats/tests")
    return lambda name: next(yaml.safe_load_all((folder / f"{name}.yaml").read_text()))


def add(cluster, obj):
    """For a template, also the definition that Gatekeeper gives it."""
    if obj["kind"] == "Config":
        obj["metadata"]["namespace"] = "gatekeeper-system"
    stored = eventually(lambda: (x := cluster.create(obj, check=False)).is_success and x).json()
    if obj["kind"] == "ConstraintTemplate":
        name, schema = obj["metadata"]["name"], {"x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1beta1", "served": True, "storage": True}
        version["schema"] = {"openAPIV3Schema": {"type": "object", **schema}}
        spec = {"group": "constraints.gatekeeper.sh", "scope": "Cluster", "versions": [version]}
        spec["names"] = {"kind": obj["spec"]["crd"]["spec"]["names"]["kind"], "plural": name}
        definition = manifest(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            f"{name}.constraints.gatekeeper.sh",
            labels={"gatekeeper.sh/constraint": "yes"},
            spec=spec,
        )
        definition["metadata"]["ownerReferences"] = [owner(stored)]
        cluster.create(definition)
    return stored


def owner(stored):
    named = {key: stored["metadata"][key] for key in ("name", "uid")}
    return {"apiVersion": stored["apiVersion"], "kind": stored["kind"], "controller": True, **named}


@pytest.fixture(scope="module")
def gatekeeper(cluster, sample, tmp_path_factory):
    file = upstream_files(tmp_path_factory.mktemp("manifest"), "deploy") / "gatekeeper.yaml"
    objects = list(yaml.load_all(file.read_text(), yaml.CSafeLoader))
    for name in (PLAYGROUND, "gatekeeper-excluded-namespace", "may-be-exempt"):
        cluster.namespace(name)
    cluster.namespace("exempt", labels={"admission.gatekeeper.sh/ignore": "yes"})
    for each in objects:
        if each["metadata"]["name"] == MANAGER["metadata"]["name"]:
            for container in each["spec"].get("template", {}).get("spec", {}).get("containers", ()):
                container["args"] += [
                    "--exempt-namespace=exempt",
                    "-exempt-namespace-prefix",
                    "may-",
                ]
        for webhook in each.get("webhooks", ()):
            webhook["failurePolicy"] = "Ignore"  # or, with no pods, one would refuse new namespaces
        cluster.create(each)
    for name in (*POLICY.split(), "good/no_dupe_cm"):
        add(cluster, sample(name))
    cluster.create(manifest("v1", "ConfigMap", "old", namespace=PLAYGROUND))


@pytest.fixture
def migrate(cluster, gatekeeper, tmp_path):
    """Gives the exit status, the report by its headings, and the values."""

    def run(*flags):
        file = tmp_path / "values.yaml"
        given = ["--kubeconfig", str(cluster.kubeconfig), "-o", str(file), *flags]
        status, report, _ = run_regate("migrate", "gatekeeper", *given)
        sections = re.findall(r"^(\w.*):\n((?: .*\n)+)", report, re.M)
        return status, dict(sections), yaml.safe_load(file.read_text())

    return run


@pytest.fixture
def change(cluster, gatekeeper):
    """Adds an object, or with a JSON patch edits one, until the test ends."""
    undo = []

    def run(obj, *patch):
        if not patch:
            undo.append(lambda: cluster.delete(obj))
            return add(cluster, obj)
        before = {
            key: each for key, each in cluster.get(obj).items() if key in ("spec", "webhooks")
        }
        undo.append(lambda: cluster.patch(obj, before))
        steps = [{"op": "add", "path": path, "value": value} for path, value in patch]
        headers = {"Content-Type": "application/json-patch+json"}
        return cluster.request("PATCH", cluster.path(obj), json=steps, headers=headers)

    yield run
    for each in reversed(undo):
        each()


class TestMigrate:
    def test_a_default_installation_carries_over(self, cluster, migrate):
        status, report, values = migrate()
        assert (status, UNJUDGED in report, BROKEN in report) == (0, False, False)
        assert values == {
            "controller": {
                "enabled": True,
                "gatekeeperNamespace": "gatekeeper-system",
                "allowHosts": [],
            },
            "crds": {"policy": False, "reports": True},
            "rbac": {
                "inventory": [
                    {"apiGroups": [""], "resources": ["configmaps", "namespaces", "pods"]}
                ],
                "audit": [],
            },
            "webhooks": {
                "failurePolicy": "Ignore",
                "timeoutSeconds": 3,
                "excludedNamespaces": ["exempt", "gatekeeper-system"],  # and not may-be-exempt
                "judgeKubeSystem": True,
            },
        }
        assert "lets exempt, may-* carry" in report["Other differences"]
        assert not [x for x in cluster.audit_events() if x.get("userAgent") == "regate"]

    def test_it_lists_what_a_constraint_on_every_kind_would_miss(self, migrate, change):
        change(constraint("K8sRequiredLabels", "all"))
        change(constraint("K8sRequiredLabels", "mild", enforcementAction="warn"))
        status, report, values = migrate()
        assert (status, next(iter(report))) == (1, UNJUDGED)
        missed = set(re.split(r"[,;]? ", report[UNJUDGED].strip()))
        assert missed >= {"nodes", "leases.coordination.k8s.io", "deployments.apps/scale"}
        assert missed.isdisjoint({"mild", "pods", "pods/exec", "pods/status", "DELETE"})
        assert "secrets" not in str(values["rbac"])
        assert "deployments" in str(values["rbac"]["audit"])

    def test_it_compares_the_rules_and_selectors_that_the_cluster_has(self, migrate, change):
        unwanted = {"key": "kubernetes.io/metadata.name", "operator": "NotIn"}
        change(
            VALIDATING,
            ("/webhooks/0/rules", [RULE | {"resources": ["pods", "configmaps"]}]),
            ("/webhooks/0/failurePolicy", "Fail"),
            ("/webhooks/0/objectSelector", {"matchLabels": {"judged": "yes"}}),
            ("/webhooks/0/namespaceSelector/matchExpressions/-", unwanted | {"values": ["later"]}),
        )
        status, report, values = migrate()
        name = "K8sContainerLimits container-must-have-limits"
        assert (status, values["webhooks"]["failurePolicy"]) == (1, "Fail")
        assert f"{name}: DELETE of pods\n" in report[UNJUDGED]
        assert (
            f"{name}: UPDATE of pods, pods/ephemeralcontainers, pods/resize\n" in report[STRICTER]
        )
        assert "objectSelector of validation.gatekeeper.sh" in report[STRICTER]
        assert "validation in later" in report[STRICTER]  # it is still mutated
        assert "later" not in values["webhooks"]["excludedNamespaces"]

    def test_it_names_what_would_not_load_and_what_has_no_equivalent(self, migrate, change):
        broken = change(template("Broken", "violation contains"))
        policy = {
            "matchConstraints": {"resourceRules": [RULE | {"resources": ["none"]}]},
            "validations": [{"expression": "true"}],
        }
        generated = manifest(
            WEBHOOKS, "ValidatingAdmissionPolicy", "gatekeeper-broken", spec=policy
        )
        generated["metadata"]["ownerReferences"] = [owner(broken)]
        change(generated)
        export = {"driver": "disk", "config": {}}
        change(manifest("connection.gatekeeper.sh/v1alpha1", "Connection", "out", spec=export))
        flags = ("--mutation-annotations", "--audit-interval=300", "--log-denies=false")
        pod = "/spec/template/spec"
        change(MANAGER, *((f"{pod}/containers/0/args/-", each) for each in flags))
        status, report, values = migrate()
        assert (status, values["controller"]["auditInterval"]) == (1, "300s")
        assert "broken" in report[BROKEN]
        subjects = re.findall(r"- (.*?):", report["Has no equivalent"])
        assert subjects == [
            "--mutation-annotations",
            "the Connection out",
            "the generated ValidatingAdmissionPolicy gatekeeper-broken",
        ]

    def test_it_finds_the_hosts_that_templates_call(self, cluster, migrate, change):
        call = 'violation contains {"msg": "no"} if http.send({"method": "get", "url": %s})'
        change(template("Fixed", call % '"https://Fixed.example:8443/a"'))
        assert "cannot call http.send" in migrate()[1][BROKEN]  # as in this Gatekeeper
        for name in ("gatekeeper-audit", "gatekeeper-controller-manager"):
            deployment = manifest("apps/v1", "Deployment", name, namespace="gatekeeper-system")
            change(deployment, ("/spec/template/spec/containers/0/args", []))
        status, _, values = migrate()
        assert (status, values["controller"]["allowHosts"]) == (0, ["fixed.example"])
        change(template("Computed", call % "input.parameters.url"))
        given = {"url": "https://given.example"}
        change(constraint("Computed", match=kinds("", "Secret"), parameters=given))
        status, report, values = migrate()
        assert (status, "would reach only given.example" in report[UNJUDGED]) == (1, True)
        assert values["rbac"]["audit"] == [{"apiGroups": [""], "resources": ["secrets"]}]
        status, _, values = migrate("--allow-host", "other.example")
        assert (status, len(values["controller"]["allowHosts"])) == (0, 3)

    def test_a_namespace_with_other_pods_is_no_home_for_regate(self, cluster, migrate, change):
        spec = {"containers": [{"name": "c", "image": "i"}]}
        change(manifest("v1", "Pod", "p", namespace="default", spec=spec))
        status, report, _ = migrate("-n", "default")
        assert (status, "every request in default" in report[UNJUDGED]) == (1, True)

    def test_it_overwrites_no_file_but_its_own(self, cluster, tmp_path):
        (file := tmp_path / "mine.yaml").write_text("replicas: 3\n")
        given = ["--kubeconfig", str(cluster.kubeconfig), "-o", str(file)]
        assert run_regate("migrate", "gatekeeper", *given).status == 2
        assert file.read_text() == "replicas: 3\n"


def is_rolled_out(cluster):
    """Calls each of Regate's pods ready, as a kubelet would."""
    path, ready = "/api/v1/namespaces/regate-system/pods", {"type": "Ready", "status": "True"}
    headers = {"Content-Type": "application/merge-patch+json"}
    for pod in cluster.request("GET", path).json()["items"]:
        url, patch = f"{path}/{pod['metadata']['name']}/status", {"status": {"conditions": [ready]}}
        cluster.request("PATCH", url, json=patch, headers=headers, check=False)
    status = installed(cluster, "apps/v1", "Deployment")["status"]
    return {status.get(key) for key in ("replicas", "updatedReplicas", "availableReplicas")} == {2}


def test_the_guide_s_steps_leave_every_denial_in_force(cluster, gatekeeper, sample, tmp_path):
    require_program("helm")
    steps = iter(re.findall(r"^```sh\n(.*?)^```", GUIDE, re.M | re.S))
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    (tmp_path / "my-values.yaml").write_text("image: {repository: registry.example/regate}\n")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"HOME": str(tmp_path), "KUBECONFIG": str(cluster.kubeconfig), "PATH": path}

    def follow(expected):
        step = next(steps)
        assert step.startswith(expected)
        command = ["bash", "-ec", step]
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def answer(name, namespace=None):
        obj = sample(name)
        obj["metadata"] |= {"namespace": namespace} if namespace else {}
        return cluster.create(obj, dry_run=True, check=False)

    def is_enforcing():
        is_mutated = '"owner":"gatekeeper"' in answer("mutations/mutate_cm").text
        return is_mutated and all(text in answer(name).text for name, text in DENIED.items())

    follow("regate migrate")
    follow("helm install")
    with running_pod(cluster) as observer, httpx.Client(trust_env=False) as client:
        observer.wait_for_log("audit finished")
        url = f"http://{observer.addresses['diagnostic'].removeprefix('http://')}/metrics"
        assert re.search(
            r'regate_audit_violations\{.*"cm-must-have-gk".* 1.0$', client.get(url).text, re.M
        )
    assert not [line for line in observer.lines if "forbidden" in line]
    follow("helm upgrade")
    with running_pod(cluster) as server:
        eventually(is_enforcing, "Regate's webhooks")
        eventually(lambda: is_rolled_out(cluster), "the rollout")
        follow("kubectl -n regate-system rollout status")
        follow("kubectl delete")
        assert (cluster.get(VALIDATING), cluster.get(MANAGER)) == (None, None)
        assert is_enforcing()
        follow("regate export crds")
        assert is_enforcing()
    assert not [line for line in server.lines if "forbidden" in line]
    assert next(steps, None) is None
    waiver = {"constraints": [{"kind": "K8sUniqueLabel", "name": "cm-gk-label-unique"}]}
    waiver |= {"match": {"name": "another"}, "reason": "a test"}
    cluster.create(manifest("regate.dev/v1", "Exception", "late", spec=waiver))
    given = ["--kubeconfig", str(cluster.kubeconfig), "-o", str(tmp_path / "later.yaml")]
    assert "the Exception late waives" in run_regate("migrate", "gatekeeper", *given).stdout
    # A replica that starts now knows only what the steps left in the cluster.
    cluster.delete(installed(cluster, "coordination.k8s.io/v1", "Lease"))
    with running_pod(cluster):
        eventually(is_enforcing, "a new replica")
        ready = "--for=condition=Ready"
        cluster.kubectl("wait", ready, "--all", "constrainttemplates,constraints,assignmetadata")
        assert answer("bad/bad_cm", "gatekeeper-excluded-namespace").is_success
        labels = answer("mutations/mutate_cm", "exempt").json()["metadata"]["labels"]
        assert "owner" not in labels
