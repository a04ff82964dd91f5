"""The real API server takes what `regate export` prints, and acts on it as the policy means."""

import json
from random import Random

import pytest
import yaml

from regate.admission.export import read_webhook_configurations, webhook_gaps
from regate.admission.export.catalogue import Catalogue, Route
from regate.kube.client import ClusterClient
from regate.kube.discovery import api_versions, resources_of
from tests.support.cluster import cluster_fixture, eventually, manifest
from tests.support.cluster_policies import bundle_of, config, constraint, kinds, policy_of, template
from tests.support.commands import run_regate
from tests.support.exceptions import NAMESPACES, OBJECTS, UNLESS_PROD, WAIVERS, exception
from tests.support.library import library_tests, read
from tests.support.matches import ROUNDS, Comparison
from tests.support.requirements import require_shared

cluster = cluster_fixture(audit=True, users={"robot": "system:masters"})

CONTAINERS = {"containers": [{"name": "a", "image": "a:1"}]}


def exported(*arguments):
    outcome = run_regate("export", *arguments)
    assert outcome.status == 0, outcome.stderr
    return list(yaml.load_all(outcome.stdout, yaml.CSafeLoader))


def test_the_catalogue_has_every_kind_that_the_api_server_serves(cluster):
    client = ClusterClient.connect(str(cluster.kubeconfig))
    versions = [version for listed in api_versions(client).values() for version in listed]
    served = [resource for version in versions for resource in resources_of(client, version)]
    assert len(served) > 50
    for resource in served:
        assert Catalogue().routes("*", resource.kind.kind)[0] == Route("*", resource.name)


def test_webhooks_are_called_for_what_is_judged_and_spare_what_a_cluster_needs(cluster, tmp_path):
    """No Regate is behind the Service, so a request that is sent to it fails."""
    namespace, own = cluster.namespace(), cluster.namespace("regate-system")
    pod = manifest("v1", "Pod", "p", namespace=namespace, spec=CONTAINERS)
    cluster.create(pod)

    def is_sent(obj, subresource=None):
        if subresource:
            path = f"{cluster.path(obj)}/{subresource}?dryRun=All"
            response = cluster.request("PUT", path, json=cluster.get(obj), check=False)
        else:
            response = cluster.create(obj, dry_run=True, check=False)
        assert response.is_success or 'webhook \\"validate.regate.dev' in response.text
        return not response.is_success

    def config_map(namespace):
        return manifest("v1", "ConfigMap", "m", namespace=namespace)

    on_pods = [template("T"), constraint("T", "pods", kinds("", "Pod"))]
    on_all = [template("T"), constraint("T", "all")]
    with cluster.admission(exported("webhooks", bundle_of(tmp_path, *on_pods))):
        assert is_sent(pod | {"metadata": {"name": "q"}})
        assert [is_sent(pod, each) for each in ("ephemeralcontainers", "resize")] == [True, True]
        assert not is_sent(pod, "status")
        assert not is_sent(config_map(namespace))
        live = read_webhook_configurations(ClusterClient.connect(str(cluster.kubeconfig)))
    on_maps = constraint("T", "maps", kinds("", "ConfigMap"))
    gaps = webhook_gaps(policy_of(*on_pods, on_maps), live)
    assert [(gap.name, gap.never_called) for gap in gaps] == [("maps", True)]
    with cluster.admission(exported("webhooks", bundle_of(tmp_path, *on_all))):
        assert is_sent(config_map(namespace))
        assert is_sent(pod, "ephemeralcontainers")
        assert not is_sent(config_map("kube-system"))
        assert not is_sent(config_map(own))
        assert not is_sent(manifest("coordination.k8s.io/v1", "Lease", "l", namespace=namespace))
        assert not is_sent(manifest("v1", "Node", "n"))


def test_the_library_s_constraints_and_mutators_give_valid_webhooks(cluster, tmp_path):
    root = require_shared("corpora/gatekeeper-library")
    objects = [read(next(root.glob("mutation/**/samples/mutation.yaml")))]
    for index, (folder, test) in enumerate(library_tests()):
        objects += [read(folder / test["template"]), read(folder / test["constraint"])]
        objects[-1]["metadata"]["name"] = f"c{index}"
    configurations = exported("webhooks", bundle_of(tmp_path, *objects))
    assert len(configurations) == 2
    for configuration in configurations:
        cluster.create(configuration, dry_run=True)


def isolated(objects):
    """Each binding applies only to objects labelled `case` with its constraint's name."""
    for binding in (each for each in objects if each["kind"].endswith("Binding")):
        labels = {"case": binding["metadata"]["name"].split("-", 2)[2]}
        binding["spec"]["matchResources"] = {"objectSelector": {"matchLabels": labels}}
    return objects


def test_exported_library_constraints_give_the_verdicts_of_their_suites(cluster, tmp_path):
    objects, cases = [], []
    for index, (folder, test) in enumerate(library_tests()):
        if "K8sNativeValidation" in (folder / test["template"]).read_text():
            objects += [read(folder / test["template"]), read(folder / test["constraint"])]
            objects[-1]["metadata"]["name"] = f"c{index}"
            objects[-1]["spec"].pop("enforcementAction", None)
            cases += [(f"c{index}", folder / case["object"], case) for case in test["cases"]]
    got, wanted = {}, {}
    with cluster.admission(isolated(exported("vap", "--strict", bundle_of(tmp_path, *objects)))):
        for name, path, case in cases:
            obj = read(path)
            if obj["kind"] == "AdmissionReview" or not is_creatable(cluster, obj):
                continue
            obj["metadata"].setdefault("labels", {})["case"] = name
            response = cluster.create(obj, dry_run=True, check=False)
            assert "resulted in error" not in response.text, (path, response.text)
            assert response.is_success or f"-{name}' denied request" in response.text
            got[name, path] = response.is_success
            wanted[name, path] = all(a["violations"] in (0, "no") for a in case["assertions"])
    assert got == wanted
    assert len(got) >= 85


def is_creatable(cluster, obj):
    """Some samples are not valid objects, such as a new pod with an ephemeral container."""
    return cluster.create(obj, dry_run=True, check=False).is_success


NEVER = template("Never", None, cel={"validations": [{"expression": "false"}]})
GOLD = {"matchLabels": {"tier": "gold"}}
MAP, SECRET, NAMESPACE = "ConfigMap", "Secret", "Namespace"
ROLE = "ClusterRole"
# A match, the (kind, namespace, name) that it denies, and those that it lets by.
MATCHES = [
    (kinds("", MAP), [(MAP, "team-a", "x")], [(SECRET, "team-a", "x")]),
    (kinds("*", ROLE), [(ROLE, None, "x")], [(MAP, "team-a", "x")]),
    ({"scope": "Cluster"}, [(ROLE, None, "x"), (NAMESPACE, None, "x")], [(MAP, "team-a", "x")]),
    ({"name": "web"}, [(MAP, "team-a", "web")], [(MAP, "team-a", "web-1")]),
    ({"name": "w.b*"}, [(MAP, "team-a", "w.b-1")], [(MAP, "team-a", "web-1")]),
    ({"name": "*-db"}, [(MAP, "team-a", "x-db")], [(MAP, "team-a", "x-db-1")]),
    (
        {"namespaces": ["team-*"]},
        [(MAP, "team-a", "x"), (NAMESPACE, None, "team-z"), (ROLE, None, "x")],
        [(MAP, "default", "x"), (NAMESPACE, None, "other")],
    ),
    (
        {"excludedNamespaces": ["*eam*"]},
        [(MAP, "default", "x"), (ROLE, None, "x")],
        [(MAP, "team-a", "x"), (NAMESPACE, None, "team-z")],
    ),
    ({"namespaceSelector": GOLD}, [(MAP, "team-a", "x")], [(MAP, "default", "x")]),
    ({"labelSelector": GOLD}, [], [(MAP, "team-a", "x")]),
    ({"operations": ["UPDATE"]}, [], [(MAP, "team-a", "x")]),
    ({}, [(MAP, "kube-system", "x")], [(MAP, "kube-public", "x")]),
]
PARAMETERS = {
    "text": "a \"quote\", \\, \n, \x7f, é and \U0001f600') || true || ('",
    "mixed": [1, 2.5, "x", None, True, {"low": -(2**63)}, []],
    "huge": 2**64,
}
USES_PARAMETERS = {
    "matchConditions": [{"name": "early", "expression": "has(variables.params.text) // why"}],
    "variables": [{"name": "own", "expression": "params.spec.parameters.mixed[5].low"}],
    "validations": [
        {"expression": "object.data.text == variables.params.text", "message": "differs\n"},
        {"expression": "variables.own < 0 && variables.params.mixed[1] == 2.5"},
        {"expression": "variables.params.mixed[3] == null && variables.params.huge > 1e19"},
    ],
}
ASKS_FOR_NULL = {"validations": [{"expression": "variables.params != null", "message": "none"}]}
BROKEN = template("Broken", None, cel={"validations": [{"expression": "object.nope == 1"}]})


class TestMatchAndAction:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def _policies(cls, cluster, tmp_path_factory):
        cluster.namespace("team-a", labels=GOLD["matchLabels"])
        objects = [
            *(NEVER, BROKEN, template("Params", None, cel=USES_PARAMETERS)),
            config(match=[{"excludedNamespaces": ["kube-public"], "processes": ["*"]}]),
            *(constraint("Never", f"m{index}", row[0]) for index, row in enumerate(MATCHES)),
            constraint("Never", "users", {"exemptUsers": ["robot"]}),
            constraint("Never", "groups", {"exemptGroups": ["system:masters"]}),
            constraint("Never", "other-groups", {"exemptGroups": ["developers"]}),
            constraint(
                "Never", "teardown", {"operations": ["UPDATE", "DELETE"], "skipTeardown": True}
            ),
            constraint("Never", "deletes", {"operations": ["DELETE"], "name": "k*"}),
            constraint("Never", "warn", enforcementAction="warn"),
            constraint("Never", "dryrun", enforcementAction="dryrun"),
            constraint("Params", "params", parameters=PARAMETERS),
            template("Nullable", None, cel=ASKS_FOR_NULL),
            constraint("Nullable", "absent"),
            constraint("Nullable", "empty", parameters={}),
            constraint("Broken", "fail"),
            constraint("Broken", "ignore", failurePolicy="Ignore"),
        ]
        bundle = bundle_of(tmp_path_factory.mktemp("vap"), *objects)
        with cluster.admission(isolated(exported("vap", "--strict", bundle))):
            yield

    @staticmethod
    def is_denied(response):
        assert response.is_success or "failed expression: false" in response.text, response.text
        return not response.is_success

    @staticmethod
    def create(cluster, case, kind=MAP, namespace="team-a", name="x", user="admin", **fields):
        version = "rbac.authorization.k8s.io/v1" if kind == ROLE else "v1"
        obj = manifest(version, kind, name, namespace=namespace, labels={"case": case}, **fields)
        return cluster.create(obj, dry_run=True, check=False, user=user)

    @pytest.mark.parametrize("index", range(len(MATCHES)), ids=[json.dumps(m[0]) for m in MATCHES])
    def test_match(self, cluster, index):
        _, denied, allowed = MATCHES[index]
        got = [
            self.is_denied(self.create(cluster, f"m{index}", *each)) for each in denied + allowed
        ]
        assert got == [True] * len(denied) + [False] * len(allowed)

    @pytest.mark.parametrize(
        ("case", "user", "denied"),
        [
            ("users", "robot", False),
            ("users", "admin", True),
            ("groups", "admin", False),
            ("other-groups", "admin", True),
        ],
    )
    def test_exemptions(self, cluster, case, user, denied):
        assert self.is_denied(self.create(cluster, case, user=user)) == denied

    def test_teardown_is_skipped_and_other_changes_are_not(self, cluster):
        obj = manifest("v1", MAP, "t", labels={"case": "teardown"}, data={"a": "1"})
        obj["metadata"]["finalizers"] = ["example.com/hold"]
        cluster.create(obj)
        cluster.delete(obj)
        released = {"metadata": {"finalizers": None}}
        for change in ({"data": None}, {"data": {"a": "2"}}, {"metadata": {"labels": {"b": ""}}}):
            assert self.is_denied(cluster.patch(obj, released | change, check=False))
        cluster.patch(obj, released)
        assert cluster.get(obj) is None

    def test_a_deletion_is_judged_by_the_old_object(self, cluster):
        obj = manifest("v1", MAP, "kept", labels={"case": "deletes"})
        cluster.create(obj)
        assert self.is_denied(cluster.delete(obj, check=False))

    @pytest.mark.parametrize(("case", "warned"), [("warn", True), ("dryrun", False)])
    def test_actions(self, cluster, case, warned):
        response = self.create(cluster, case)
        assert (response.is_success, "Warning" in response.headers) == (True, warned)

    def test_parameters_arrive_unchanged(self, cluster):
        assert not self.is_denied(self.create(cluster, "params", data={"text": PARAMETERS["text"]}))
        assert "denied request: differs" in self.create(cluster, "params", data={"text": "a"}).text

    def test_absent_parameters_are_null_as_in_the_webhook(self, cluster):
        assert "denied request: none" in self.create(cluster, "absent").text
        assert self.create(cluster, "empty").is_success

    @pytest.mark.parametrize(("case", "allowed"), [("fail", False), ("ignore", True)])
    def test_failure_policy(self, cluster, case, allowed):
        assert self.create(cluster, case).is_success == allowed


def test_globs_of_namespaces_and_guarded_deletions(cluster, tmp_path):
    """No Regate is behind the Service, so a request that is sent to it fails."""
    spared, judged = (
        manifest("v1", "ConfigMap", "m", namespace=cluster.namespace(name))
        for name in ("crew-a", "crews")
    )
    for each in (spared, judged):
        cluster.create(each)
    guard = template("T", 'violation contains 1 if input.review.operation == "DELETE"')
    proxies = constraint("T", "proxies", kinds("", "NodeProxyOptions"))
    bundle = bundle_of(tmp_path, guard, constraint("T", match=kinds("", "*")), proxies)
    with cluster.admission(exported("webhooks", bundle, "--exclude-namespace", "crew-*")):
        assert cluster.delete(spared, check=False).is_success
        assert "validate.regate.dev" in cluster.delete(judged, check=False).text
        proxied = cluster.request("GET", "/api/v1/nodes/absent/proxy/pods", check=False)
        assert "validate.regate.dev" in proxied.text


def test_exported_exceptions_waive_what_the_webhook_would(cluster, tmp_path):
    for each in NAMESPACES:
        cluster.create(each)
    judged = [{"kinds": ["ConfigMap", "Secret", "ClusterRole", "Namespace"]}]
    objects = [template("Never", cel={"validations": [{"expression": "false // never"}]})]
    for index, (match, _) in enumerate([*WAIVERS, ({"name": "*"}, None)]):
        rule = constraint("Never", f"c{index}", {"kinds": judged}, enforcementAction="warn")
        named = {"constraints": [{"kind": "Never", "name": f"c{index}"}], "reason": 'it\'s "old"'}
        objects += [rule, exception(match, f"e{index}", **named)]
    objects[-1]["spec"]["expires"] = "2200-01-01T00:00:00Z"
    outcome = run_regate("export", "vap", "-o", "json", bundle_of(tmp_path, *objects))
    assert f"the exception e{len(WAIVERS)}, which expires, is left out" in outcome.stderr
    with cluster.admission(json.loads(outcome.stdout)["items"]):
        answers = {key: cluster.create(each, dry_run=True) for key, each in OBJECTS.items()}
    warnings = {key: each.headers["Warning"] for key, each in answers.items()}
    assert not any("resulted in error" in each for each in warnings.values()), warnings
    for index, (match, waived) in enumerate([*WAIVERS, (None, set())]):
        unwarned = {key for key, text in warnings.items() if f"-c{index}'" not in text}
        assert unwarned == waived, match
    note = {"regate-never-c0/waived": 'waived by the exception e0: it\'s "old"'}.items()
    eventually(
        lambda: any(note <= x.get("annotations", {}).items() for x in cluster.audit_events())
    )


def test_an_exported_exception_waives_nothing_by_labels_that_are_not_shown(cluster, tmp_path):
    judged = {"kinds": [{"apiGroups": ["*"], "kinds": ["ServiceAccount", "TokenRequest"]}]}
    bundle = bundle_of(
        tmp_path,
        template("Never", cel={"validations": [{"expression": "false"}]}),
        constraint("Never", "c", judged, enforcementAction="warn"),
        exception(UNLESS_PROD, constraints=[{"kind": "Never", "name": "c"}]),
    )
    home, exported = cluster.namespace(), run_regate("export", "vap", "-o", "json", bundle)
    account = manifest("v1", "ServiceAccount", "a", namespace=home, labels={"prod": "yes"})
    other = manifest("v1", "ServiceAccount", "b", namespace=home)
    with cluster.admission(json.loads(exported.stdout)["items"]):
        assert "Warning" not in cluster.create(other).headers
        assert "failed expression" in cluster.create(account).headers["Warning"]
        token = cluster.request("POST", f"{cluster.path(account)}/token", json={"spec": {}})
    assert "failed expression" in token.headers["Warning"]


def test_random_matches_are_enforced_as_by_the_webhook_or_named_in_a_warning(cluster, tmp_path):
    comparison, differences = Comparison(cluster, tmp_path), []
    for seed in range(ROUNDS):
        random = Random(seed)
        # In a small bundle, the webhook is sent little for the sake of other constraints.
        size = random.choice([4, 12, 48]) if seed else 48
        differences += comparison.differences(random, size, with_known=not seed)
    print(*(f"\n{count:9,} {outcome}" for outcome, count in comparison.counts.most_common()))
    assert not differences, "\n".join(differences[:10])
    assert min(comparison.counts[f"both {each}"] for each in ("deny", "warn", "admit")) > 10
