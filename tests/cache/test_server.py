"""A server and its workers compile once between them, unless the policy is vouched for."""

import pytest
import yaml

from regate.server.loading import make_builder
from tests.support.admission_bundle import NEEDS_LABEL
from tests.support.server import Server, wait_until, write_bundle
from tests.support.settings import settings_of
from tests.support.workers import connections

PROBE = """
import os
from unittest.mock import Mock
from regate import builtin
from regate.rego import compiler

compiler.compile_procedure = Mock(wraps=compiler.compile_procedure)

@builtin("test.has_compiled")
def has_compiled() -> bool:
    return compiler.compile_procedure.called

@builtin("test.pid")
def pid() -> int:
    return os.getpid()
"""
POLICY = "package p\nn := {}\ncompiled := test.has_compiled()\nregion := opa.runtime().env.REGION\n"


@pytest.fixture
def serve(tmp_path):
    site = write_bundle(tmp_path / "site", {"probe.py": PROBE})
    env = {"PYTHONPATH": site, "XDG_CACHE_HOME": tmp_path / "home"}
    return lambda *arguments: Server(*arguments, "--builtins=probe", env=env)


def test_a_restart_compiles_nothing_and_still_takes_changes(tmp_path, serve):
    files = {"p.rego": POLICY.format(1), ".manifest": {"roots": ["p"]}}
    bundle = write_bundle(tmp_path / "bundle", files)
    with serve(bundle) as server:
        assert server.decide("p/compiled") is True
        (warning,) = server.status().warnings
    with serve(bundle, "--allow-writes") as server:
        assert server.decide("p") == {"n": 1, "compiled": False}
        assert server.status().warnings == [warning]
        assert server.http.put("/v1/data/limit", json=3).status_code == 204
        assert server.http.put("/v1/policies/q", content="package q\nn := data.p.n").is_success
        write_bundle(bundle, {"p.rego": POLICY.format(2)})
        wait_until(lambda: server.decide("q/n") == 2, "the reload")


def test_workers_take_the_code_of_the_supervisor(tmp_path, serve):
    files = {"p.rego": POLICY.format(1), "label.yaml": yaml.safe_dump(NEEDS_LABEL)}
    bundle = write_bundle(tmp_path / "bundle", files | {".manifest": {"roots": ["p"]}})
    loose = write_bundle(tmp_path / "loose", {"who.rego": "package who\npid := test.pid()"})
    with serve(bundle, f"--load={loose}", "--workers=2") as server, connections(server) as each:
        assert [one.decide("p") for one in each] == [{"n": 1, "compiled": False}] * 2
        write_bundle(bundle, {"p.rego": POLICY.format(2)})
        wait_until(lambda: [one.decide("p/n") for one in each] == [2, 2], "the reload")
        assert [one.decide("p/compiled") for one in each] == [False, False]


@pytest.mark.parametrize(
    ("flags", "config"),
    [
        (["--no-compile-cache"], {}),
        (["--frozen"], {}),
        ([f"--frozen-digest=sha256:{'0' * 64}"], {}),
        (["--verification-key=secret", "--signing-alg=HS256"], {}),
        ([], {"keys": {"k": {"key": "secret", "algorithm": "HS256"}}}),
        ([], {"services": {"s": {"url": "http://127.0.0.1:1"}}, "discovery": {"resource": "d"}}),
        (["home"], {}),
        (["--load=a.b:home"], {}),
        (["--shadow=home"], {}),
    ],
)
def test_where_the_cache_is_unused(tmp_path, monkeypatch, flags, config):
    monkeypatch.chdir(write_bundle(tmp_path, {"config.json": config}))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    assert make_builder(settings_of("bundle")).cache
    assert make_builder(settings_of("bundle", "--config=config.json", *flags)).cache is None
