"""What `fmt` does with files. `test_against_opa.py` has its flags."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import run_regate
from tests.support.requirements import require_program

MESSY, TIDY = "package a\np:=1", "package a\n\np := 1\n"


def test_writing_keeps_the_mode_and_a_link(workspace):
    (real := workspace / "real.rego").write_text(MESSY)
    real.chmod(0o640)
    (link := workspace / "link.rego").symlink_to(real)
    assert run_regate("fmt", "-w", "link.rego") == (0, "", "")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, TIDY, 0o640)


def test_a_formatted_file_is_not_touched():
    (file := Path("a.rego")).write_text(TIDY)
    before = file.stat().st_ino
    assert (run_regate("fmt", "-w", "a.rego").status, file.stat().st_ino) == (0, before)


def test_a_failed_write_leaves_the_file_whole(workspace, monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    Path("a.rego").write_text(MESSY)
    before = sorted(os.listdir())
    monkeypatch.setattr(os, "fsync", full)
    status, _, stderr = run_regate("fmt", "-w", "a.rego")
    assert (status, Path("a.rego").read_text(), sorted(os.listdir())) == (2, MESSY, before)
    assert "a.rego" in stderr
    assert "no space left" in stderr.lower()


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"package a\n  # METADATA\n  # title: t\np := 1\n", "its annotations would change"),
        (b"package a\np := `caf\xe9`\n", "a.rego:2"),
    ],
)
def test_a_refused_file_is_left_alone(content, complaint):
    Path("a.rego").write_bytes(content)
    status, _, stderr = run_regate("fmt", "-w", "--check-result=false", "a.rego")
    assert (status, Path("a.rego").read_bytes()) == (2, content)
    assert complaint in stderr


def test_the_diff_is_a_patch():
    Path("a.rego").write_text(MESSY)
    diff = run_regate("fmt", "--diff", "a.rego").stdout
    subprocess.run([require_program("git"), "apply", "-p0"], input=diff.encode(), check=True)
    assert Path("a.rego").read_text() == TIDY


def test_what_has_no_effect_is_named():
    assert "policy.txt is left out" in run_regate("fmt", "policy.txt").stderr
    assert "no effect on standard input" in run_regate("fmt", "--fail", stdin=MESSY).stderr
