"""Commands say the same with no cache, a cold one and a warm one, and compile what they reach."""

import re
from collections import Counter

import pytest

from regate.rego import compiler
from tests.support.caching import stages_run
from tests.support.commands import run_regate
from tests.support.trees import write_tree

FILES = {
    "policy/p.rego": """package p
allow if input.user in data.admins
region := opa.runtime().env.REGION
clash := 1 if data.admins
clash := 2 if data.admins
number := to_number(data.admins[0])
loud if print("admins:", data.admins)
trap if not input.user.name in {"a"}
""",
    "policy/p_test.rego": """package p_test
test_allowed if data.p.allow with input.user as "ada"
test_twice if true
test_twice if data.p.allow with input.user as "bob"
test_cases[name] if {
	some name in ["ada", "bob"]
	data.p.allow with input.user as name
}
test_clash if data.p.clash
todo_test_later if false
""",
    "policy/data.json": '{"admins": ["ada"]}',
    "unsafe.rego": "package unsafe\np if x\nq if y\n",
    "mistyped.rego": 'package mistyped\nnever_used := upper(1)\nx := "x"\n',
    "broken.rego": "package broken\np if { 1 + }\n",
    "pod.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n"
    "spec: {hostPID: true, containers: [{name: a, image: a}]}\n",
    "admission/constraint.yaml": "apiVersion: constraints.gatekeeper.sh/v1beta1\n"
    "kind: PodSecurity\nmetadata: {name: a}\nspec: {parameters: {defaults: {enforce: baseline}}}\n",
}


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tree(tmp_path / "workspace", FILES))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    return tmp_path / "home" / "regate" / "compiled"


def said(command, *flags):
    status, *texts = run_regate(*command.split(), *flags)
    return status, *(re.sub(r"\([\d.]+[nµm]?s\)", "", text) for text in texts)


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("check policy", 0, "REGION"),
        ("check policy unsafe.rego", 1, "var y is unsafe"),
        ("check policy broken.rego", 1, "broken.rego:2"),
        ("eval -d mistyped.rego data.mistyped.x", 2, "rego_type_error"),
        ("eval -d policy data.p.loud", 0, 'admins: ["ada"]'),
        ("eval -d policy -f pretty data.p.clash", 2, "policy/p.rego:5"),
        ("eval -b policy -f pretty --strict-builtin-errors data.p.number", 2, "p.rego:6"),
        ("explain -d policy data.p.allow", 0, "input.user"),
        ("test -v policy", 2, "test_twice#01: FAIL"),
        ("test -c -r allowed policy", 0, "not_covered"),
        ("review -p admission pod.yaml", 1, "hostPID"),
    ],
)
def test_warm_and_cold_say_the_same(cache_folder, command, status, words):
    without = said(command, "--no-compile-cache")
    assert not cache_folder.exists()
    assert without[0] == status
    assert words in without[1] + without[2]
    assert [said(command), said(command)] == [without, without]


@pytest.mark.parametrize(
    "command",
    ["check policy", "check -b policy", "eval -d policy data.p.loud", "test -r allowed policy"],
)
def test_a_warm_command_compiles_nothing(command):
    said(command)
    with stages_run() as ran:
        said(command)
    assert not ran & {"analyse", "compile"}


def test_a_variable_turns_it_off(cache_folder, monkeypatch):
    monkeypatch.setenv("REGATE_COMPILE_CACHE", "false")
    assert said("check policy")[0] == 0
    assert not cache_folder.exists()


@pytest.mark.parametrize(
    ("command", "compiled"),
    [
        ("check policy", {}),
        ("eval -d policy data.p.allow", {"query": 1, "data.p.allow": 1}),
        ("test -r allowed policy", {"data.p_test.test_allowed": 1, "data.p.allow": 1}),
        # Only the test that fails is compiled again, to explain it.
        (
            "test -r allowed|twice policy",
            {
                "data.p_test.test_allowed": 1,
                "data.p_test.test_twice": 1,
                'data.p_test["test_twice#01"]': 2,
                "data.p.allow": 2,
            },
        ),
    ],
)
def test_a_command_compiles_only_what_it_reaches(monkeypatch, command, compiled):
    names, generate = Counter(), compiler.compile_procedure

    def counted(procedure):
        names[procedure.name] += 1
        return generate(procedure)

    monkeypatch.setattr(compiler, "compile_procedure", counted)
    said(command)
    assert names == compiled
