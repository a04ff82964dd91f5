"""`regate migrate opa`."""

import socket

import pytest

from tests.support.bundle_server import archive, bundle_server
from tests.support.commands import run_regate
from tests.support.server import write_bundle
from tests.support.web import refusing_url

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


@pytest.mark.parametrize("start", [[], ["run"], ["/usr/bin/opa", "run"]])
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


def test_a_bundle_that_cannot_be_had_is_named():
    with refusing_url() as url:
        done = migrate("-s", url)
    assert "Not checked:\n  - " in done.stdout
    assert done.stdout.endswith("Nothing that was checked could allow more than OPA.\n")
