"""A command says what it was given and does not act on."""

import pytest

from regate import UNDEFINED, Policy
from tests.support.admission import as_yaml, constraint, manifest, mutator, template
from tests.support.commands import run_opa, run_regate
from tests.support.trees import write_tree


@pytest.mark.parametrize("command", ["eval", "explain"])
@pytest.mark.parametrize("rest", ["b: 2", "b: ["])
def test_later_documents_of_an_input(workspace, command, rest):
    write_tree(workspace, {"two.yaml": f"a: 1\n---\n{rest}", "one.yaml": "---\na: 1\n---\n"})
    arguments = (command, "-d", "plain", "data.d.x", "-i")
    assert "only the first counts" in run_regate(*arguments, "two.yaml").stderr
    assert run_regate(*arguments, "one.yaml").stderr == ""


def test_a_variable_in_the_query():
    assert "STAGE is withheld" in run_regate("eval", "opa.runtime().env.STAGE").stderr
    assert run_regate("eval", "--allow-env=STAGE", "opa.runtime().env.STAGE").stderr == ""


def test_data_that_opa_would_drop(workspace):
    write_tree(workspace, {"more.json": '{"limits": {"min": 1}}'})
    assert "OPA drops" in run_regate("eval", "-b", "bundle", "-d", "more.json", "1").stderr
    assert "OPA drops" not in run_regate("eval", "-b", "bundle", "-d", "ada.json", "1").stderr


def test_a_link_out_of_a_bundle(workspace):
    (workspace / "plain/t.rego").symlink_to(workspace / "old.rego")
    assert "plain/t.rego: it is loaded through a link" in str(Policy.load("plain").warnings()[0])


def test_a_signature_that_nothing_checks(workspace):
    run_regate("build", "-b", "plain", "--signing-key=secret", "--signing-alg=HS256")
    assert "signature is not checked" in run_regate("eval", "-b", "bundle.tar.gz", "1").stderr


def test_policy_in_json(workspace):
    write_tree(workspace, {"k/c.json": '{"apiVersion": "constraints.gatekeeper.sh/v1beta1"}'})
    assert "c.json: the admission policy in it" in run_regate("check", "k").stderr


def test_v0_under_strict():
    assert "is Rego v0" in run_regate("check", "--strict", "old.rego").stderr
    assert run_regate("check", "--strict", "--v0-compatible", "old.rego").stderr == ""


@pytest.mark.parametrize(
    ("variable", "value", "arguments"),
    [
        ("OPA_EVAL_FAIL_DEFINED", "true", ["eval", "1"]),
        ("OPA_CHECK_STRICT", "true", ["check", "unused.rego"]),
        ("OPA_TEST_THRESHOLD", "100", ["test", "policy"]),
    ],
)
def test_opas_variables_stand_for_flags(monkeypatch, variable, value, arguments):
    assert run_regate(*arguments).status == 0
    monkeypatch.setenv(variable, value)
    assert run_regate(*arguments).status == run_opa(*arguments).status != 0


def test_a_variable_of_opas_with_no_flag(monkeypatch):
    monkeypatch.setenv("OPA_EVAL_COLOUR", "wasm")
    assert "OPA_EVAL_COLOUR has no effect" in run_regate("eval", "1").stderr


@pytest.mark.parametrize(
    "pattern",
    ["[^m]*.rego", "[!m]*.rego", "[a-e]*", "[^a-e]????.rego", r"\main*", "[\\]d]*", "m?in*"],
)
def test_ignore_reads_globs_as_opa_does(workspace, pattern):
    write_tree(workspace, {f"g/{n}.rego": f"package g\n{n} := 1" for n in ("draft", "main", "z")})
    arguments = ("eval", "-f", "raw", "-d", "g", "--ignore", pattern, "data.g")
    assert run_regate(*arguments).stdout == run_opa(*arguments).stdout


def test_a_malformed_glob_is_refused():
    assert "not a valid pattern" in run_regate("check", "plain", "--ignore", "[a").stderr


@pytest.mark.parametrize(
    "query", ["data", "[key | data[key].x]", "data.system.y", 'x := data; y := data["system"].x']
)
def test_data_as_a_whole_leaves_system_out(workspace, query):
    files = {"s/a.rego": "package system\nx := 1", "s/data.json": '{"system": {"y": 2}, "z": 3}'}
    write_tree(workspace, files)
    arguments = ("eval", "-f", "bindings" if ":=" in query else "values", "-b", "s", query)
    assert run_regate(*arguments).stdout == run_opa(*arguments).stdout


@pytest.mark.parametrize(
    ("path", "want"),
    [
        ("p/ids/42", 42),
        ("p/ids/8", UNDEFINED),
        ("p/names/42", "text"),
        ("p/list/1", "b"),
        ("data.p.names[42]", UNDEFINED),
        ("users/007", "bond"),
        ("users/7", "seven"),
    ],
)
def test_a_number_in_a_path_is_the_number_or_else_the_text(path, want):
    rules = 'package p\nids contains 42\nnames := {"42": "text"}\nlist := ["a", "b"]'
    policy = Policy.compile({"p.rego": rules}, {"users": {"007": "bond", "7": "seven"}})
    assert policy.evaluate(path) == policy.explain(path).result == want


CONFIG = manifest(
    "Config",
    "config",
    None,
    api="config.gatekeeper.sh/v1alpha1",
    spec={"match": [{"excludedNamespaces": ["shop"], "processes": ["*"]}]},
)
LABELLER = mutator("AssignMetadata", "metadata.labels.a", assign={"value": "b"})
BY_NAMESPACE = 'violation contains 1 if input.review.namespaceObject.metadata.labels.env == "prod"'


@pytest.mark.parametrize(
    ("policy", "reviewed", "want"),
    [
        ([constraint(), CONFIG], manifest(), "the Config excludes shop"),
        ([constraint(), LABELLER], manifest(), "as the mutators leave it"),
        ([constraint()], constraint("other"), "judged, but not enforced"),
        (
            [constraint(match={"excludedNamespaces": ["default"]})],
            manifest(namespace=None),
            "in default it is spared by Check c",
        ),
        (
            [constraint(match={"scope": "Cluster"})],
            manifest("Provider", namespace=None, api="example.com/v1"),
            "its scope is a guess",
        ),
        ([constraint()], manifest(), "namespaceObject is null for Check c"),
    ],
)
def test_what_spares_an_object_in_a_review(workspace, policy, reviewed, want):
    files = {"k/p.yaml": as_yaml(template(BY_NAMESPACE), *policy), "m.yaml": as_yaml(reviewed)}
    write_tree(workspace, files)
    outcome = run_regate("review", "-p", "k", "m.yaml")
    assert (outcome.status, want in outcome.stderr) == (0, True), outcome.stderr


def test_review_without_the_mutators(workspace):
    needs_label = template("violation contains 1 if not input.review.object.metadata.labels.a")
    files = {
        "k/p.yaml": as_yaml(needs_label, constraint(), LABELLER),
        "m.yaml": as_yaml(manifest()),
    }
    write_tree(workspace, files)
    assert run_regate("review", "-p", "k", "m.yaml").status == 0
    assert run_regate("review", "-p", "k", "m.yaml", "--no-mutate").status == 1
