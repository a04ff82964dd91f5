"""Runs one command line through Regate or through the real OPA, in the current folder."""

import subprocess
from typing import NamedTuple

from click.testing import CliRunner

from regate.cli import regate
from tests.support.requirements import require_program


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str


def run_regate(*arguments, stdin=""):
    result = CliRunner().invoke(regate, arguments, input=stdin, catch_exceptions=False)
    return Outcome(result.exit_code, result.stdout, result.stderr)


def run_opa(*arguments, stdin=""):
    command = [require_program("opa"), *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", timeout=60)
    return Outcome(done.returncode, done.stdout, done.stderr)
