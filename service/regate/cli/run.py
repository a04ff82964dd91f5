"""`regate run --server`: the command line of `opa run`, as the settings of Regate's one server."""

import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import click
from click.core import ParameterSource

from regate.bundles.layout import TARBALL_SUFFIX, is_url
from regate.bundles.loader import local_path
from regate.cli.options import (
    Duration,
    OpaCommand,
    comma_separated,
    flag_of,
    given_params,
    ignore_option,
    wrong_usage,
)
from regate.cli.serve import serve, start
from regate.cli.settings import override_options
from regate.fronts.addresses import Address, parse_address
from regate.net.services import public_url
from regate.server.settings.config import read_config
from regate.server.settings.documents import ConfigError, Node, document_of, merged, read_document
from regate.server.settings.groups import SETTINGS, Settings

# Where OPA's defaults differ from those of `regate serve`.
_DEFAULTS = {
    "allow_all_env": True,
    "allow_writes": True,
    "bundle_cache_dir": ".opa",
    "decision_log_max_delay": "600s",
    "decision_log_min_delay": "300s",
    "decision_timeout": "24h",
    "grpc": "off",
    "grpc_reflection": False,
    "log_format": "json",
    "log_requests": True,
    "max_request_size": "256MiB",
    "max_unzipped_size": "512MiB",
    "opa_conventions": True,
    "unix_socket_mode": "755",
    "v1_compatible": True,
    "wait_for_bundles": False,
    "wait_threads": "256",
    "watch": False,
}
# The flags that are only another name for a setting.
_SETTING_OF_FLAG = {
    "tls_cert_file": "tls_cert",
    "tls_private_key_file": "tls_key",
    "unix_socket_perm": "unix_socket_mode",
    "shutdown_grace_period": "shutdown_grace",
    "shutdown_wait_period": "shutdown_delay",
    **{name: name for name in ("authentication", "authorization", "watch", "ignore")},
    **{name: name for name in ("log_format", "log_level", "log_timestamp_format", "v0_compatible")},
    **{name: name for name in ("verification_key", "verification_key_id", "signing_alg", "scope")},
    **{name: name for name in ("skip_verify", "exclude_files_verify")},
}
_WITHOUT_EFFECT = {
    "h2c": "Regate speaks HTTP/1.1, so a client that insists on HTTP/2 fails",
    "pprof": "there are no profiles of Go",
    "optimize_store_for_read_speed": "data is always ready to be read",
    "max_errors": "a load reports all its errors",
    "format": "it is for the REPL",
    "history": "it is for the REPL",
}
_ADDRESS_VARIABLES = ("grpc", "http", "also_http", "diagnostic_http")


def _choice(*choices: str) -> dict[str, Any]:
    return {"type": click.Choice(choices), "default": choices[0], "show_default": True}


_LIST: dict[str, Any] = {"multiple": True, "callback": comma_separated}
_SECONDS: dict[str, Any] = {"type": click.IntRange(0), "metavar": "SECONDS"}


@click.command(cls=OpaCommand)
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("-s", "--server", is_flag=True, help="Serve OPA's API.")
@click.option(
    "-a", "--addr", metavar="ADDRESS", **_LIST, help="Where to listen. [default: localhost:8181]"
)
@click.option(
    "--diagnostic-addr", metavar="ADDRESS", **_LIST, help="Serve only /health and /metrics here."
)
@click.option(
    "--unix-socket-perm", metavar="MODE", help="A Unix socket's permissions. [default: 755]"
)
@click.option("-b", "--bundle", is_flag=True, help="Load each path as a bundle.")
@click.option("-w", "--watch", is_flag=True, help="Follow changes to the paths.")
@ignore_option
@click.option(
    "--v0-compatible", is_flag=True, help="Read Rego as v0, and listen on every interface."
)
@click.option("-c", "--config-file", metavar="FILE", help="OPA's configuration file.")
@override_options
@click.option(
    "--authentication", **_choice("off", "token", "tls"), help="What identifies a caller."
)
@click.option(
    "--authorization", **_choice("off", "basic"), help="With basic, system.authz guards the API."
)
@click.option(
    "--skip-known-schema-check", is_flag=True, help="Let system.authz read unknown fields."
)
@click.option("--tls-cert-file", metavar="FILE", help="Serve TLS, with this certificate.")
@click.option("--tls-private-key-file", metavar="FILE", help="Its private key.")
@click.option("--tls-ca-cert-file", metavar="FILE", help="The authority of clients' certificates.")
@click.option(
    "--tls-cert-refresh-period", type=Duration(), help="Not needed: files are always followed."
)
@click.option(
    "--min-tls-version", **_choice("1.2", "1.3", "1.0", "1.1"), help="The oldest TLS to accept."
)
@click.option("--tls-cipher-suites", metavar="NAMES", **_LIST, help="The only suites for TLS 1.2.")
@click.option("--verification-key", metavar="KEY", help="Load only bundles signed by this key.")
@click.option("--verification-key-id", metavar="NAME", help="That key's name. [default: default]")
@click.option("--signing-alg", metavar="NAME", help="That key's algorithm. [default: RS256]")
@click.option("--scope", metavar="TEXT", help="The scope that bundles must be signed for.")
@click.option(
    "--exclude-files-verify", metavar="GLOBS", **_LIST, help="Files that need not be signed."
)
@click.option("--skip-verify", is_flag=True, help="Do not check the signatures of the paths.")
@click.option(
    "-l", "--log-level", **_choice("info", "debug", "warn", "error"), help="The least to log."
)
@click.option(
    "--log-format", **_choice("json", "json-pretty", "text"), help="How to write the log."
)
@click.option(
    "--log-timestamp-format",
    metavar="LAYOUT",
    envvar="OPA_LOG_TIMESTAMP_FORMAT",
    help="One of Go's layouts.",
)
@click.option(
    "--ready-timeout",
    type=int,
    default=0,
    metavar="SECONDS",
    help="Wait for the bundles before listening.",
)
@click.option(
    "--shutdown-grace-period", **_SECONDS, help="For calls in flight to finish. [default: 10]"
)
@click.option("--shutdown-wait-period", **_SECONDS, help="To go on serving after SIGTERM.")
@click.option(
    "--skip-version-check", "--disable-telemetry", is_flag=True, help="Regate never makes one."
)
@click.option("--v1-compatible", is_flag=True, hidden=True)
@click.option("--h2c", is_flag=True, hidden=True)
@click.option("--pprof", is_flag=True, hidden=True)
@click.option("--optimize-store-for-read-speed", is_flag=True, hidden=True)
@click.option(
    "-m", "--max-errors", default=10, help="Errors that the REPL shows; 0 shows them all."
)
@click.option("-f", "--format", **_choice("pretty", "json"), help="How the REPL prints results.")
@click.option(
    "-H", "--history", default="~/.opa_history", metavar="FILE", help="The REPL's history."
)
@click.pass_context
def run(ctx: click.Context, /, **_flags: Any) -> None:
    """Start a REPL, or serve as `opa run --server` does, with its configuration and defaults.

    A PATH is a file or a folder of policies and data, a bundle's .tar.gz, or a bundle's URL.
    Regate's own settings can be given as variables, such as REGATE_WORKERS.
    """
    if not ctx.params["server"]:
        from regate.cli.interactive import run_repl

        run_repl(ctx.params, given_params(ctx))
        return
    try:
        settings = run_settings(ctx)
    except ConfigError as error:
        raise click.ClickException(str(error)) from None
    start(settings)


def run_settings(ctx: click.Context) -> Settings:
    """Raises `ConfigError` or `click.ClickException`."""
    flags = ctx.params
    if not flags["server"]:
        raise wrong_usage("give --server: this command line starts a REPL", ctx)
    typed = given_params(ctx)
    warnings = [
        f"{flag_of(name)} has no effect: {why}"
        for name, why in _WITHOUT_EFFECT.items()
        if name in typed
    ]
    try:
        given = _from_variables(warnings) | dict(_from_flags(flags, typed, warnings))
    except ValueError as error:
        raise wrong_usage(str(error), ctx) from None
    document = read_document(flags["config_file"], flags["set"], flags["set_file"])
    urls = [each for each in flags["paths"] if each.lower().startswith(("http://", "https://"))]
    config = read_config(merged(document, _shorthand(urls)) if urls else document, SETTINGS)
    for name in sorted(config.values.keys() & {*_ADDRESS_VARIABLES} - {"grpc"}):
        warnings.append(f"the key {name} has no effect: use --addr or --diagnostic-addr")
    paths = [each for each in flags["paths"] if each not in urls]
    bundles = [
        each for each in paths if flags["bundle"] or is_url(each) or each.endswith(TARBALL_SUFFIX)
    ]
    if not flags["bundle"] and flags["verification_key"] is not None:
        raise wrong_usage(
            "enable bundle mode (--bundle) to verify bundle files or directories", ctx
        )
    if loose := tuple(each for each in paths if each not in bundles):
        given["load"] = loose
    defaults = {
        name: each.value_of(_DEFAULTS.get(name, each.default)) for name, each in SETTINGS.items()
    }
    settings = Settings(
        **defaults | given,
        bundles=(*map(local_path, bundles), *config.values.get("bundles", ())),
        given=frozenset(given),
        warnings=tuple(warnings),
    )
    return settings.with_config(config)


def _from_variables(warnings: list[str]) -> dict[str, Any]:
    """Those that `regate serve` reads, less the addresses, which the image sets."""
    ctx = serve.make_context("serve", [])
    found = {
        name: value
        for name, value in ctx.params.items()
        if ctx.get_parameter_source(name) is ParameterSource.ENVIRONMENT
    }
    for name in found.keys() - SETTINGS.keys():
        warnings.append(f"REGATE_{name.upper()} has no effect: it is for `regate serve`")
    return {name: found[name] for name in found.keys() & SETTINGS.keys() - {*_ADDRESS_VARIABLES}}


def _from_flags(
    flags: dict[str, Any], typed: set[str], warnings: list[str]
) -> Iterator[tuple[str, Any]]:
    """Raises `ValueError`."""
    for name in sorted(typed):
        if name.endswith("_file") and flags[name] == "":  # as an unset variable leaves it
            raise ValueError(f"{flag_of(name)} names no file")
    texts = {
        _SETTING_OF_FLAG[name]: (name, flags[name]) for name in typed & _SETTING_OF_FLAG.keys()
    }
    if flags["log_level"] == "warn":
        texts["log_level"] = "log_level", "warning"
    if flags["tls_cipher_suites"]:
        texts["tls_cipher"] = "tls_cipher_suites", flags["tls_cipher_suites"]
    if flags["ready_timeout"] > 0:
        texts["bundle_wait"] = "ready_timeout", flags["ready_timeout"]
        yield "wait_for_bundles", True
    for setting, (flag, value) in texts.items():
        try:
            yield setting, SETTINGS[setting].value_of(str(value) if type(value) is int else value)
        except ValueError as error:
            raise ValueError(f"{flag_of(flag)}: {error}") from None
    if flags["skip_known_schema_check"]:
        yield "authorization_check", False
    yield from _tls(flags, warnings)
    has_tls = bool(flags["tls_cert_file"] or os.environ.get("REGATE_TLS_CERT"))
    usual = ":8181" if flags["v0_compatible"] else "localhost:8181"
    first, *others = (_address(each, has_tls) for each in flags["addr"] or [usual])
    yield "http", first
    yield "also_http", tuple(others)
    yield "diagnostic_http", tuple(_address(each, has_tls) for each in flags["diagnostic_addr"])


def _tls(flags: dict[str, Any], warnings: list[str]) -> Iterator[tuple[str, Any]]:
    if (flags["tls_cert_file"] is None) != (flags["tls_private_key_file"] is None):
        raise ValueError("--tls-cert-file and --tls-private-key-file must be given together")
    if flags["min_tls_version"] == "1.3":
        yield "tls_min_version", "1.3"
    elif flags["min_tls_version"] != "1.2":
        warnings.append("--min-tls-version has no effect: Regate accepts no TLS before 1.2")
    if flags["tls_ca_cert_file"] is None:
        return
    if flags["authentication"] == "tls" and flags["tls_cert_file"]:
        yield "tls_ca_cert", flags["tls_ca_cert_file"]
    else:
        warnings.append("--tls-ca-cert-file has no effect without --authentication=tls and TLS")


def _address(text: str, has_tls: bool) -> Address:
    if text.startswith("https://") and not has_tls:
        raise ValueError(f"{text} needs --tls-cert-file and --tls-private-key-file")
    lacks_port = not (text.startswith("unix:") or re.search(r":\d+$", text))
    return parse_address(text.removeprefix("https://") + ":8181" * lacks_port)


def _shorthand(urls: list[str]) -> Node:
    """A bundle's URL stands for a service and a bundle."""
    services, bundles = {}, {}
    for number, text in enumerate(urls, 1):
        try:
            url = urlsplit(text)
        except ValueError:
            raise ConfigError(f"{public_url(text)}: not a valid URL") from None
        name, resource = f"cli{number}", url._replace(scheme="", netloc="").geturl()
        services[name] = {"url": f"{url.scheme}://{url.netloc}"}
        bundles[name] = {"service": name, "resource": resource, "persist": True}
    return document_of("the command line", {"services": services, "bundles": bundles})
