import json
import shlex
from pathlib import Path

import pytest

from tests.support.commands import run_opa, run_regate

EXTRAS = """from regate import builtin
@builtin("acme.double")
def double(n: int) -> int: return 2 * n
"""
TRAP = """package trap
trusted(name) if name == "ada"
deny if not trusted(input.user)
"""


@pytest.mark.parametrize(
    "line",
    [
        "",
        "policy",
        "missing",
        "broken.rego",
        "unsafe.rego",
        "unused.rego",
        "unused.rego --strict",
        "unused.rego -S --ignore unused.rego",
        "old.rego --v0-compatible",
        "old.rego --v1-compatible",
        "bad_data",
        "cut.json",
        "shadowed",
        "-b shadowed",
        "-b bundle second packed.tar.gz",
        "-b bundle plain",
        ". --ignore 'broken.*,unsafe.*,old.*,second'",
    ],
)
def test_same_verdict(line):
    ours, opas = run_regate("check", *shlex.split(line)), run_opa("check", *shlex.split(line))
    assert (ours.status, ours.stdout, bool(ours.stderr)) == (opas.status, "", bool(opas.stderr))


def test_same_json():
    arguments = ["check", "-f", "json", "unsafe.rego"]
    assert run_regate(*arguments) == run_opa(*arguments)


def test_errors_of_every_file_are_shown_with_their_source():
    shown = run_regate("check", "--v1-compatible", "broken.rego", "old.rego", "missing").stderr
    for part in ("broken.rego:2:", "p if { 1 + }", "old.rego:2:", "missing: no such file"):
        assert part in shown


def test_errors_past_the_limit_are_counted():
    shown = run_regate("check", "-m", "1", "unsafe.rego").stderr
    assert ("var x" in shown, "var y" in shown, "and 1 more" in shown) == (True, False, True)


def test_a_trap_is_a_warning():
    Path("trap.rego").write_text(TRAP)
    outcome = run_regate("check", "--strict", "trap.rego")
    assert outcome.status == 0
    assert outcome.stderr.startswith("warning: trap.rego:3:")
    [warning] = json.loads(run_regate("check", "-f", "json", "trap.rego").stderr)["warnings"]
    assert warning["location"]["row"] == 3


@pytest.mark.parametrize("command", [["check"], ["build"], ["eval", "--fail", "data.c.x", "-d"]])
def test_custom_builtins(command, workspace, monkeypatch):
    monkeypatch.syspath_prepend(workspace)
    Path("cli_extras.py").write_text(EXTRAS)
    Path("c.rego").write_text("package c\nx if acme.double(2) == 4")
    assert run_regate(*command, "c.rego").status != 0
    assert run_regate(*command, "c.rego", "--builtins", "cli_extras").status == 0


@pytest.mark.parametrize(("end", "warns"), [("\r", True), ("\r\n", False), ("\r\r\n", False)])
def test_a_comment_that_hides_rules_is_named(end, warns, workspace):
    (workspace / "p.rego").write_bytes(
        end.join(["package p", "# why", "deny := true", ""]).encode()
    )
    assert ("hides what follows" in run_regate("check", "p.rego").stderr) == warns
