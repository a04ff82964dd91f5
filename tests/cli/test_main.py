"""What only a real process shows: start-up, signals, and streams that fail."""

import os
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import click
import pytest

from regate.cli import main, regate
from tests.support.commands import run_regate

REGATE = [sys.executable, "-m", "regate"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}


def run(*arguments, **options):
    return subprocess.run([*REGATE, *arguments], **PIPES | options, timeout=60)


def test_version():
    assert run("--version").stdout == f"regate {version('regate')}\n"


@pytest.mark.parametrize("name", regate.list_commands(None))
def test_every_command_has_help(name):
    assert f"  {name} " in run_regate("--help").stdout
    # In a process of its own, since click keeps the help flags of a command's first use.
    assert run(name, "-h").stdout.startswith(f"Usage: regate {name} ")


def test_a_misspelt_command_gets_a_suggestion():
    status, _, stderr = run_regate("sevre")
    assert (status, "did you mean `serve`?" in stderr) == (2, True)


def test_eval_imports_nothing_heavy():
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    log = run("eval", "1", env=environment).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"grpc", "httpcore", "cryptography", "regopy", "structlog", "yaml"}


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["nonsense"], 2), (["eval", "--nonsense"], 1), (["eval", "--fail", "input.x"], 1)],
)
def test_exit_status(arguments, status):
    assert run(*arguments).returncode == status


def test_output_is_exact_in_any_locale():
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    shown = run("eval", "-f", "raw", '"é\\u001b[1m"', env=environment).stdout
    assert shown == "é\x1b[1m\n"


def test_data_can_come_from_a_pipe():
    assert run("eval", "-f", "raw", "-d", "/dev/stdin", "data.a", input='{"a": 1}').stdout == "1\n"


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        done = run("eval", "1", stdout=closed)
    assert (done.returncode != 0, done.stderr) == (True, "")


def test_unwritable_output_is_one_line():
    with Path("ada.json").open("rb") as read_only:
        done = run("eval", "1", stdout=read_only)
    assert (done.returncode, done.stderr) == (2, "error: Bad file descriptor\n")


def test_an_interrupt_ends_quietly():
    query = 'print("started"); xs := numbers.range(1, 9999); xs[_] + xs[_] + xs[_] < 0'
    with subprocess.Popen(
        [*REGATE, "eval", "--timeout", "30s", query],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **PIPES,
    ) as process:
        assert process.stderr.readline() == "started\n"
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().strip() == ""
    assert process.returncode == 130


def test_a_bug_is_reported_without_a_traceback(monkeypatch, capsys):
    monkeypatch.setattr("regate.cli.check.load_sources", lambda *_, **__: 1 / 0)
    monkeypatch.setattr(sys, "argv", ["regate", "check", "policy"])
    monkeypatch.delenv("REGATE_TRACEBACK", raising=False)
    with pytest.raises(SystemExit, match="2"):
        main()
    assert capsys.readouterr().err.startswith("internal error: ZeroDivisionError")


@pytest.mark.parametrize("command", ["audit -p p", "replay log p", "review f -p p", "verify p"])
def test_a_timeout_of_zero_is_no_limit(command):
    name, *arguments = command.split()
    found = regate.get_command(click.Context(regate), name)
    context = found.make_context(name, [*arguments, "--timeout=0"])
    assert context.params["timeout"] == float("inf")


@pytest.mark.parametrize(
    "command",
    [
        "eval -I 1",
        "explain -d plain --log - --id 1",
        "replay - plain",
        "review - -p plain",
        "shape register -",
    ],
)
def test_standard_input_may_be_closed(monkeypatch, capsys, command):
    monkeypatch.setattr(sys, "argv", ["regate", *command.split()])
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(SystemExit, match="2"):
        main()
    assert "<stdin>: standard input is closed" in capsys.readouterr().err


def test_standard_input_has_the_limit_of_a_file(monkeypatch):
    monkeypatch.setattr("regate.bundles.loader.MAX_BYTES", 9)
    outcome = run_regate("eval", "-I", "input", stdin="[1, 2, 3, 4]")
    assert "<stdin>: larger than the limit of 9 bytes" in outcome.stderr


@pytest.mark.parametrize(
    "command",
    [
        "check plain -s policy",
        "review policy -p plain",
        "sign -b policy --signing-key=secret --signing-alg=HS256",
        "verify policy",
    ],
)
def test_every_folder_has_a_limit(monkeypatch, command):
    monkeypatch.setattr("regate.bundles.directory.MAX_BYTES", 9)
    assert "policy: larger than the limit of 9 bytes" in run_regate(*command.split()).stderr
