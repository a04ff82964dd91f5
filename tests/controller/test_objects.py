"""Policy as objects in a real cluster: loading, status, audit, and webhooks that follow."""

import json

import pytest

from tests.support.admission_bundle import (
    NEEDS_LABEL,
    STAMP,
    config_map,
    constraint,
    needs_label,
    review_of,
    template,
    write_objects,
)
from tests.support.cluster import cluster_fixture, eventually, manifest
from tests.support.console import view
from tests.support.controller import (
    apply_and_wait,
    broken,
    condition,
    controller,
    install,
    is_true,
    loaded,
    refusal,
    remove_webhooks,
    status_when,
    webhook_flags,
)
from tests.support.exceptions import exception
from tests.support.server import fail_to_start

cluster = cluster_fixture(controllers=True, audit=True, users={"regate": "system:masters"})

REFUSE = 'violation contains {"msg": "refused"} if true'
TYPO = "violation contains {"


def within(namespace, **match):
    return {"match": {"namespaces": [namespace], **match}}


def report_of(namespace):
    return manifest("wgpolicyk8s.io/v1alpha2", "PolicyReport", "regate", namespace=namespace)


def definition_of(kind):
    name = f"{kind.lower()}.constraints.gatekeeper.sh"
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name)


def own_writes(cluster):
    events = (each for each in cluster.audit_events() if each["user"]["username"] == "regate")
    return [(each["verb"], each["requestURI"]) for each in events]


def after_audits(server, count):
    wanted = len(server.logged("audit finished")) + count
    eventually(lambda: len(server.logged("audit finished")) >= wanted, "audits")


def said(server, obj):
    """What it says against an object, asked directly."""
    response = server.http.post("/v1/admit", json=review_of(obj)).raise_for_status()
    answer = response.json()["response"]
    return "" if answer["allowed"] else answer["status"]["message"]


def test_it_does_not_start_without_the_definitions(cluster):
    assert "regate export crds" in fail_to_start("--controller", "--kubeconfig", cluster.kubeconfig)


@pytest.fixture(scope="module")
def installed(cluster):
    install(cluster)
    cluster.namespace("gatekeeper-system")
    cluster.create(NEEDS_LABEL)


@pytest.fixture
def namespace(cluster):
    return cluster.namespace()


@pytest.fixture(scope="class")
def server(cluster, installed):
    flags = [*webhook_flags(cluster), "--audit-interval", "2s", "--violation-limit", "2"]
    flags += ["--console", "http://127.0.0.1:0"]
    with controller(cluster, *flags, user="regate") as server:
        loaded(cluster, NEEDS_LABEL)
        yield server
        assert not server.logged("a background task failed")
    remove_webhooks(cluster)


@pytest.mark.usefixtures("server")
class TestOneController:
    def test_a_cluster_with_no_constraint_admits(self, server):
        assert not said(server, config_map())

    def test_a_template_and_each_pack_get_a_definition(self, cluster):
        status = loaded(cluster, NEEDS_LABEL)
        assert status["created"] is True
        assert is_true({"status": status}, "Ready")
        (owner,) = cluster.get(definition_of("NeedsLabel"))["metadata"]["ownerReferences"]
        assert owner["uid"] == status["byPod"][0]["templateUID"]
        for pack in (
            "PodShape",
            "ImagePolicy",
            "FluxTenancy",
            "PodSecurity",
            "RequireNetworkPolicy",
        ):
            assert is_true(cluster.get(definition_of(pack)), "Established")

    def test_a_constraint_is_enforced_changed_and_lifted(self, cluster, namespace):
        rule, obj = needs_label("owner", **within(namespace)), config_map(namespace=namespace)
        cluster.apply(rule)
        assert loaded(cluster, rule)["byPod"][0]["enforced"] is True
        assert "[needs-owner] add the label owner" in eventually(lambda: refusal(cluster, obj))
        cluster.patch(rule, {"spec": {"parameters": {"label": "team"}}})
        assert loaded(cluster, rule)["observedGeneration"] == 2
        assert "add the label team" in refusal(cluster, obj)
        cluster.delete(rule)
        eventually(lambda: not refusal(cluster, obj))

    def test_the_webhooks_follow_to_a_new_kind_and_undo_an_edit(self, cluster, namespace):
        rule = constraint("PodSecurity", "pods", ["Pod"], **within(namespace))
        rule["spec"]["parameters"] = {"defaults": {"enforce": "baseline"}}
        apply_and_wait(cluster, rule)
        spec = {"hostPID": True, "containers": [{"name": "app", "image": "app"}]}
        pod = manifest("v1", "Pod", "app", namespace=namespace, spec=spec)
        assert "[pods]" in eventually(lambda: refusal(cluster, pod))
        api = "admissionregistration.k8s.io/v1"
        configuration = manifest(api, "ValidatingWebhookConfiguration", "regate")
        before = cluster.get(configuration)["webhooks"]
        cluster.patch(configuration, {"webhooks": []})
        eventually(lambda: cluster.get(configuration).get("webhooks") == before)
        cluster.delete(rule)

    def test_a_mutator(self, cluster, namespace):
        match = STAMP["spec"]["match"] | {"namespaces": [namespace]}
        apply_and_wait(cluster, STAMP | {"spec": STAMP["spec"] | {"match": match}})
        obj = config_map(namespace=namespace)
        stamped = eventually(
            lambda: cluster.create(obj, dry_run=True).json()["metadata"].get("annotations")
        )
        assert stamped == {"stamp": "seen"}
        cluster.delete(STAMP)

    def test_a_config_exempts_and_a_stray_one_does_not(self, cluster, namespace):
        rule, obj = needs_label("cost", **within(namespace)), config_map(namespace=namespace)
        apply_and_wait(cluster, rule)
        eventually(lambda: refusal(cluster, obj))
        spec = {"match": [{"excludedNamespaces": [namespace], "processes": ["*"]}]}
        stray, config = (
            manifest("config.gatekeeper.sh/v1alpha1", "Config", "config", namespace=home, spec=spec)
            for home in (namespace, "gatekeeper-system")
        )
        assert "only the one named config in gatekeeper-system" in refusal(cluster, stray)
        apply_and_wait(cluster, config)
        assert not refusal(cluster, obj)
        cluster.delete(config)
        cluster.delete(rule)

    @pytest.mark.parametrize(
        ("obj", "reason"),
        [
            (template("Typo", TYPO), "rego_parse_error"),
            (template("Unsafe", "violation contains x if true"), "x is unsafe"),
            (template("Calls", f'{REFUSE}\nx := http.send({{"url": "x"}})'), "--allow-host"),
            (template("Other", REFUSE, name="another"), "must be the kind"),
            (needs_label("x", enforcementAction="block"), "use one of"),
            (needs_label("x", kinds=["pods"]), "not `pods`"),
        ],
    )
    def test_broken_policy_is_refused_when_it_is_applied(self, cluster, obj, reason):
        assert reason in refusal(cluster, obj)

    def test_the_console_lists_the_pods_that_failed_open(self, cluster, server, namespace):
        cluster.create(manifest("v1", "ServiceAccount", "own", namespace=namespace))
        spec = {"serviceAccountName": "own", "containers": [{"name": "a", "image": "a.test/a:1"}]}
        for name, mark in (("marked", "true"), ("verified", "false")):
            pod = manifest("v1", "Pod", name, namespace=namespace, spec=spec)
            pod["metadata"]["annotations"] = {"alpha.image-policy.k8s.io/failed-open": mark}
            cluster.create(pod)
        rule = constraint("ImagePolicy", "images", ["Pod"], **within(namespace))
        eventually(lambda: cluster.serves(rule))
        apply_and_wait(cluster, rule)
        pods = eventually(lambda: (view(server, "cluster")["audit"] or {}).get("failed_open"))
        cluster.kubectl("delete", "imagepolicy", "images")
        assert pods == [[namespace, "marked"]]

    def test_the_audit(self, cluster, server, namespace):
        for name in "abc":
            cluster.create(config_map(name=name, namespace=namespace))
        cluster.create(config_map("audited", name="fine", namespace=namespace))
        rule = needs_label("audited", enforcementAction="dryrun", **within(namespace))
        apply_and_wait(cluster, rule)
        status = status_when(cluster, rule, lambda each: each.get("totalViolations") == 3)
        assert is_true({"status": status}, "Audited")
        assert status["auditTimestamp"].endswith("Z")
        common = {"group": "", "version": "v1", "kind": "ConfigMap", "namespace": namespace}
        common |= {"enforcementAction": "dryrun", "message": "add the label audited"}
        assert status["violations"] == [common | {"name": name} for name in "ab"]
        report = cluster.get(report_of(namespace))
        assert report["summary"] == {"pass": 0, "fail": 3, "warn": 0, "error": 0, "skip": 0}
        assert [each["resources"][0]["name"] for each in report["results"]] == [*"abc"]
        metrics = server.http.get("/metrics").text
        series = 'action="dryrun",constraint="needs-audited",kind="NeedsLabel"'
        assert f"regate_audit_violations{{{series}}} 3.0" in metrics
        assert 'gatekeeper_violations{enforcement_action="dryrun"} 3.0' in metrics
        shown = {each["name"]: each for each in view(server, "cluster")["constraints"]}
        assert shown["needs-audited"]["audit"]["namespaces"] == [[namespace, 3]]
        assert shown["needs-audited"]["enforced"][0] == {"place": "Webhook", "actions": ["dryrun"]}

        after_audits(server, 1)
        before = own_writes(cluster)
        after_audits(server, 2)
        assert own_writes(cluster) == before

        cluster.kubectl("delete", "configmaps", "-n", namespace, *"abc")
        status = status_when(cluster, rule, lambda each: each["totalViolations"] == 0)
        assert "violations" not in status
        assert not cluster.get(report_of(namespace))
        cluster.delete(rule)

    def test_an_exception_waives_until_it_expires(self, cluster, namespace):
        stored, obj = (config_map(name=f"old-{each}", namespace=namespace) for each in "ab")
        cluster.create(stored)
        rule = needs_label("owner", **within(namespace))
        waiver = exception({"namespaces": [namespace], "name": "old-*"})
        apply_and_wait(cluster, rule, waiver)
        assert "did you mean" in refusal(cluster, exception({"namespace": [namespace]}, "typo"))
        eventually(lambda: refusal(cluster, config_map(namespace=namespace)))
        assert not refusal(cluster, obj)
        key = "validate.regate.dev/waived"
        eventually(lambda: any(key in x.get("annotations", ()) for x in cluster.audit_events()))
        status = status_when(cluster, rule, lambda each: each.get("totalWaived") == 1)
        assert (status["totalViolations"], status["waived"][0]["exception"]) == (0, "legacy")
        assert [each["result"] for each in cluster.get(report_of(namespace))["results"]] == ["skip"]
        cluster.patch(waiver, {"spec": {"expires": "2020-01-01T00:00:00Z"}})
        assert is_true({"status": loaded(cluster, waiver)}, "Expired")
        assert "the exception legacy expired" in refusal(cluster, obj)
        cluster.delete(rule)
        cluster.delete(waiver)

    @pytest.mark.parametrize(
        ("changes", "complaint"),
        [
            ({"expires": None}, "it is no time"),
            ({"match": {"name": "old-*", "namespaces": None}}, "namespaces: it is empty"),
            ({"match": {"kinds": [{"apiGroups": [""], "kinds": None}]}}, "kinds: it is empty"),
        ],
    )
    def test_an_empty_field_that_kubectl_drops_is_refused(self, cluster, changes, complaint):
        whole = exception(name="applied", expires="2200-01-01T00:00:00Z")
        emptied = whole | {"spec": whole["spec"] | changes}
        assert complaint in cluster.apply([emptied], check=False).stderr
        cluster.apply([whole])
        assert complaint in cluster.apply([emptied], check=False).stderr
        cluster.apply([exception(name="applied")])  # a field can still be taken out
        cluster.delete(whole)

    def test_a_denial_is_an_event_and_a_dry_run_is_not(self, cluster, namespace):
        rule = needs_label("pager", **within(namespace))
        apply_and_wait(cluster, rule)
        eventually(lambda: refusal(cluster, config_map(name="dry", namespace=namespace)))
        assert cluster.create(config_map(namespace=namespace), check=False).status_code == 403
        path = f"/api/v1/namespaces/{namespace}/events"
        (event,) = eventually(lambda: cluster.request("GET", path).json()["items"])
        assert (event["reason"], event["involvedObject"]["name"]) == ("FailedAdmission", "settings")
        assert "[needs-pager] add the label pager" in event["message"]
        cluster.delete(rule)

    def test_a_constraint_on_every_kind_does_not_silence_the_controller(self, cluster, namespace):
        rule = needs_label("all", match={"kinds": [], "scope": "Namespaced", "name": "regate"})
        rule["spec"]["match"]["namespaces"] = [namespace]
        cluster.create(config_map(name="regate", namespace=namespace))
        apply_and_wait(cluster, rule)
        status_when(cluster, rule, lambda each: each.get("totalViolations") == 1)
        assert cluster.get(report_of(namespace))["summary"]["fail"] == 1
        cluster.delete(rule)

    def test_a_kind_of_the_inventory_that_is_installed_late(self, cluster, server, namespace):
        rules = 'violation contains {"msg": name} if data.inventory.cluster[_].Widget[name]'
        kinds = [{"group": "example.com", "version": "v1", "kind": "Widget"}]
        sync = manifest("syncset.gatekeeper.sh/v1alpha1", "SyncSet", "w", spec={"gvks": kinds})
        rule = constraint("Widgets", "widgets", **within(namespace))
        apply_and_wait(cluster, sync, template("Widgets", rules), rule)
        eventually(lambda: any("no Widget" in each for each in server.status().warnings))
        version = {"name": "v1", "served": True, "storage": True}
        spec = {
            "group": "example.com",
            "scope": "Cluster",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [version | {"schema": {"openAPIV3Schema": {"type": "object"}}}],
        }
        kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
        cluster.create(manifest(*kind, "widgets.example.com", spec=spec))
        cluster.create(manifest("example.com/v1", "Widget", "gear"))
        assert "gear" in eventually(lambda: refusal(cluster, config_map(namespace=namespace)))
        cluster.delete(rule)


@pytest.mark.usefixtures("installed")
class TestWithNoWebhook:
    def test_a_broken_version_keeps_the_last_good_one_across_a_restart(self, cluster):
        good, rule = template("Sturdy", REFUSE), constraint("Sturdy", "sturdy", ["Secret"])
        secret = manifest("v1", "Secret", "s")
        with controller(cluster, "--audit-interval", "0s"):
            apply_and_wait(cluster, good, rule)
        cluster.patch(good, {"spec": template("Sturdy", TYPO)["spec"]})
        cluster.patch(rule, {"spec": {"enforcementAction": "off"}})
        with controller(cluster, "--audit-interval", "0s", "--workers", "2") as server:
            assert said(server, secret) == "[sturdy] refused"
            for each in (good, rule):
                assert "its last good version stays in force" in broken(cluster, each)
                assert is_true(cluster.get(each), "Stalled")
                assert condition(cluster.get(each), "Ready")["status"] == "False"
            cluster.patch(
                good, {"spec": template("Sturdy", REFUSE.replace("refused", "no"))["spec"]}
            )
            assert [each["type"] for each in loaded(cluster, good)["conditions"]] == ["Ready"]
            eventually(lambda: said(server, secret) == "[sturdy] no")
            cluster.delete(rule)
            cluster.delete(good)
            eventually(lambda: not said(server, secret))
            listing = "/apis/regate.dev/v1/lastgoodversions"
            eventually(lambda: "turdy" not in cluster.request("GET", listing).text)

    def test_with_no_good_version_the_failure_policy_decides(self, cluster):
        objects = [
            template("Never", TYPO),
            constraint("Never", "closed", ["Service"]),
            constraint("Never", "open", ["Endpoints"], failurePolicy="Ignore"),
            constraint("NeedsLabel", "typo", ["LimitRange"], enforcementAction="dney"),
            constraint("NeedsLabel", "deep", ["ResourceQuota"], parameters={"a": "DEEP"}),
            needs_label("fine", kinds=["PodTemplate"]),
        ]
        with controller(cluster, "--audit-interval", "0s") as server:
            for each in objects:
                text = json.dumps(each).replace('"DEEP"', '{"]":' * 3000 + "1" + "}" * 3000)
                headers = {"Content-Type": "application/json"}
                cluster.request("POST", cluster.collection(each), content=text, headers=headers)
            loaded(cluster, objects[-1])
            assert "rego_parse_error" in broken(cluster, objects[0])
            assert cluster.get(objects[0])["status"]["created"] is False
            assert "its template is broken" in broken(cluster, objects[1])
        with controller(cluster, "--audit-interval", "0s", "--workers", "2") as server:
            assert "its template is broken" in said(server, manifest("v1", "Service", "s"))
            assert not said(server, manifest("v1", "Endpoints", "s"))
            assert "enforcementAction" in said(server, manifest("v1", "LimitRange", "s"))
            assert "add the label fine" in said(server, manifest("v1", "PodTemplate", "s"))
            assert "nested more than" in said(server, manifest("v1", "ResourceQuota", "s"))
            assert not said(server, config_map())
            assert any("ConstraintTemplate/never" in each for each in server.status().warnings)
        for each in reversed(objects):
            cluster.delete(each)

    def test_bundles_and_objects_share_templates(self, cluster, tmp_path):
        local = [template("Local", REFUSE), constraint("Late", "late", ["Secret"])]
        secret, rule = manifest("v1", "Secret", "s"), constraint("Local", "local", ["Service"])
        with controller(
            cluster, write_objects(tmp_path, *local), "--audit-interval", "0s"
        ) as server:
            assert "no ConstraintTemplate defines it" in said(server, secret)
            apply_and_wait(cluster, template("Late", REFUSE), rule)
            assert said(server, secret) == "[late] refused"
            assert said(server, manifest("v1", "Service", "s")) == "[local] refused"
            cluster.create(rival := template("Local", "violation contains 1 if false"))
            assert "defined differently" in broken(cluster, rival)
            assert said(server, manifest("v1", "Service", "s")) == "[local] refused"
        cluster.delete(rule)
        cluster.delete(rival)

    def test_observing_writes_nothing(self, cluster, namespace):
        cluster.create(config_map(namespace=namespace))
        cluster.create(rule := needs_label("seen", **within(namespace)))
        before = own_writes(cluster)
        with controller(cluster, "--observe-only", user="regate") as server:
            review = review_of(config_map(namespace=namespace))
            review["request"]["namespace"] = namespace
            assert "add the label seen" in server.http.post("/v1/admit", json=review).text
            assert server.wait_for_log("audit finished")["violations"] == 1
            assert server.stop() == 0
        assert own_writes(cluster) == before
        cluster.delete(rule)

    def test_an_account_that_cannot_read_policy_does_not_start(self, cluster):
        flags = ["--controller", "--kubeconfig", cluster.kubeconfigs["user"]]
        assert "give Regate's account the right" in fail_to_start(*flags)
