"""Installs Regate as a user would, into an environment that cannot see the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from regate.bundles import shipped_policies
from tests.support.requirements import ROOT, require_program

PROBE = """
import regate.v1.policy_pb2_grpc
from regate.bundles import shipped_policies
print(shipped_policies())
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def as_wheel(project):
    # This builds the source distribution first, and the wheel from that.
    run(sys.executable, "-m", "build", "--no-isolation", cwd=project)
    return next(project.glob("dist/*.whl"))


def as_git_url(project):
    git = require_program("git")
    run(git, "init", cwd=project)
    run(git, "add", ".", cwd=project)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    run(git, *identity, "commit", "--no-gpg-sign", "-m", "test", cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("distribute", [as_wheel, as_git_url])
def test_an_install_works_outside_the_checkout(tmp_path, distribute):
    project, environment = tmp_path / "project", tmp_path / "environment"
    for folder in ("service", "policies"):
        shutil.copytree(ROOT / folder, project / folder, ignore=lambda *_: ["__pycache__"])
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / file, project)
    pack = Path("pack/rules.rego")
    (project / "policies/pack").mkdir()
    (project / "policies" / pack).write_text("package pack\nanswer := 6 * 7\n")

    venv.create(environment)
    python = environment / "bin/python"
    # Borrow the dependencies. A folder added this way brings no editable install with it.
    packages = next(environment.glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", "--no-compile", *offline, distribute(project), cwd=tmp_path)
    shutil.rmtree(project)

    policies = Path(run(python, "-c", PROBE, cwd=tmp_path))
    assert policies == (packages / "regate/policies").resolve()
    assert files_under(policies) == files_under(ROOT / "policies") | {pack}
    regate = environment / "bin/regate"
    query = ["-f", "raw", "-d", policies / pack, "data.pack.answer"]
    assert run(regate, "eval", *query, cwd=tmp_path) == "42"
    assert "serve" in run(regate, "--help", cwd=tmp_path)


def test_a_checkout_finds_its_own_policies():
    assert shipped_policies() == ROOT / "policies"
