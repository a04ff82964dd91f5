"""`regate migrate opa`."""

import socket

import pytest

from tests.support.bundle_server import archive, bundle_server
from tests.support.commands import run_regate
from tests.support.server import write_bundle
from tests.support.web import refusing_url

LOGS = "decision_logs.service=a,services.a.url=http://127.0.0.1:1"
TRACES = "distributed_tracing.type=http,distributed_tracing.encryption=tls"
CHAIN = "package system.authz\nallow if input.client_certificates[1].IsCA"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rules = (
        'package p\nallow if opa.runtime().env.A\nx := http.send({"url": input, "method": "get"})'
    )
    write_bundle(
        tmp_path, {"p.rego": rules, "chain.rego": CHAIN, "go.rego": "package q\nx := go.f(1)"}
    )


def migrate(*arguments):
    return run_regate("migrate", "opa", "--", *arguments)


@pytest.mark.parametrize("start", [[], ["run"], ["/usr/bin/opa_envoy", "run"]])
def test_a_harmless_command_line_passes_and_opens_no_port(start):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        done = migrate(*start, "-s", "-a", address, "--pprof", "p.rego")
    assert (done.status, done.stderr) == (0, "")
    assert "--pprof has no effect" in done.stdout
    assert "p.rego:3:6: http.send" in done.stdout
    assert done.stdout.endswith("Nothing could allow more than OPA.\n")


def test_what_could_allow_more_comes_first():
    plugin = "--set=plugins.envoy_ext_authz_grpc.addr=127.0.0.1:9191"
    done = migrate("-s", "--h2c", "--authorization=basic", plugin, "chain.rego")
    first, rest = done.stdout.split("\n\n", 1)
    assert (done.status, first.splitlines()[0]) == (1, "Could allow more than OPA:")
    assert "chain.rego:2" in first
    assert "127.0.0.1:9191 also serves" in first
    assert "--h2c" in rest


@pytest.mark.parametrize(
    ("arguments", "want"),
    [
        (["go.rego"], "undefined function go.f"),
        (["--set=storage.disk.directory=d"], "storage.disk"),
        (["--wacth"], "--watch"),
        ([f"--set={LOGS},services.a.credentials.bearer.token_path=absent"], "absent"),
        ([f"--set={TRACES},distributed_tracing.tls_ca_cert_file=absent"], "absent"),
        (["--tls-cert-file=absent", "--tls-private-key-file=absent"], "absent"),
    ],
)
def test_what_would_not_start_fails(arguments, want):
    done = migrate("-s", *arguments)
    assert (done.status, done.stdout.splitlines()[0]) == (1, "Would not start, or not load:")
    assert want in done.stdout


def test_bundles_are_downloaded_through_discovery_and_not_kept(tmp_path):
    config = archive({"data.json": {"bundles": {"b": {"service": "s", "persist": True}}}})
    published = {"/d": config, "/bundles/b": archive({"chain.rego": CHAIN})}
    with bundle_server(respond=lambda path, _: (200, {}, published[path])) as remote:
        flags = ["-s", f"--set=services.s.url={remote.origin},discovery.resource=d"]
        offline = run_regate("migrate", "opa", "--offline", "--", *flags)
        assert (offline.status, remote.requests) == (0, [])
        assert "Not checked:\n  - the bundle discovery" in offline.stdout
        done = migrate(*flags)
    assert (done.status, "b/chain.rego:2" in done.stdout) == (1, True)
    assert not (tmp_path / ".opa").exists()


def test_a_folder_that_only_regate_ignores_could_allow_more(tmp_path):
    files = {"p.rego": "package p", "p_test.rego": "package p", "old/p.rego": "package p"}
    (tmp_path / "b.tar.gz").write_bytes(archive(files))
    assert migrate("-s", "--ignore=*_test.rego", "b.tar.gz").status == 0
    done = migrate("-s", "--ignore=old", "b.tar.gz")
    assert (done.status, "the folder of old/p.rego" in done.stdout) == (1, True)


def test_a_bundle_that_cannot_be_had_is_named():
    with refusing_url() as url:
        done = migrate("-s", url)
    assert "Not checked:\n  - " in done.stdout
    assert done.stdout.endswith("Nothing that was checked could allow more than OPA.\n")
