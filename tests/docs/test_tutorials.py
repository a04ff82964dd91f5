"""Each tutorial runs from its Markdown, against the real components. Only its ports are changed."""

import re
import shutil

import pytest

from tests.support.cluster import Cluster
from tests.support.control_plane import free_port
from tests.support.gateways import copy_example
from tests.support.pages import follow
from tests.support.requirements import ROOT, require_program

TUTORIALS = ROOT / "docs/tutorials"


@pytest.fixture
def ports():
    return {usual: str(free_port()) for usual in ("8000", "8080", "8181", "8282", "8443", "9191")}


def with_ports(file, ports):
    return re.sub(r"\b\d{4}\b", lambda found: ports.get(found[0], found[0]), file.read_text())


def follow_tutorial(name, folder, ports, **env):
    addresses = {
        "REGATE_HTTP": f"127.0.0.1:{ports['8181']}",
        "REGATE_GRPC": f"127.0.0.1:{ports['9191']}",
    }
    follow(with_ports(TUTORIALS / f"{name}.md", ports), folder, addresses | env)


def test_every_tutorial_has_a_test():
    assert {f"test_{page.stem}" for page in TUTORIALS.glob("*.md")} <= globals().keys()


def test_gateway(tmp_path, ports):
    for program in ("curl", "envoy", "openssl"):
        require_program(program)
    config = copy_example(tmp_path / "examples") / "envoy.yaml"
    config.write_text(with_ports(config, ports))
    follow_tutorial("gateway", tmp_path, ports)


def test_cluster(tmp_path, ports):
    require_program("openssl")
    shutil.copytree(ROOT / "examples/gatekeeper", tmp_path / "examples/gatekeeper")
    with Cluster() as cluster:
        env = {"KUBECONFIG": str(cluster.kubeconfig), "KUBECACHEDIR": str(tmp_path / "cache")}
        follow_tutorial("cluster", tmp_path, ports, **env)


def test_python(tmp_path, ports):
    require_program("curl")
    follow_tutorial("python", tmp_path, ports)
