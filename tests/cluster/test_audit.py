"""`regate audit`, against a real API server."""

import json

import pytest

from regate.kube.client import ClusterClient
from tests.support.cluster import cluster_fixture, eventually, manifest
from tests.support.cluster_policies import bundle_of, config, constraint, kinds, template
from tests.support.commands import run_regate
from tests.support.junit import junit_cases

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


def test_a_partial_audit_is_no_clean_report(audit):
    policy = [OWNED, constraint("Owned", match=kinds("", "Secret", **IN_SHOP))]
    junit = audit(policy, ONLY_MAPS, "-ojunit", user="user")
    assert (junit.status, junit_cases(junit.stdout)) == (2, [("could not run", "error")])
    [run] = json.loads(audit(policy, ONLY_MAPS, "-osarif", user="user").stdout)["runs"]
    assert run["invocations"][0]["executionSuccessful"] is False


def test_an_annotation_of_a_stored_object_names_no_file(audit):
    outcome = audit([OWNED, constraint("Owned", match=MAPS)], ONLY_MAPS, "-ogithub")
    assert outcome.stdout.startswith("::error title=ConfigMap shop/b%3A Owned/c::deny: [c] no")


NAMED = template(
    "Named",
    """violation contains {"msg": "listed"} if input.review.name in input.parameters.names
    violation contains {"msg": "never"} if clash == 3
    clash := 1 if input.review.name in input.parameters.clashes
    clash := 2 if input.review.name in input.parameters.clashes""",
)


def named(names, clashes="", match=MAPS, **spec):
    parameters = {"names": list(names), "clashes": list(clashes)}
    return [NAMED, constraint("Named", match=match, parameters=parameters, **spec)]


@pytest.fixture
def compare(audit, tmp_path_factory):
    def run(current, candidate, *flags, **options):
        bundle = bundle_of(tmp_path_factory.mktemp("candidate"), *candidate)
        return audit(current, "--candidate", bundle, *flags, **options)

    return run


def test_what_a_candidate_would_change_in_each_format(compare):
    def run(form):
        outcome = compare(named("de"), named("ad", "b"), "-o", form, user="user")
        assert (outcome.status, outcome.stderr) == (1, "")
        return outcome.stdout

    allowed, failing, denied, totals = run("pretty").split("\n\n")
    assert allowed == "NEWLY ALLOWED  ConfigMap shop/e\n  - deny    [c] listed"
    assert failing.startswith("NEWLY FAILING  ConfigMap shop/b\n  + deny    [c] could not be")
    assert denied == "NEWLY DENIED  ConfigMap shop/a\n  + deny    [c] listed"
    assert totals.endswith(" audited: 1 newly allowed, 1 newly failing, 1 newly denied\n")
    report = json.loads(run("json"))
    assert report["counts"]["unchanged"] == report["counts"]["objects"] - 3 > 0
    directions = ["newly_allowed", "newly_failing", "newly_denied"]
    assert [(e["direction"], len(e["removed"]), len(e["added"])) for e in report["changes"]] == [
        *zip(directions, (1, 0, 0), (0, 1, 1), strict=True)
    ]
    results = json.loads(run("sarif"))["runs"][0]["results"]
    assert [each["properties"]["direction"] for each in results] == directions
    assert [each["baselineState"] for each in results] == ["absent", "new", "new"]
    assert junit_cases(run("junit")) == [
        ("ConfigMap shop/e: newly allowed", "failure"),
        ("ConfigMap shop/b: newly failing", "error"),
        ("ConfigMap shop/a: newly denied", "failure"),
    ]
    assert run("github").startswith("::error title=ConfigMap shop/e%3A newly allowed::- deny ")


WARNS = {"enforcementAction": "warn"}


@pytest.mark.parametrize(
    ("current", "candidate", "flags", "status", "changes"),
    [
        (named("a"), named("a"), [], 0, []),
        (named("a"), named("a", **WARNS), ["--fail-on=deny"], 1, ["newly_allowed ConfigMap"]),
        (named("a"), named("", "a", failurePolicy="Ignore"), [], 1, ["newly_allowed ConfigMap"]),
        (named(""), named("a", **WARNS), [], 1, ["changed ConfigMap"]),
        (named(""), named("a", **WARNS), ["--fail-on=deny"], 0, ["changed ConfigMap"]),
        (named("", "a"), named("", "a"), [], 1, ["unreliable ConfigMap"]),
        (
            named("a", match=kinds("", "Secret", **IN_SHOP)),
            named("a"),
            [],
            1,
            ["newly_allowed Secret", "newly_denied ConfigMap"],
        ),
    ],
)
def test_directions_and_exit_status(compare, current, candidate, flags, status, changes):
    outcome = compare(current, candidate, "-ojson", *flags)
    listed = json.loads(outcome.stdout)["changes"]
    assert [f"{each['direction']} {each['object']['kind']}" for each in listed] == changes
    assert outcome.status == status


def test_a_comparison_lists_each_kind_once(compare, monkeypatch):
    pages, paths = ClusterClient.pages, []

    def noting(self, path, **options):
        paths.append(path)
        return pages(self, path, **options)

    monkeypatch.setattr(ClusterClient, "pages", noting)
    secrets = config(("", "v1", "Secret"))
    assert compare([*named("a"), secrets], [*named("b"), secrets]).status == 1
    assert paths == ["/api/v1/secrets", "/api/v1/configmaps"]


def test_a_comparison_that_misses_a_kind_could_not_run(compare):
    outcome = compare(named("a"), named("a", match=kinds("", "Secret", "ConfigMap")), user="user")
    assert outcome.status == 2
    assert outcome.stderr.count("Secret (v1) was not audited") == 1
    assert "no constraint" in compare(named("a"), [NAMED]).stderr
