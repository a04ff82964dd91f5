"""`regate audit`, against a real API server."""

import json

import pytest

from tests.support.cluster import cluster_fixture, eventually, manifest
from tests.support.cluster_policies import bundle_of, config, constraint, kinds, template
from tests.support.commands import run_regate

cluster = cluster_fixture()

MARK = "alpha.image-policy.k8s.io/failed-open"
OWNED = template(
    "Owned",
    'violation contains {"msg": "no owner"} if not input.review.object.metadata.labels.owner',
)
IN_SHOP = {"namespaces": ["shop"], "scope": "Namespaced"}
MAPS = kinds("", "ConfigMap", **IN_SHOP)
ONLY_MAPS = "--no-failed-open"


@pytest.fixture(scope="module", autouse=True)
def _objects(cluster):
    cluster.namespace("shop", labels={"tier": "gold"})
    for name in "abcde":
        labels = {"owner": "ada"} if name in "ace" else None
        cluster.create(manifest("v1", "ConfigMap", name, namespace="shop", labels=labels))
    cluster.create(manifest("v1", "Secret", "a", namespace="shop"))
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "maxReplicas": 2}
    cluster.create(
        manifest("autoscaling/v1", "HorizontalPodAutoscaler", "h", namespace="shop", spec=spec)
    )
    for name, mark in (("marked", "true"), ("checked", "false")):
        pod = manifest("v1", "Pod", name, spec={"containers": [{"name": "a", "image": "a:1"}]})
        pod["metadata"]["annotations"] = {MARK: mark}
        cluster.create(pod)
    cluster.grant("user", [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}])
    path = "/api/v1/configmaps"
    eventually(lambda: cluster.request("GET", path, user="user", check=False).is_success)


@pytest.fixture
def audit(cluster, tmp_path):
    def run(objects, *flags, user="admin"):
        bundle, kubeconfig = bundle_of(tmp_path, *objects), str(cluster.kubeconfigs[user])
        return run_regate("audit", "-p", bundle, "--kubeconfig", kubeconfig, *flags)

    return run


def found(outcome):
    return sorted("{kind}/{name}".format(**each["object"]) for each in json.loads(outcome.stdout))


def test_the_report_and_that_no_other_kind_is_read(audit):
    policy = [OWNED, constraint("Owned", "owners", MAPS)]
    outcome = audit(policy, ONLY_MAPS, "--page-size=2", user="user")
    assert (outcome.status, outcome.stderr) == (1, "")
    *findings, total = outcome.stdout.split("\n\n")
    assert findings == [f"ConfigMap shop/{name}\n  deny    [owners] no owner" for name in "bd"]
    assert total.endswith(" objects audited: 2 denials\n")


@pytest.mark.parametrize(
    ("match", "wanted"),
    [
        (kinds("", "Secret", **IN_SHOP), ["Secret/a"]),
        (kinds("*", "HorizontalPodAutoscaler"), ["HorizontalPodAutoscaler/h"]),
        (kinds("", "Namespace", name="shop"), ["Namespace/shop"]),
        (kinds("", "Secret", namespaceSelector={"matchLabels": {"tier": "gold"}}), ["Secret/a"]),
        (kinds("", "Secret", namespaceSelector={"matchLabels": {"tier": "tin"}}), []),
        (kinds("", "Secret", operations=["DELETE"]), []),
        (kinds("example.com", "NotInstalled"), []),
        (
            IN_SHOP,
            [
                *("ConfigMap/b", "ConfigMap/d", "HorizontalPodAutoscaler/h"),
                *("Secret/a", "ServiceAccount/default"),
            ],
        ),
    ],
)
def test_each_object_that_matches_is_judged_once(audit, match, wanted):
    outcome = audit([OWNED, constraint("Owned", match=match)], ONLY_MAPS, "-ojson")
    assert (outcome.status, found(outcome)) == (1 if wanted else 0, wanted)
    assert ("Owned c matches no kind" in outcome.stderr) == ("NotInstalled" in str(match))


def test_rules_read_the_inventory(audit):
    rego = """violation contains {"msg": "a Secret has this name"} if {
        data.inventory.namespace[input.review.namespace].v1.Secret[input.review.name]
    }"""
    policy = [template("T", rego), constraint("T", match=MAPS), config(("", "v1", "Secret"))]
    assert found(audit(policy, ONLY_MAPS, "-ojson")) == ["ConfigMap/a"]
    refused = audit(policy, ONLY_MAPS, user="user")
    assert (refused.status, refused.stdout) == (2, "")
    assert "secrets is forbidden" in refused.stderr


@pytest.mark.parametrize(
    "policy",
    [
        [OWNED, constraint("Owned", match=kinds("apps", "Deployment"))],
        [constraint("ImagePolicy", parameters={"deniedTags": ["latest"]})],
    ],
)
def test_a_pod_that_failed_open_is_listed_once(audit, policy):
    outcome = audit(policy, "-ojson")
    assert (outcome.status, found(outcome)) == (1, ["Pod/marked"])
    assert MARK in json.loads(outcome.stdout)[0]["message"]


def scoped(point):
    actions = [{"action": "deny", "enforcementPoints": [{"name": point}]}]
    return {"enforcementAction": "scoped", "scopedEnforcementActions": actions}


@pytest.mark.parametrize(
    ("spec", "flags", "status"),
    [
        ({"enforcementAction": "dryrun"}, [], 1),
        ({"enforcementAction": "warn"}, ["--fail-on=deny"], 0),
        (scoped("audit.gatekeeper.sh"), [], 1),
        (scoped("validation.gatekeeper.sh"), [], 0),
    ],
)
def test_exit_status(audit, spec, flags, status):
    assert (
        audit([OWNED, constraint("Owned", match=MAPS, **spec)], ONLY_MAPS, *flags).status == status
    )


def test_a_kind_that_cannot_be_listed_is_an_error_and_the_rest_is_reported(audit):
    policy = [OWNED, constraint("Owned", match=kinds("", "Secret", "ConfigMap", **IN_SHOP))]
    outcome = audit(policy, ONLY_MAPS, "-ojson", user="user")
    assert (outcome.status, found(outcome)) == (2, ["ConfigMap/b", "ConfigMap/d"])
    assert "Secret (v1) was not audited: secrets is forbidden" in outcome.stderr


def test_sarif_locates_an_object_by_its_path_in_the_api(audit):
    outcome = audit([OWNED, constraint("Owned", match=MAPS)], ONLY_MAPS, "-osarif")
    [run] = json.loads(outcome.stdout)["runs"]
    places = [each["locations"][0]["physicalLocation"] for each in run["results"]]
    wanted = [f"api/v1/namespaces/shop/configmaps/{name}" for name in "bd"]
    assert [place["artifactLocation"]["uri"] for place in places] == wanted


def test_a_bundle_without_constraints_is_not_a_clean_audit(audit):
    outcome = audit([OWNED])
    assert outcome.status == 2
    assert "no constraint" in outcome.stderr
