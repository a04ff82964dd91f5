import json
import shlex

import pytest

from tests.support.commands import run_opa, run_regate

QUERIES = [
    "data.authz.allow",
    "data.authz.missing",
    "data.authz",
    "false",
    "1; 2",
    "true; 1 < 2",
    "data.authz.names[name]",
    "data.admins[_]",
    'x := {"é日本<": [], "b": {}, 1: {2.50, "a"}}; count(x); x != 1',
    '"two\\nlines"; [1,\n2]; input.price; input.big',
]

SAME_OUTPUT = [
    "data -d policy",
    "data -d policy/ -d policy/authz.rego",
    "data -d a.b:policy/teams -d c:list.json -d policy/teams/a/any.yaml",
    "data -d policy --ignore '*_test.rego,teams' --ignore admins.*",
    "data -d policy/authz_test.rego --ignore '*_test.rego'",
    "data -d policy.txt -d values.txt",
    "data.t -d packed.tar.gz",
    "data -b bundle -b second -b packed.tar.gz -i ada.json",
    "data -b bundle --ignore '*_test.rego'",
    "data -b bundle -d plain",
    "input -i bob.yaml",
    "input -i empty.json",
    "input",
    "data.old -d old.rego -i ada.json --v0-compatible",
    "data.old -d old.rego -i ada.json --v0-compatible --v1-compatible",
    "allow -d policy -i ada.json --package authz",
    "'a.allow; user' -d policy -i ada.json --import 'data.authz as a' --import input.user",
    "data.unused -d unused.rego",
    "input.x --fail",
    "false --fail",
    "false --fail-defined",
    "input.x --fail-defined",
    "1/0",
    "1/0 --strict-builtin-errors",
    "'x := [y | y := 1/0]' --show-builtin-errors",
    "1/0 --show-builtin-errors --fail",
    "1 --timeout 1m30s",
    "1 --timeout 0",
    "input.x --fail=true --fail-defined=false -f=pretty",
    "-i=ada.json --format=raw -- -1",
]

SAME_ERROR = [
    "data -d broken.rego",
    "data -d unsafe.rego",
    "data -d unused.rego --strict",
    "data -d old.rego --v1-compatible",
    "data.authz.clash -d policy -i bob.yaml",
    "data -b shadowed",
    "'x ='",
    "'x > 1'",
    "'count([1 | numbers.range(1, 9999)[_]; numbers.range(1, 9999)[_] < 0])' --timeout 20ms",
]

SAME_STATUS = [
    "",
    "''",
    "1 2",
    "1 --stdin",
    "--stdin -I",
    "1 -I -i ada.json",
    "1 --fail --fail-defined",
    "1 --nonsense",
    "1 -f xml",
    "1 --fail=perhaps",
    "1 -d file://[x",
    "1 --timeout 5",
    "1 -i missing.json",
    "1 -i cut.json",
    "1 -i policy",
    "1 -d missing",
    "1 -b missing",
    "1 -b ada.json",
    "1 -d list.json",
    "1 -d empty.json",
    "1 -d bad_data",
    "1 -d policy/notes.txt",
    "1 -d ada.json -d bob.yaml",
    "1 -b bundle -b plain",
    "1 --package 'a b'",
    "1 --import nonsense",
]


def both(*arguments, stdin=""):
    return run_regate("eval", *arguments, stdin=stdin), run_opa("eval", *arguments, stdin=stdin)


@pytest.mark.parametrize("form", ["json", "values", "bindings", "pretty", "raw", "discard"])
@pytest.mark.parametrize("query", QUERIES)
def test_formats(form, query):
    ours, opas = both("-d", "policy", "-i", "ada.json", "-f", form, query)
    assert opas.status == 0
    assert ours == opas


@pytest.mark.parametrize("line", SAME_OUTPUT)
def test_same_output(line):
    ours, opas = both(*shlex.split(line))
    assert ours == opas


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        (["-I", "input"], '{"a": 1.0}'),
        (["-I", "input"], "a: [12:30]\n"),
        (["-I", "input"], ""),
        (["--stdin"], "x := 1\nx + 1\n"),
        (['print("a", {1}, input.x)'], ""),
    ],
)
def test_standard_streams(arguments, stdin):
    ours, opas = both(*arguments, stdin=stdin)
    assert ours == opas


def codes(outcome):
    return {error["code"] for error in json.loads(outcome.stdout)["errors"]}


@pytest.mark.parametrize("line", SAME_ERROR)
def test_same_error(line):
    ours, opas = both(*shlex.split(line))
    assert (ours.status, codes(ours)) == (opas.status, codes(opas))
    pretty = run_regate("eval", "-f", "pretty", *shlex.split(line))
    assert (pretty.status, pretty.stdout) == (2, "")
    assert all(code in pretty.stderr for code in codes(opas))


@pytest.mark.parametrize("line", SAME_STATUS)
def test_same_status(line):
    ours, opas = both("-f", "raw", *shlex.split(line))
    assert (ours.status, ours.stdout) == (opas.status, "")
    assert ours.stderr


def test_a_file_url(workspace):
    ours, opas = both("-d", (workspace / "policy").as_uri(), "data")
    assert ours == opas


def test_a_decision_path_may_use_slashes():
    arguments = ["-f", "raw", "-d", "policy", "-i", "ada.json"]
    assert run_regate("eval", *arguments, "authz/allow") == (0, "true\n", "")


def test_only_allowed_variables_reach_a_policy(monkeypatch):
    monkeypatch.setenv("STAGE", "test")
    outcome = run_regate("eval", "-f", "raw", "--allow-env", "STAGE", "opa.runtime().env")
    assert outcome.stdout == '{"STAGE":"test"}\n'


PRINTING = """package p
f(x) if {
	print("f", x)
	x != 0
}
g(x) if not f(x)
h(x) := false if print("h", x)
equal := [f(input.a), f(input.b), f(1), f(true)]
undefined if {
	not f(0)
	not f(0)
}
nested := [g(0), g(0)]
untrue := [h(1), h(1)]
mocked if {
	f(1)
	f(1) with input as 2
	f(1)
}
"""


@pytest.mark.parametrize("rule", ["equal", "undefined", "nested", "untrue", "mocked"])
def test_a_function_prints_as_often_as_in_opa(rule, workspace):
    (workspace / "p.rego").write_text(PRINTING)
    line, document = (
        ["eval", "-fraw", "-I", "-d", "p.rego", f"data.p.{rule}"],
        '{"a": [{}], "b": [{}]}',
    )
    theirs = run_opa(*line, stdin=document)
    assert theirs.stderr
    assert run_regate(*line, stdin=document) == theirs
    watched = run_regate(
        *line, "-fjson", "--profile", "--coverage", "--explain=full", stdin=document
    )
    assert watched.stderr == theirs.stderr


def test_json_that_passes_only_as_yaml_is_named(workspace):
    (workspace / "i.json").write_text('// exported\n{"suspended":true}')
    outcome = run_regate("eval", "-i", "i.json", "--fail-defined", "input.suspended")
    assert outcome.status == 0
    assert "i.json: this is not valid JSON, and is read as YAML" in outcome.stderr
