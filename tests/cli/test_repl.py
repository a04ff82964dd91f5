"""`regate run` without `--server`."""

import os
import pty
import re
import select
import signal
import subprocess
import sys

import pytest

from tests.support.commands import run_opa, run_regate

SESSION = """1 + 1
x := 1
x := 2
y = 3
y = 3
y = 4
names contains "a"
big if {
    x > 1
}

big
default d := 1
import data.authz
authz.allow
[1, 2][i]
a := 1; b := 2
json
x
z := 1
pretty
unset y
unset y
package repl.input
user := "ada"
show
package other
notes
data.authz.allow; trace("seen")
show debug
notes
unset-package repl.input
unset-package repl.input
unknown input
input.n > 1 + 1
unknown
input
exit
1
"""
V0_SESSION = """p[x] { x := input.user }
f(x) = 1 { x }
f(true)
p["ada"]
data.old.allow
exit
"""


def answers(outcome):
    """What follows the banner. A query is rewritten differently, so its trace starts otherwise."""
    assert outcome.status == 0
    return re.sub(r"query:1 +Enter.*", "", outcome.stdout.partition("\n> ")[2])


def typed(*lines, arguments=()):
    return run_regate("run", *arguments, stdin="\n".join(lines) + "\n")


@pytest.mark.parametrize(
    ("arguments", "session"),
    [("policy", SESSION), ("--v0-compatible old.rego repl.input:ada.json", V0_SESSION)],
)
def test_a_session_reads_as_opas(arguments, session):
    line = ["run", "--skip-version-check", "-H", "history", *arguments.split()]
    ours = run_regate(*line, stdin=session)
    assert (answers(ours), ours.stderr) == (answers(run_opa(*line, stdin=session)), "")


@pytest.mark.parametrize(
    ("lines", "told"),
    [
        (["x := y"], "var y is unsafe"),
        (["x := 2", "z := x", "unset x"], "var x is unsafe"),
        (["p if {", ""], "unexpected eof"),
        (["p if", ""], "rego_parse_error"),
        (["strict-builtin-errors", "1 / 0"], "divide by zero"),
        (["trace some"], "usage: trace [MODE]"),
        (["types"], "has no `types`"),
        (["dump missing/data.json"], "missing/data.json: No such file"),
    ],
)
def test_a_mistake_is_named_and_the_session_goes_on(lines, told):
    outcome = typed("x := 2", *lines, "x + 40")
    assert told in outcome.stderr
    assert outcome.stdout.endswith("> 42\n> \n")


def test_a_script_as_saved_on_windows_needs_no_last_empty_line():
    outcome = run_regate("run", stdin='\ufeff# é\r\nf(x) := upper(x)\r\n[\r\nf("é")][0]\r\n')
    assert outcome.stdout.endswith('"É"\n\n')


def test_a_profile_and_a_print_come_each_time():
    outcome = typed('p if print("hi")', "p", "profile", "p")
    assert (outcome.stderr, outcome.stdout.count("Num Eval")) == ("hi\nhi\n", 1)


def test_the_flags_of_the_server_are_refused_or_named():
    assert typed("1", arguments=["--verification-key", "k"]).status == 1
    assert "--addr has no effect" in typed("1", arguments=["--addr", ":1"]).stderr


def test_a_terminal_has_history_completion_and_reloads(workspace):
    history = workspace / "history"
    history.write_text("6 * 7\n")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "regate", "run", "-w", "-H", history, "plain"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(
        command,
        env=os.environ | {"TERM": "dumb"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's `&` ignores it
        **streams,
    )

    def answer(keys, wanted):
        os.write(ours, keys)
        seen = b""
        while not re.search(wanted, seen, re.S):
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096)

    try:
        answer(b"", b"> ")
        answer(b"\x1b[A\n", b"42.*> ")
        answer(b"data.d\t + 10\n", b"11.*> ")
        (workspace / "plain/d.rego").write_text("package d\nx := 500\n")
        answer(b"\x1b[A\n", b"510.*> ")
        answer(b'print("go"); x := numbers.range(1, 9999); x[_] + x[_] + x[_] < 0\n', rb"\ngo")
        process.send_signal(signal.SIGINT)
        answer(b"", b"> ")
        os.write(ours, b"\x04")
        assert process.wait(60) == 0
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
    assert history.read_text().splitlines()[:3] == ["6 * 7", "6 * 7", "data.d.x + 10"]
