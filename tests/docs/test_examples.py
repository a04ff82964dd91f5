"""The examples in the guides and the reference do what their pages say."""

import re
import shutil
import tomllib
from types import SimpleNamespace

import pytest
from django.core.exceptions import PermissionDenied

from regate import LivePolicy
from tests.support.frameworks import ask_asgi, configure_django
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


def test_the_filters_guide():
    assert run_python(read("guides/filters.md"))["allowed"].masks


def test_the_grpc_stubs():
    with Server(ROOT / "examples/bundle") as server:
        page = read("reference/grpc.md").replace("127.0.0.1:9191", server.grpc_address)
        assert run_python(page)["response"].result_json == "false"


def test_the_testing_guide(tmp_path):
    shutil.copytree(ROOT / "examples/bundle", tmp_path / "examples/bundle")
    write_bundle(tmp_path / "policy", {"p.rego": "package p", "blocklist.json": []})
    follow(read("guides/testing.md"), tmp_path)


def test_the_guide_to_applications():
    configure_django()
    page = read("guides/applications.md")
    _, for_fastapi, for_django = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    with LivePolicy(ROOT / "examples/bundle", quiet_period=0) as policy:
        exec(for_fastapi, names := {"policy": policy})

        async def signed_in(scope, receive, send):
            await names["app"](
                scope | {"state": {"user": scope["query_string"].decode()}}, receive, send
            )

        responses = ask_asgi(signed_in, ["/reports/q3?ada", "/reports/q3?nobody"])
        assert [each.status_code for each in responses] == [200, 403]

        exec(for_django, names)
        ada, nobody = (SimpleNamespace(user=SimpleNamespace(username=n)) for n in ("ada", "nobody"))
        assert names["report"](ada, "q3").status_code == 200
        with pytest.raises(PermissionDenied):
            names["report"](nobody, "q3")


def test_the_oldest_versions_that_the_guide_names():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = sum(project["optional-dependencies"].values(), project["dependencies"])
    named = re.findall(r"^\| `([a-z-]+)` \| ([\d.]+)", read("guides/applications.md"), re.M)
    assert named
    assert {f"{name}>={version}" for name, version in named} <= {d.split(",")[0] for d in declared}
