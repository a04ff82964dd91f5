import json

import pytest
from click.testing import CliRunner

from regate.cli.review import review
from tests.support.admission import as_yaml, constraint, manifest, mutator, namespace, template
from tests.support.requirements import require_shared

PODS = {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}
NEEDS_TEAM = template(
    'violation contains {"msg": "no team"} if not input.review.object.metadata.labels.team'
)
DEPLOYMENT = manifest("Deployment", api="apps/v1", spec={"template": {"spec": {}}})


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy").mkdir()

    def run(policy, objects, *arguments):
        (tmp_path / "policy/p.yaml").write_text(as_yaml(*policy))
        text = objects if isinstance(objects, str) else as_yaml(*objects)
        (tmp_path / "app.yaml").write_text(text)
        line = ["-p", "policy", *(arguments or ["-o", "json", "app.yaml"])]
        return CliRunner().invoke(review, line, input=text, catch_exceptions=False)

    return run


def messages(result):
    return [each["message"] for each in json.loads(result.stdout)]


def test_report(run):
    result = run([NEEDS_TEAM, constraint(match=PODS)], [manifest("Service"), DEPLOYMENT], "-")
    assert result.exit_code == 1
    assert result.stdout == (
        "<stdin>:7: Deployment shop/web\n"
        "  deny    [c] no team (in its Pod)\n\n"
        "2 objects reviewed: 1 denial\n"
    )


def test_json(run):
    result = run([NEEDS_TEAM, constraint()], [manifest(namespace=None)])
    assert json.loads(result.stdout) == [
        {
            "constraint": "c",
            "kind": "Check",
            "action": "deny",
            "message": "no team",
            "details": {},
            "failure": False,
            "file": "app.yaml",
            "line": 1,
            "object": {"apiVersion": "v1", "kind": "Pod", "namespace": "default", "name": "web"},
            "asPod": False,
        }
    ]


def test_explain(run):
    result = run([NEEDS_TEAM, constraint()], [manifest()], "--explain", "app.yaml")
    assert "not input.review.object.metadata.labels.team" in result.stdout
    result = run([NEEDS_TEAM, constraint()], [manifest()], "--explain", "-o", "json", "app.yaml")
    assert json.loads(result.stdout)[0]["explanation"]["result"] == [{"msg": "no team"}]


def test_sarif(run):
    result = run([NEEDS_TEAM, constraint()], [manifest()], "--output", "sarif", "app.yaml")
    [found] = json.loads(result.stdout)["runs"][0]["results"]
    assert (found["ruleId"], found["level"]) == ("Check/c", "error")
    place = {"artifactLocation": {"uri": "app.yaml"}, "region": {"startLine": 1}}
    assert found["locations"] == [{"physicalLocation": place}]


@pytest.mark.parametrize(
    ("action", "fail_on", "status"),
    [
        ("deny", None, 1),
        ("warn", None, 1),
        ("dryrun", None, 1),
        ("warn", "deny", 0),
        ("warn", "warn", 1),
        ("dryrun", "warn", 0),
    ],
)
def test_exit_status(run, action, fail_on, status):
    policy = [NEEDS_TEAM, constraint(enforcementAction=action)]
    flags = [f"--fail-on={fail_on}"] if fail_on else []
    assert run(policy, [manifest()], *flags, "app.yaml").exit_code == status


@pytest.mark.parametrize("name", ["cronjob", "daemonset", "deployment", "job", "statefulset"])
def test_a_workload_is_judged_as_its_pod(run, name):
    rules = 'violation contains {"msg": c.image} if some c in input.review.object.spec.containers'
    real = json.loads(require_shared(f"reviews/{name}-pod.json").read_text())["request"]["object"]
    written = require_shared(f"reviews/{name}.yaml").read_text()
    result = run([template(rules), constraint(match=PODS)], written)
    assert set(messages(result)) == {each["image"] for each in real["spec"]["containers"]}


def test_what_holds_for_a_workload_and_its_pod_is_said_once(run):
    assert messages(run([NEEDS_TEAM, constraint()], [DEPLOYMENT])) == ["no team"]


def test_mutators_apply_first(run):
    labelling = mutator("AssignMetadata", "metadata.labels.team", assign={"value": "a"})
    result = run([NEEDS_TEAM, constraint(), labelling], [DEPLOYMENT])
    assert (result.exit_code, messages(result)) == (0, [])


def test_reviewed_objects_join_the_inventory(run):
    rules = 'violation contains {"msg": name} if data.inventory.namespace.shop.v1.Service[name]'
    match = PODS | {"namespaceSelector": {"matchLabels": {"tier": "prod"}}}
    policy = [template(rules), constraint(match=match), manifest("Service", "seeded")]
    objects = [manifest(), manifest("Service", "later"), namespace("shop", tier="prod")]
    assert messages(run(policy, objects)) == ["later", "seeded"]


def test_only_namespaced_kinds_get_the_default_namespace(run):
    spec = {"group": "x.io", "names": {"kind": "Wide"}, "scope": "Cluster"}
    definition = manifest("CustomResourceDefinition", namespace=None, spec=spec)
    objects = [
        manifest(kind, "a", None, api="x.io/v1") for kind in ("Wide", "Narrow", "ClusterRole")
    ]
    result = run([template(), constraint()], [definition, *objects], "-n", "x", "-o", "json", "-")
    assert [each["object"]["namespace"] for each in json.loads(result.stdout)] == ["", "", "x", ""]


def test_a_namespace_does_not_excuse_a_cluster_scoped_object(run):
    role = manifest("ClusterRole", api="rbac.authorization.k8s.io/v1")
    namespaced = manifest("Cluster", api="cluster.x-k8s.io/v1")
    policy = [template(), constraint(match={"excludedNamespaces": ["shop"]})]
    found = json.loads(run(policy, [role, namespaced]).stdout)
    assert [each["object"]["kind"] for each in found] == ["ClusterRole"]


def test_a_folder_may_hold_other_files(run, tmp_path):
    (tmp_path / "apps").mkdir()
    (tmp_path / "apps/values.yaml").write_text("replicas: 2")
    (tmp_path / "apps/pod.json").write_text(json.dumps(manifest(), indent="\t"))
    assert "apps/pod.json:1: Pod shop/web" in run([template(), constraint()], [], "apps").stdout


def test_a_name_cannot_steer_the_terminal(run):
    result = run([template(), constraint()], [manifest(name="a\x1b[2J\nb")], "-")
    assert result.stdout.startswith("<stdin>:1: Pod shop/a [2J b\n")


@pytest.mark.parametrize(
    ("policy", "text", "file", "words"),
    [
        ([template(), constraint()], "", "-", "no Kubernetes object to review"),
        ([template(), constraint()], "a: 1", "-", "<stdin>:1: not a Kubernetes object"),
        ([template(), constraint()], "a: [", "app.yaml", "invalid YAML"),
        ([template(), constraint()], "", "lost.yaml", "lost.yaml: no such file"),
        ([template()], as_yaml(manifest()), "-", "no constraint or mutator"),
        ([constraint()], as_yaml(manifest()), "-", "no ConstraintTemplate"),
    ],
)
def test_could_not_run(run, policy, text, file, words):
    result = run(policy, text, file)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
