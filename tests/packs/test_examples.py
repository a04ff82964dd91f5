"""What the packs' pages and example constraints show."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from regate.bundles import shipped_policies
from tests.support.admission import load
from tests.support.commands import run_regate
from tests.support.requirements import ROOT

PAGES = ROOT / "docs/packs"


@pytest.mark.parametrize(
    "pack", [path.parent.name for path in shipped_policies().glob("*/example")]
)
def test_the_example_constraint_loads(pack):
    example = yaml.safe_load((shipped_policies() / pack / "example/constraint.yaml").read_text())
    assert [each.kind for each in load(example).constraints] == [example["kind"]]


def test_the_review_on_the_index_page(monkeypatch):
    page = (PAGES / "README.md").read_text()
    command, shown = re.search(r"\$ regate (.*?)\n(.*?)```", page, re.DOTALL).groups()
    monkeypatch.chdir(ROOT)
    assert run_regate(*command.split())[:2] == (1, shown)


@pytest.mark.parametrize(
    ("page", "status", "shown"),
    [
        ("flux-tenancy.md", 0, "kind: ValidatingAdmissionPolicyBinding"),
        ("image-policy.md", 1, None),
        ("pod-security.md", 1, None),
        ("require-network-policy.md", 1, None),
    ],
)
def test_a_page_opens_with_something_that_runs(tmp_path, page, status, shown):
    text = (PAGES / page).read_text()
    script = re.search(r"```sh\n(.*?)```", text, re.DOTALL)[1]
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    assert (shown or re.search(r"is denied with `(.+?)`", text)[1]) in done.stdout


def test_a_pod_security_configuration_matches_only_what_it_judges():
    api_version = "pod-security.admission.config.k8s.io/v1"
    [found] = load({"apiVersion": api_version, "kind": "PodSecurityConfiguration"}).constraints
    kinds = ("Namespace", "Pod", "Secret")
    assert [found.match.covers_kind("", kind) for kind in kinds] == [True, True, False]
