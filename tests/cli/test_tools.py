"""What `test_against_opa.py` cannot show of the smaller commands, and the hooks for pre-commit."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from regate.rego.catalogue import CATALOGUE
from tests.support.commands import run_opa, run_regate
from tests.support.requirements import ROOT, require_program
from tests.support.trees import write_tree


def test_deps_lists_what_opa_overlooks():
    source = """package t
p := 1 if { unused := input.must_exist } else := data.other.value if input.otherwise
q if every item in input.items { item.ok; data.t.f(item) with data.t.f as g }
f(_) := true
g(_) := data.mocked
"""
    Path("t.rego").write_text(source)
    found = json.loads(run_regate("deps", "-d", "t.rego", "-f", "json", "data.t").stdout)
    assert [".".join(part["value"] for part in path) for path in found["base"]] == [
        *("data.mocked", "data.other.value"),
        *("input.items", "input.must_exist", "input.otherwise"),
    ]


def test_inspect_lists_the_builtins_that_are_called():
    Path("t.rego").write_text("package t\np if count(input) > http.send({}).status_code\n")
    needed = json.loads(run_regate("inspect", "-f", "json", "t.rego").stdout)["capabilities"]
    assert [each["name"] for each in needed["builtins"]] == ["count", "gt", "http.send"]


def test_opa_checks_policies_by_regates_capabilities():
    listed = json.loads(run_regate("capabilities", "--current").stdout)
    assert CATALOGUE.keys() < {each["name"] for each in listed["builtins"]}
    Path("all.json").write_text(json.dumps(listed))
    assert run_opa("check", "--capabilities", "all.json", str(ROOT / "policies")).status == 0
    Path("t.rego").write_text("package t\np := upper(1)\n")
    assert (
        "upper: invalid argument" in run_opa("check", "--capabilities", "all.json", "t.rego").stderr
    )


@pytest.mark.parametrize("program", [run_regate, run_opa])
def test_a_signed_folder_verifies_until_it_changes(program):
    key = ["secret", "--signing-alg", "HS256"]
    assert run_regate("sign", "-b", "bundle", "-o", "bundle", "--signing-key", *key).status == 0
    assert json.loads(run_regate("inspect", "-f", "json", "bundle").stdout)["signatures_config"]
    build = ["build", "-b", "bundle", "--verification-key", *key, "--signing-key", "secret"]
    assert program(*build).status == 0
    Path("bundle/limits/data.yaml").write_text("max: 4\n")
    assert program(*build).status == 1


def test_bash_completes_commands_flags_and_files():
    script = (
        run_regate("completion", "bash").stdout
        + """
compopt() { echo "$2"; }
ask() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMPREPLY=(); _regate_completion regate; }
ask regate fm; echo "${COMPREPLY[@]}"
ask regate fmt --wr; echo "${COMPREPLY[@]}"
ask regate check pol
"""
    )
    launcher = write_tree(
        Path("bin"), {"regate": f'#!/bin/sh\nexec {sys.executable} -m regate "$@"'}
    )
    (launcher / "regate").chmod(0o755)
    environment = os.environ | {"PATH": f"{launcher.resolve()}:{os.environ['PATH']}"}
    output = subprocess.check_output([require_program("bash"), "-c", script], env=environment)
    assert output.split() == [b"fmt", b"--write", b"default"]


@pytest.mark.parametrize("hook", yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text()))
def test_a_hook_passes_on_a_good_policy_and_fails_on_a_broken_one(hook, workspace, monkeypatch):
    monkeypatch.chdir(workspace / "policy")
    files = ["authz.rego"] if hook.get("pass_filenames", True) else []
    _, *arguments = [*shlex.split(hook["entry"]), *hook.get("args", ()), *files]
    assert run_regate(*arguments).status == 0
    Path("authz.rego").write_text("package authz\np if {\n")
    assert run_regate(*arguments).status != 0
