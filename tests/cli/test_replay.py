import gzip
import os
import pty
import subprocess
import sys

import pytest

from regate.replay.report import MAX_GROUPS
from tests.support.commands import run_regate
from tests.support.replay import as_lines, groups, record, replay_records
from tests.support.server import PATIENCE, write_bundle

RULES = 'allow if input.user == "ada"\nlevel := 2\nclash := 1\nclash := 2 if input.user\n'
SAME = record("p/allow", input={"user": "ada"}, result=True)
OPENED = record("p/allow", input={"user": "ada"})
CLOSED = record("p/allow", input={"user": "\x1b[2J"}, result=True)
MASKED = record("p/allow", input={}, erased=["/input/user"])


@pytest.fixture(autouse=True)
def _bundle(tmp_path, monkeypatch):
    write_bundle(tmp_path, {"bundle/p.rego": f"package p\n{RULES}", "broken/p.rego": "package"})
    monkeypatch.chdir(tmp_path)


def test_the_report_starts_with_what_is_newly_allowed():
    others = [record("p/level", result=1), record("p/clash", input={"user": 1}, result=1)]
    log = as_lines([*others, MASKED, CLOSED, CLOSED]) + '{"decision_id"\n' + as_lines([OPENED])
    status, text, _ = run_regate("replay", "-", "bundle", stdin=log)
    assert [line for line in text.splitlines() if line[:1].strip()] == [
        "NEWLY ALLOWED  p/allow: 1",
        "NEWLY FAILING  p/clash: 1",
        "NEWLY DENIED  p/allow: 2",
        "OTHERWISE CHANGED  p/level: 1",
        "UNRELIABLE  p/allow: 1",
        "UNREADABLE: 1",
        "6 decisions: 1 newly allowed, 1 newly failing, 2 newly denied, 1 otherwise changed, "
        "1 unreliable; 1 unreadable",
    ]
    assert "<stdin>:6: the record is cut short" in text
    assert 'allow fails at input.user == "ada"' in text
    assert "\x1b" not in text
    assert status == 1


@pytest.mark.parametrize(
    ("log", "statuses"),
    [
        pytest.param(as_lines([SAME]), [0, 0, 0], id="unchanged"),
        pytest.param(as_lines([SAME]) + '{"', [1, 0, 0], id="unreadable"),
        pytest.param(as_lines([SAME, record(5)]), [1, 0, 0], id="malformed"),
        pytest.param(as_lines([MASKED]), [1, 0, 0], id="unreliable"),
        pytest.param(as_lines([CLOSED]), [1, 1, 0], id="denied"),
        pytest.param(as_lines([OPENED]), [1, 1, 1], id="allowed"),
        pytest.param("", [2, 2, 2], id="empty"),
    ],
)
def test_exit_status(log, statuses):
    levels = ([], ["--fail-on=change"], ["--fail-on=allow"])
    packed = gzip.compress(log.encode())
    outcomes = [run_regate("replay", "-", "bundle", *flags, stdin=packed) for flags in levels]
    assert [each.status for each in outcomes] == statuses


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["absent.log", "bundle"], "absent.log: No such file"),
        (["bundle", "bundle"], "bundle: Is a directory"),
        (["bundle/p.rego", "bundle"], "bundle/p.rego: no decision found"),
        (["-", "absent"], "absent"),
        (["-", "broken"], "rego_parse_error"),
    ],
)
def test_what_cannot_run_says_why(arguments, complaint):
    outcome = run_regate("replay", *arguments, stdin=as_lines([SAME]))
    assert (outcome.status, outcome.stdout) == (2, "")
    assert complaint in outcome.stderr


def test_endless_paths_share_one_group(tmp_path):
    records = [record(f"users/{n}", result=n) for n in range(MAX_GROUPS + 5)]
    found = groups(replay_records(tmp_path, RULES, records))
    assert found[0] == ("changed", "(others)", 5)
    assert len(found) == MAX_GROUPS + 1


def test_a_terminal_gets_a_progress_bar(tmp_path):
    (tmp_path / "log").write_text(as_lines([SAME]))
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "regate", "replay", "log", "bundle"]
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb"):
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, timeout=PATIENCE)
        os.set_blocking(screen, False)
        assert b"100%" in shown.readall()
    assert done.stdout == b"1 decision: 1 unchanged\n"
