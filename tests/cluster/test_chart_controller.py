"""The chart with its controller on, against a real API server and controller manager."""

import json
from base64 import b64decode

import httpx
import pytest
import yaml

from regate.kube.client import ClusterClient
from regate.kube.discovery import api_versions, resources_of
from tests.support.certificates import client_context
from tests.support.chart import (
    HOME,
    NO_SERVICE_NETWORK,
    helm,
    installed,
    running_pod,
    webhooks,
)
from tests.support.cluster import cluster_fixture, eventually, manifest
from tests.support.cluster_policies import config, constraint, kinds, template
from tests.support.server import fail_to_start, write_bundle

# OpenShift has this plugin on.
PLUGINS = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement"
cluster = cluster_fixture(controllers=True, audit=True, flags=[*NO_SERVICE_NETWORK, PLUGINS])

ACCOUNT = f"system:serviceaccount:{HOME}:regate"
DEFINITION = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
VALUES = {"controller": {"enabled": True, "auditInterval": "1s"}}
BAD = 'violation contains {"msg": "bad"} if input.review.object.metadata.labels.bad'
RULE = constraint("Bad", match=kinds("", "ConfigMap", "Namespace"))
THEIRS = {"labels": {"owner": "another-tool"}}


def bad(name):
    return manifest("v1", "ConfigMap", name, namespace="default", labels={"bad": "yes"})


def may(cluster, verb, resource, group="", **where):
    attributes = {"verb": verb, "resource": resource, "group": group, **where}
    spec = {"user": ACCOUNT, "resourceAttributes": attributes}
    review = manifest("authorization.k8s.io/v1", "SubjectAccessReview", "", spec=spec)
    return cluster.create(review).json()["status"]["allowed"]


def status_of(cluster, obj):
    return cluster.get(obj).get("status", {})


def is_ready(cluster, obj):
    conditions = status_of(cluster, obj).get("conditions", ())
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


@pytest.fixture(scope="module")
def release(cluster):
    """Installed where another tool has already defined one kind of report."""
    printed = yaml.safe_load_all(helm("template", values=VALUES).stdout)
    name = "clusterpolicyreports.wgpolicyk8s.io"
    [theirs] = [each for each in printed if each and each["metadata"]["name"] == name]
    cluster.create(theirs | {"metadata": {"name": name, **THEIRS}})
    cluster.namespace(HOME, labels={"pod-security.kubernetes.io/enforce": "restricted"})
    helm("install", values=VALUES, cluster=cluster)


@pytest.fixture(scope="class")
def server(cluster, release):
    cluster.create(bad("old"))
    cluster.namespace("bad", labels={"bad": "yes"})
    with running_pod(cluster) as server:
        synced = config(("networking.k8s.io", "v1", "Ingress"))
        synced["metadata"]["namespace"] = cluster.namespace("gatekeeper-system")
        for each in (synced, template("Bad", BAD), RULE):
            cluster.create(each)
            eventually(lambda: is_ready(cluster, each), each["kind"])  # noqa: B023
        yield server


class TestUnderItsOwnAccount:
    def test_it_enforces_and_writes_an_event(self, cluster, server):
        eventually(lambda: "[c] bad" in cluster.create(bad("new"), dry_run=True, check=False).text)
        assert "[c] bad" in cluster.create(bad("new"), check=False).text
        path = "/api/v1/namespaces/default/events?fieldSelector=reason=FailedAdmission"
        [event] = eventually(lambda: cluster.request("GET", path).json()["items"], "an Event")
        assert event["reportingInstance"] == "regate-0"

    def test_it_audits_and_reports(self, cluster, server):
        def failures(kind):
            report = installed(cluster, "wgpolicyk8s.io/v1alpha2", kind, namespace="default")
            return report["summary"]["fail"] if report else 0

        eventually(lambda: status_of(cluster, RULE).get("totalViolations") == 2, "the audit")
        assert (failures("PolicyReport"), failures("ClusterPolicyReport")) == (1, 1)
        cluster.delete(bad("old"))
        cluster.patch(RULE, {"spec": {"enforcementAction": "warn"}})
        eventually(lambda: not failures("PolicyReport") + failures("ClusterPolicyReport"))

    def test_it_holds_the_lease(self, cluster, server):
        lease = installed(cluster, "coordination.k8s.io/v1", "Lease")
        assert lease["spec"]["holderIdentity"].startswith("regate-0_")

    def test_the_webhook_s_port_serves_only_admission(self, cluster, server):
        authority = webhooks(cluster)["policy.regate.dev"]["clientConfig"]["caBundle"]
        trust = client_context(b64decode(authority).decode())
        assert "grpc" not in server.addresses
        assert server.addresses["http"].startswith("unix:")
        admission = f"https://{server.addresses['admission']}"
        metrics = f"http://{server.addresses['diagnostic'].removeprefix('http://')}"
        with httpx.Client(verify=trust, trust_env=False) as client:
            assert client.get(f"{admission}/health?bundles").status_code == 200
            assert "regate_controller_leader 1" in client.get(f"{metrics}/metrics").text
            for url in (f"{admission}/v1/data", f"{admission}/metrics", f"{metrics}/v1/data"):
                assert client.get(url).status_code == 404

    def test_no_upgrade_or_sync_undoes_what_it_wrote(self, cluster, server):
        def written():
            secret = installed(cluster, "v1", "Secret", "regate-tls")
            return secret["data"], webhooks(cluster)

        before = written()
        with server.suspended():  # so that it cannot mend anything
            for flag in ("--server-side=true", "--server-side=false"):
                helm("upgrade", flag, values=VALUES, cluster=cluster)
                assert written() == before
            # As Argo CD does, and Flux when it corrects drift.
            text = helm("template", "-s", "templates/webhooks.yaml", values=VALUES).stdout
            for flags in ([], [], ["--server-side", "--force-conflicts"]):
                cluster.apply(text, *flags)
                assert written() == before

    def test_it_was_refused_nothing(self, cluster, server):
        cluster.delete(RULE)
        versions = "/apis/regate.dev/v1/lastgoodversions"
        eventually(lambda: len(cluster.request("GET", versions).json()["items"]) == 2)
        own = [each for each in cluster.audit_events() if each["user"]["username"] == ACCOUNT]
        assert {each["verb"] for each in own} == {"create", "update", "patch", "delete"}
        assert [each["requestURI"] for each in own if each["responseStatus"]["code"] == 403] == []
        assert [line for line in server.lines if "forbidden" in line] == []

    def test_deleting_the_webhooks_is_a_way_out(self, cluster, server):
        cluster.kubectl("delete", "validatingwebhookconfiguration", "regate")
        eventually(lambda: any("cannot create resource" in line for line in server.lines))
        assert not webhooks(cluster)
        helm("upgrade", values=VALUES, cluster=cluster)
        eventually(lambda: webhooks(cluster), "the webhooks")


@pytest.mark.usefixtures("release")
class TestRelease:
    def test_its_pods_are_restricted_and_name_no_user(self, cluster):
        path = f"/api/v1/namespaces/{HOME}/pods"
        pod = eventually(lambda: cluster.request("GET", path).json()["items"], "a pod")[0]
        assert "runAsUser" not in json.dumps(pod["spec"])

    def test_it_may_list_every_built_in_kind_but_secrets(self, cluster):
        client = ClusterClient.connect(str(cluster.kubeconfig))
        refused = {
            resource.name
            for group, versions in api_versions(client).items()
            for resource in resources_of(client, versions[0])
            if "list" in resource.verbs and not may(cluster, "list", resource.name, group)
        }
        client.close()
        assert refused == {"secrets", "policyreports", "clusterpolicyreports"}

    @pytest.mark.parametrize(
        ("verb", "resource", "group", "where"),
        [
            ("get", "secrets", "", {"namespace": HOME, "name": "another"}),
            ("get", "secrets", "", {"namespace": "default", "name": "regate-tls"}),
            ("update", "leases", "coordination.k8s.io", {"namespace": HOME, "name": "another"}),
            ("create", "mutatingwebhookconfigurations", "admissionregistration.k8s.io", {}),
            ("patch", "validatingwebhookconfigurations", "admissionregistration.k8s.io", {}),
            ("delete", "validatingadmissionpolicies", "admissionregistration.k8s.io", {}),
            ("delete", "customresourcedefinitions", "apiextensions.k8s.io", {}),
            ("patch", "constrainttemplates", "templates.gatekeeper.sh", {}),
            ("delete", "policyreports", "wgpolicyk8s.io", {"name": "another"}),
        ],
    )
    def test_what_it_may_not_do(self, cluster, verb, resource, group, where):
        assert not may(cluster, verb, resource, group, **where)

    def test_it_keeps_the_right_to_remove_admission_policies_while_it_has_some(self, cluster):
        rule = {"apiGroups": ["x"], "apiVersions": ["*"], "operations": ["*"], "resources": ["y"]}
        spec = {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": "true"}],
        }
        group = "admissionregistration.k8s.io"
        cluster.create(
            manifest(f"{group}/v1", "ValidatingAdmissionPolicy", "regate.probe", spec=spec)
        )
        helm("upgrade", values=VALUES, cluster=cluster)
        eventually(lambda: may(cluster, "delete", "validatingadmissionpolicies", group))
        assert not may(cluster, "create", "validatingadmissionpolicies", group)

    def test_uninstalling_leaves_the_definitions_and_no_webhook(self, cluster):
        theirs = installed(cluster, *DEFINITION, "clusterpolicyreports.wgpolicyk8s.io")
        assert theirs["metadata"]["labels"] == THEIRS["labels"]
        cluster.create(kept := template("Kept"))
        helm("uninstall", cluster=cluster)
        assert "deletionTimestamp" not in cluster.get(kept)["metadata"]
        assert not webhooks(cluster)


@pytest.mark.parametrize("way", ["true", "false"], ids=["server-side", "client-side"])
def test_turning_the_controller_on_leaves_no_moment_without_webhooks(cluster, release, way):
    name = f"switch-{way}"
    files = {"policy.yaml": yaml.dump_all([template("T"), constraint("T", match=kinds("", "Pod"))])}
    values = {"policy": {"files": files}, "crds": {"policy": False, "reports": False}}

    def upgrade(**controller):
        given = values | {"controller": controller | {"auditInterval": "0s"}}
        flags = ["--install", "--create-namespace", f"--server-side={way}"]
        return helm("upgrade", *flags, values=given, cluster=cluster, name=name, check=False)

    def certificate():
        return installed(cluster, "v1", "Secret", f"{name}-tls", f"{name}-system")["data"]

    assert upgrade().returncode == 0
    [old], before = webhooks(cluster, name=name).values(), certificate()
    assert "would remove the webhooks" in upgrade(enabled=True, observeOnly=True).stderr
    assert upgrade(enabled=True).returncode == 0
    [kept] = webhooks(cluster, name=name).values()
    assert kept | {"name": old["name"]} == old
    with running_pod(cluster, name, is_called=False):
        eventually(lambda: "next.crt" in certificate(), "the controller to adopt the Secret")
        eventually(lambda: "policy.regate.dev" in webhooks(cluster, name=name), "its webhooks")
    taken, adopted = webhooks(cluster, name=name), certificate()
    assert list(taken) == ["validate.regate.dev", "policy.regate.dev"]
    assert adopted["tls.crt"] == before["tls.crt"]  # so the old pods are still trusted
    assert b64decode(before["ca.crt"]) in b64decode(taken[old["name"]]["clientConfig"]["caBundle"])
    assert upgrade(enabled=True).returncode == 0
    assert (webhooks(cluster, name=name), certificate()) == (taken, adopted)
    helm("uninstall", cluster=cluster, name=name)


def test_a_typo_in_the_files_leaves_the_old_pods_their_policy(cluster, tmp_path):
    good = yaml.dump(constraint("PodSecurity"))
    typo = good.replace("spec", "spce")

    def upgrade(text):
        values = {"policy": {"files": {"policy.yaml": text}}}
        helm("upgrade", "-i", "--create-namespace", values=values, cluster=cluster, name="typo")

    def mounted():
        """Each pod's policy. None ever gets ready here, so the rollout stalls as after a typo."""
        pods = cluster.request("GET", "/api/v1/namespaces/typo-system/pods").json()["items"]
        volumes = (volume for pod in pods for volume in pod["spec"]["volumes"])
        names = [each["configMap"]["name"] for each in volumes if "configMap" in each]
        stored = (installed(cluster, "v1", "ConfigMap", each, "typo-system") for each in names)
        return sorted(each["data"]["policy.yaml"] for each in stored)

    upgrade(good)
    eventually(lambda: mounted() == [good, good], "two pods")
    upgrade(typo)
    eventually(lambda: mounted() == sorted([good, good, typo]), "a third pod")
    assert "spce" in fail_to_start(write_bundle(tmp_path, {"policy.yaml": typo}))
