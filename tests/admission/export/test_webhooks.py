"""Which requests the exported webhooks select, and which constraints live ones would miss."""

import json
from base64 import b64decode
from itertools import product

import pytest
import yaml

from regate.admission.export import Installation, chart_values, webhook_configurations, webhook_gaps
from regate.admission.export.reach import judged_kinds
from regate.bundles import shipped_policies
from tests.support import certificates
from tests.support.admission import template as rego_template
from tests.support.cluster import manifest
from tests.support.cluster_policies import bundle_of, config, constraint, kinds, policy_of, template
from tests.support.commands import run_regate

WRITES = "CREATE UPDATE"
PODS = {":pods": WRITES, ":pods/ephemeralcontainers": "UPDATE", ":pods/resize": "UPDATE"}
GUARDED = {":pods/status": "UPDATE", ":pods/binding": "CREATE", ":bindings": "CREATE"}
MICE = manifest(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "mice.example.com",
    spec={"group": "example.com", "names": {"kind": "Mouse", "plural": "mice"}},
)


def judging(match, *others):
    return policy_of(template("T"), constraint("T", match=match), *others)


def selected(configuration):
    [webhook] = configuration["webhooks"]
    return {
        f"{group}:{resource}": " ".join(rule["operations"])
        for rule in webhook["rules"]
        for group, resource in product(rule["apiGroups"], rule["resources"])
    }


@pytest.mark.parametrize(
    ("match", "wanted"),
    [
        (kinds("", "Pod"), PODS),
        (kinds(["", "apps"], "Pod", "Deployment"), PODS | {"apps:deployments": WRITES}),
        (
            kinds(["extensions", "networking.k8s.io"], "Ingress"),
            {"networking.k8s.io:ingresses": WRITES},
        ),
        (kinds("*", "Secret"), {"*:secrets": WRITES}),
        (kinds("", "Service"), {":services": WRITES, ":services/status": "UPDATE"}),
        (kinds("", "Pod", operations=["DELETE"]), {":pods": "DELETE"}),
        (kinds("", "Secret", operations=["*"]), {":secrets": "CREATE UPDATE DELETE"}),
        (kinds("", "Secret", operations=["*"], skipTeardown=True), {":secrets": WRITES}),
        (kinds("", "PodExecOptions"), {":pods/exec": "CONNECT"}),
        (kinds("policy", "Eviction"), {":pods/eviction": "CREATE"}),
        (kinds("autoscaling", "Scale"), {"*:*/scale": "UPDATE"}),
        (kinds("apps", "*", "Deployment"), {"apps:*": WRITES}),
        (kinds("example.com", "Mouse"), {"example.com:mice": WRITES}),
        (kinds("example.com", "Goose"), {"example.com:*": WRITES}),
        (kinds("serving.knative.dev", "Service"), {"serving.knative.dev:*": WRITES}),
        (kinds("*", "Lease", "Secret"), {"*:secrets": WRITES}),
    ],
)
def test_rules(match, wanted):
    policy = judging(match, MICE)
    [configuration] = webhook_configurations(policy, Installation())
    assert configuration["kind"] == "ValidatingWebhookConfiguration"
    assert selected(configuration) == wanted
    assert bool(webhook_gaps(policy, [configuration])) == ("Lease" in str(match))


def test_only_mutators_and_patches_bring_a_mutating_webhook():
    spec = {
        "applyTo": [{"groups": ["apps"], "versions": ["v1"], "kinds": ["Deployment", "DaemonSet"]}],
        "match": kinds("apps", "Deployment"),
        "location": "spec.paused",
        "parameters": {"assign": {"value": False}},
    }
    assign = manifest("mutations.gatekeeper.sh/v1", "Assign", "a", spec=spec)
    [mutating] = webhook_configurations(policy_of(assign), Installation())
    assert mutating["webhooks"][0]["clientConfig"]["service"]["path"] == "/v1/mutate"
    assert selected(mutating) == {"apps:deployments": WRITES}
    both = webhook_configurations(policy_of(constraint("ImagePolicy")), Installation())
    assert list(map(selected, both)) == [PODS | GUARDED, PODS]


def test_guarded_annotations_limit_only_what_nothing_else_needs():
    def guard(key, **match):
        rego = f'package g\nviolation contains 1 if false\nguarded_pod_annotations := {{"{key}"}}'
        return policy_of(
            rego_template(rego=rego), constraint("Check", match=kinds("", "Pod", **match))
        )

    def missed(policy, exported_for):
        gaps = webhook_gaps(policy, webhook_configurations(exported_for, Installation()))
        return [request for gap in gaps for request in gap.missing]

    assert missed(guard("a/*"), guard("a/*")) == []
    assert missed(guard("b"), guard("a/*")) == [
        "CREATE bindings",
        "CREATE pods/binding",
        "UPDATE pods/status",
    ]
    assert missed(guard("b", operations=["CREATE"]), guard("a/*")) == []
    bindings = kinds("", "Binding", operations=["CREATE"])
    assert missed(judging(bindings), guard("a/*")) == ["CREATE bindings", "CREATE pods/binding"]
    assert missed(judging(bindings), judging(bindings, constraint("ImagePolicy"))) == []


@pytest.mark.parametrize(
    "path", sorted(shipped_policies().glob("*/example/*.yaml")), ids=lambda p: p.parts[-3]
)
def test_a_pack_without_kinds_is_sent_what_its_example_is_and_not_everything(path):
    example = yaml.safe_load(path.read_text())
    named = judged_kinds(policy_of(example).constraints[0])
    example["spec"].pop("match", None)
    implied = judged_kinds(policy_of(example).constraints[0])
    assert {*named} <= {*implied}
    assert ("*", "*") not in implied


def test_the_chart_is_told_what_the_inventory_needs():
    policy = judging(None, MICE, config(("example.com", "v1", "Mouse"), ("", "v1", "Endpoints")))
    assert chart_values(policy)["rbac"]["inventory"] == [
        {"apiGroups": [""], "resources": ["endpoints"]},
        {"apiGroups": ["example.com"], "resources": ["mice"]},
    ]


def live(
    *resources, group="", operations=("*",), url="https://a.example/v1/admit", labels=None, **fields
):
    rule = {"apiGroups": [group], "operations": operations, "resources": resources}
    webhooks = [{"clientConfig": {"url": url}, "rules": [rule], **fields}]
    kind = "ValidatingWebhookConfiguration"
    return manifest("admissionregistration.k8s.io/v1", kind, "w", labels=labels, webhooks=webhooks)


NOT_SHOP = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["shop"]}
SPARES_SHOP = live("*", namespaceSelector={"matchExpressions": [NOT_SHOP]})
SECRETS = kinds("", "Secret")
NEVER = "T c is never called: no webhook sends CREATE secrets, UPDATE secrets to /v1/admit"


@pytest.mark.parametrize(
    ("match", "configuration", "wanted"),
    [
        (SECRETS, live("secrets"), None),
        (SECRETS, live("*/*", group="*"), None),
        (SECRETS, live("pods"), NEVER),
        (SECRETS, live("secrets", group="apps"), NEVER),
        (SECRETS, live("*", url="https://a.example/other"), NEVER),
        (SECRETS, live("*", labels={"gatekeeper.sh/system": "yes"}), NEVER),
        (SECRETS, SPARES_SHOP, None),
        (SECRETS | {"namespaces": ["shop"]}, SPARES_SHOP, NEVER),
        (
            SECRETS,
            live("*", operations=["CREATE"]),
            "not always called: no webhook sends UPDATE secrets",
        ),
        (kinds("", "Pod"), live("*"), "sends UPDATE pods/ephemeralcontainers, UPDATE pods/resize"),
        (kinds("", "Pod"), live("pods/*"), None),
        (kinds("*", "Secret"), live("secrets"), None),
        (None, live("pods"), "not always called"),
        (kinds("example.com", "Widget"), live("widgets", group="example.com"), None),
        (kinds("example.com", "Widget"), live("gadgets", group="example.com"), "never called"),
        (kinds("apps", "Pod"), live("*/*", group="*"), "never called"),
        (kinds("*", "ValidatingWebhookConfiguration"), live("*", group="*"), "never called"),
    ],
)
def test_gaps(match, configuration, wanted):
    gaps = webhook_gaps(judging(match), [configuration])
    assert [wanted in str(gap) for gap in gaps] == ([True] if wanted else [])


def test_the_command_s_options_and_warnings(tmp_path):
    match = {"kinds": [{"apiGroups": ["example.com"], "kinds": ["Goose"]}]}
    leases = constraint("T", "leases", kinds("coordination.k8s.io", "Lease"))
    bundle = bundle_of(tmp_path / "bundle", template("T"), constraint("T", match=match), leases)
    authority, key = certificates.authority().write(tmp_path)
    flags = ["--url=https://a.example/", "--exclude-namespace=no", "-nhere", "-ojson"]
    outcome = run_regate("export", "webhooks", bundle, *flags, f"--ca-file={authority}")
    [webhook] = json.loads(outcome.stdout)["items"][0]["webhooks"]
    assert webhook["clientConfig"]["url"] == "https://a.example/v1/admit"
    assert b64decode(webhook["clientConfig"]["caBundle"]) == authority.read_bytes()
    [requirement] = webhook["namespaceSelector"]["matchExpressions"]
    assert requirement["values"] == ["here", "kube-system", "no"]
    assert "T leases is never called" in outcome.stderr
    assert "T c is sent every resource of example.com" in outcome.stderr
    for wrong in ([f"--ca-file={key}"], ["--url=http://a.example"], ["-ohelm-values", "-nhere"]):
        assert run_regate("export", "webhooks", bundle, *wrong)[:2] == (2, "")
