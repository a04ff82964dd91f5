"""What the chart renders from its values, with no cluster."""

import shutil

import pytest
import yaml

from regate.cli.serve import serve, settings_from
from regate.server.settings.controller import check_controller
from tests.support.chart import CHART, HOME, helm, rendered
from tests.support.commands import run_regate

ON = {"enabled": True}
PEERS = [{"ipBlock": {"cidr": "192.0.2.0/24"}}]


def one(objects, kind):
    [found] = [each for each in objects if each["kind"] == kind]
    return found


def pod_of(objects):
    return one(objects, "Deployment")["spec"]["template"]["spec"]


def settings_of(objects):
    """As `regate serve` reads the container's arguments."""
    with serve.make_context("serve", pod_of(objects)["containers"][0]["args"][1:]) as context:
        settings = settings_from(dict(context.params))
    check_controller(settings)
    return settings


def definitions(objects):
    found = (each for each in objects if each["kind"] == "CustomResourceDefinition")
    return {each["metadata"]["name"]: each["spec"] for each in found}


def test_its_definitions_are_those_that_are_exported():
    exported = definitions(yaml.safe_load_all(run_regate("export", "crds").stdout))
    assert definitions(rendered(controller=ON)) == exported, (
        f"run: regate export crds > {CHART}/files/crds.yaml"
    )
    assert not definitions(rendered())


@pytest.mark.parametrize(
    "flag", ["--set=crds.policy=false", "--api-versions=status.gatekeeper.sh/v1beta1"]
)
def test_others_definitions_can_be_left_to_them_without_a_lookup(flag):
    objects = rendered(flag, controller=ON, crds={"reports": False})
    assert list(definitions(objects)) == ["exceptions.regate.dev", "lastgoodversions.regate.dev"]


def test_each_value_of_the_controller_reaches_its_setting():
    controller = {
        "auditInterval": "5m",
        "violationLimit": 2_000_000,
        "reportLimit": 0,
        "events": False,
        "gatekeeperNamespace": "policy",
        "allowHosts": ["::1"],
    }
    webhooks = {
        "failurePolicy": "Ignore",
        "timeoutSeconds": 9,
        "excludedNamespaces": ["*-ci"],
        "judgeKubeSystem": True,
    }
    objects = rendered(controller=ON | controller, webhooks=webhooks)
    wanted = {
        "audit_interval": 300,
        "violation_limit": 2_000_000,
        "report_limit": 0,
        "events": False,
        "gatekeeper_namespace": "policy",
        "allow_host": ("::1",),
        "webhook_failure_policy": "Ignore",
        "webhook_timeout": 9,
        "webhook_exclude_namespace": ("*-ci",),
        "judge_kube_system": True,
        "bundles": (),
    }
    settings = settings_of(objects)
    assert {name: getattr(settings, name) for name in wanted} == wanted
    creating = [x for x in one(objects, "ClusterRole")["rules"] if "create" in x["verbs"]]
    assert [x["resources"] for x in creating] == [
        ["lastgoodversions"],
        ["customresourcedefinitions"],
    ]


def test_an_observer_has_no_webhook_and_no_right_to_write():
    objects = rendered(controller=ON | {"observeOnly": True})
    assert settings_of(objects).observe_only
    assert not [each for each in objects if each["kind"].endswith(("Configuration", "Secret"))]
    rules = [rule for each in objects for rule in each.get("rules", ())]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}


def test_with_cert_manager_the_controller_has_no_right_to_secrets():
    objects = rendered(controller=ON, certificates={"source": "cert-manager"})
    settings = settings_of(objects)
    assert (settings.tls_cert, settings.webhook_secret) == ("/etc/regate/tls/tls.crt", None)
    assert "secrets" not in str([each.get("rules") for each in objects])
    annotations = one(objects, "MutatingWebhookConfiguration")["metadata"]["annotations"]
    assert annotations == {"cert-manager.io/inject-ca-from": f"{HOME}/regate"}


@pytest.mark.parametrize(("handover", "count"), [(True, 1), (False, 0)])
def test_without_a_lookup_a_value_says_whether_to_hand_over(handover, count):
    objects = rendered(controller=ON | {"handover": handover}, policy={"configMap": "mine"})
    assert settings_of(objects).bundles == ("/etc/regate/policy",)
    names = [each["name"] for each in one(objects, "ValidatingWebhookConfiguration")["webhooks"]]
    assert names == ["handover.validate.regate.dev"] * count


def test_on_the_host_s_network_it_opens_only_its_two_ports():
    objects = rendered(hostNetwork=True, ports={"webhook": 10260, "metrics": 10261})
    pod, ports = pod_of(objects), dict(settings_of(objects).ports)
    assert (pod["hostNetwork"], pod["dnsPolicy"]) == (True, "ClusterFirstWithHostNet")
    assert str(ports.pop("http")).startswith("unix:")
    assert {name: at.port for name, at in ports.items()} == {
        "admission": 10260,
        "diagnostic": 10261,
    }
    assert [each["containerPort"] for each in pod["containers"][0]["ports"]] == [10260, 10261]
    assert one(objects, "Deployment")["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0


def test_prometheus_finds_the_metrics_and_is_let_in():
    objects = rendered(
        serviceMonitor=ON | {"labels": {"release": "p"}, "endpoint": {"interval": "9s"}},
        networkPolicy=ON | {"metricsFrom": PEERS},
    )
    monitor, service = one(objects, "ServiceMonitor"), one(objects, "Service")
    assert monitor["metadata"]["labels"]["release"] == "p"
    assert (
        monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    )
    assert monitor["spec"]["endpoints"] == [
        {"port": "metrics", "path": "/metrics", "interval": "9s"}
    ]
    assert [each["name"] for each in service["spec"]["ports"]] == ["https", "metrics"]
    [address] = settings_of(objects).diagnostic_http
    assert address.is_plain
    assert one(objects, "NetworkPolicy")["spec"]["ingress"] == [
        {"ports": [{"port": 8443, "protocol": "TCP"}]},
        {"ports": [{"port": address.port, "protocol": "TCP"}], "from": PEERS},
    ]


@pytest.mark.parametrize("controller", [{}, ON])
def test_every_object_gets_the_common_labels_and_annotations(controller):
    objects = rendered(
        controller=controller,
        certificates={"source": "cert-manager"},
        networkPolicy=ON,
        commonLabels={"team": "a", "app.kubernetes.io/name": "not the selector's"},
        commonAnnotations={"owner": "b"},
        podLabels={"of": "pods"},
    )
    pod = one(objects, "Deployment")["spec"]["template"]
    assert [each["metadata"]["labels"].get("of") for each in (pod, objects[0])] == ["pods", None]
    for metadata in (each["metadata"] for each in (pod, *objects)):
        assert {"team": "a", "app.kubernetes.io/name": "regate"}.items() <= metadata[
            "labels"
        ].items()
        assert metadata["annotations"]["owner"] == "b"


def test_a_security_context_is_merged_over_the_chart_s():
    given = {"readOnlyRootFilesystem": False}
    pod = pod_of(rendered(podSecurityContext={"runAsUser": 1000}, securityContext=given))
    assert pod["securityContext"].items() >= {"runAsUser": 1000, "runAsNonRoot": True}.items()
    given |= {"allowPrivilegeEscalation": False}
    assert pod["containers"][0]["securityContext"].items() >= given.items()


def test_it_may_get_secrets_only_if_told_to():
    rule = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}
    assert rule not in one(rendered(), "ClusterRole")["rules"]
    assert rule in one(rendered(rbac={"pullSecrets": True}), "ClusterRole")["rules"]


@pytest.mark.parametrize(
    ("value", "verbs"),
    [(False, ""), ("prune", "list watch update delete"), (True, "list watch update delete create")],
)
def test_it_may_write_admission_policies_only_if_told_to(value, verbs):
    objects = rendered(controller=ON | {"exportVap": value})
    rules = one(objects, "ClusterRole")["rules"]
    named = (each for each in rules if "validatingadmissionpolicies" in each["resources"])
    assert [verb for each in named for verb in each["verbs"]] == verbs.split()
    assert ("--export-vap" in pod_of(objects)["containers"][0]["args"]) == (value is True)


def test_it_renders_from_the_values_of_the_first_release_alone(tmp_path):
    """Those are all that `helm upgrade --reuse-values` gives it."""
    released = """image replicas policy webhooks rbac certificates resources extraArgs env
        extraVolumes extraVolumeMounts podAnnotations priorityClassName nodeSelector tolerations
        affinity"""
    file = shutil.copytree(CHART, tmp_path / "chart") / "values.yaml"
    values = yaml.safe_load(file.read_text())
    del values["webhooks"]["judgeKubeSystem"], values["webhooks"]["annotations"]
    values["rbac"] = {"inventory": []}
    file.write_text(yaml.dump({key: values[key] for key in released.split()}))
    flag = "--set=certificates.source=cert-manager"  # or each would have its own random key
    assert helm("template", flag, chart=file.parent).stdout == helm("template", flag).stdout
    refusal = helm("template", values={"controller": ON}, chart=file.parent, check=False).stderr
    assert "--reset-then-reuse-values" in refusal


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("controller.observeOnly=true", "needs controller.enabled"),
        ("controller.enabled=true,policy.configMap=a", "set controller.handover"),
        ("controller.exportVap=true", "exportVap needs controller.enabled"),
        ("controller.auditInterval=often", "auditInterval"),
        ("networkPolicy.enabled=true,hostNetwork=true", "no effect"),
        ("networkPolicy.enabled=true,serviceMonitor.enabled=true", "metricsFrom"),
        ("admissionOnly=true,ports.metrics=8443", "must differ"),
    ],
)
def test_values_that_cannot_work_are_refused(setting, complaint):
    assert complaint in helm("template", "--set", setting, check=False).stderr
