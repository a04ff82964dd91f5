"""The examples in the guides and the reference do what their pages say."""

import re
import shutil

from tests.support.pages import follow
from tests.support.requirements import ROOT
from tests.support.server import Server, write_bundle


def read(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def run_python(page):
    """The names that its examples define, when run in order."""
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    return names


def test_the_python_reference(monkeypatch):
    monkeypatch.chdir(ROOT)
    admit = run_python(read("reference/python.md"))["admit"]
    pod = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "web"}]}}
    request = {"uid": "1", "operation": "CREATE", "namespace": "shop", "object": pod}
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    assert "memory limit" in admit(review)["response"]["status"]["message"]


def test_the_grpc_stubs():
    with Server(ROOT / "examples/bundle") as server:
        page = read("reference/grpc.md").replace("127.0.0.1:9191", server.grpc_address)
        assert run_python(page)["response"].result_json == "false"


def test_the_testing_guide(tmp_path):
    shutil.copytree(ROOT / "examples/bundle", tmp_path / "examples/bundle")
    write_bundle(tmp_path / "policy", {"p.rego": "package p", "blocklist.json": []})
    follow(read("guides/testing.md"), tmp_path)
