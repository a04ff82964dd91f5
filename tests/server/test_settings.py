"""Flags and variables become settings."""

import pytest
from click.testing import CliRunner

from regate.cli.serve import serve
from regate.fronts.addresses import TcpAddress, UnixAddress
from tests.support import settings


def settings_of(*flags):
    return settings.settings_of(*flags, "bundle")


def test_defaults():
    settings = settings_of()
    assert settings.grpc == TcpAddress("127.0.0.1", 9191)
    assert settings.http == TcpAddress("127.0.0.1", 8181)
    assert (settings.reload, settings.engine, settings.rego_version) == (True, "native", None)
    assert (settings.max_request_size, settings.max_bundle_size) == (16 * 2**20, 2**30)
    assert (settings.max_depth, settings.max_batch, settings.max_items) == (256, 10_000, 10**7)
    assert (settings.decision_timeout, settings.allow_host) == (5, ())


@pytest.mark.parametrize(
    ("name", "text", "want"),
    [
        ("grpc", ":80", TcpAddress("0.0.0.0", 80)),
        ("grpc", "[::1]:0", TcpAddress("::1", 0)),
        ("grpc", "unix:a.sock", UnixAddress("a.sock")),
        ("grpc", "unix:///run/a.sock", UnixAddress("/run/a.sock")),
        ("max_request_size", "1.5MiB", 1_572_864),
        ("max_request_size", "2 kb", 2000),
        ("decision_timeout", "250ms", 0.25),
        ("decision_timeout", "2", 2),
        ("log_level", "DEBUG", "debug"),
        ("allow_host", "a.example", ("a.example",)),
    ],
)
def test_a_flag_and_its_variable_agree(monkeypatch, name, text, want):
    assert getattr(settings_of(f"--{name.replace('_', '-')}={text}"), name) == want
    monkeypatch.setenv(f"REGATE_{name.upper()}", text)
    assert getattr(settings_of(), name) == want


def test_a_flag_wins_over_its_variable(monkeypatch):
    monkeypatch.setenv("REGATE_RELOAD", "false")
    monkeypatch.setenv("REGATE_V0_COMPATIBLE", "true")
    assert (settings_of().reload, settings_of().rego_version) == (False, 0)
    assert settings_of("--reload").reload is True


@pytest.mark.parametrize(
    ("flags", "want"),
    [
        (["--grpc=9191"], "HOST:PORT"),
        (["--grpc=localhost:65536"], "HOST:PORT"),
        (["--grpc=::1:9191"], "[IPV6]:PORT"),
        (["--grpc=unix:"], "unix:PATH"),
        (["--max-request-size=lots"], "such as"),
        (["--max-batch=0"], "above zero"),
        (["--decision-timeout=0s"], "more than zero"),
        (["--decision-timeout=nan"], "such as"),
        (["--engine=opa"], "native, regopy"),
    ],
)
def test_a_bad_setting_is_named(flags, want):
    result = CliRunner().invoke(serve, [*flags, "bundle"])
    assert result.exit_code == 2
    assert flags[0].partition("=")[0] in result.output
    assert want in result.output
