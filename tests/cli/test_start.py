"""A command imports only what its work needs, since imports are most of a short run."""

import subprocess
import sys

import pytest

from tests.support.trees import write_tree

REPORT = """
import atexit, sys
from regate.cli import main
atexit.register(lambda: print("imported", *sys.modules))
main()
"""
NEVER = {"asyncio", "cryptography", "grpc", "re2", "tarfile", "yaml", "regate.admission"}
NEVER |= {"jsonschema", "regate.rego.restrictions", "regate.rego.schemas"}
NEVER |= {"regate.rego.syntax.printer", "regate.rego.tracing.probes", "readline"}


@pytest.mark.parametrize(
    ("command", "unneeded"),
    [
        ("eval 1+1", "regate.rego.explain"),
        ("test policy", "regate.rego.explain"),
        ("check policy", "regate.rego.compiler"),
    ],
)
def test_a_command_leaves_out_what_it_does_not_need(tmp_path, command, unneeded):
    write_tree(tmp_path, {"policy/t.rego": "package t\ntest_a if input.a with input.a as true"})
    done = subprocess.run(
        [sys.executable, "-c", REPORT, *command.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    imported = set(done.stdout.partition("imported")[2].split())
    assert "regate.policy" in imported
    assert imported & {*NEVER, unneeded} == set()
