"""`regate serve`. Its flags and variables come from the table of settings."""

from typing import Any

import click

from regate.cli.options import given_params
from regate.cli.settings import SettingType, options_of, override_options
from regate.fronts.errors import StartError
from regate.rego.errors import RegoError
from regate.server.interpreter import importing
from regate.server.settings.config import read_config
from regate.server.settings.documents import ConfigError, read_document
from regate.server.settings.fields import Setting, refuse_empty_variables, unread_variables
from regate.server.settings.groups import SETTINGS, Settings


def settings_from(values: dict[str, Any]) -> Settings:
    """Raises `ConfigError` or `StartError`."""
    ctx, file = click.get_current_context(), values.pop("config")
    refuse_empty_variables(config=file)
    config = read_config(read_document(file, values.pop("set"), values.pop("set_file")), SETTINGS)
    given = given_params(ctx) & values.keys()
    values["bundles"] = values["bundles"] or tuple(config.values.get("bundles", ()))
    return Settings(
        **values, given=frozenset(given), warnings=tuple(unread_variables("run"))
    ).with_config(config)


@click.command(params=options_of(SETTINGS))
@click.option(
    "-c",
    "--config",
    "--config-file",
    metavar="FILE",
    envvar="REGATE_CONFIG",
    show_envvar=True,
    help="Read settings from this YAML or JSON file, which may be OPA's.",
)
@override_options
@click.argument(
    "bundles",
    metavar="[BUNDLE]...",
    nargs=-1,
    envvar="REGATE_BUNDLES",
    type=SettingType(Setting(help="")),
)
def serve(**values: Any) -> None:
    """Serve decisions, and follow changes to the policy.

    A BUNDLE is a folder or a .tar.gz in OPA's layout, or an http://, https:// or oci:// URL.
    """
    try:
        settings = settings_from(values)
    except (ConfigError, StartError) as error:
        raise click.ClickException(str(error)) from None
    config = settings.config
    if not (
        settings.bundles
        or settings.load
        or config.bundles
        or config.discovery
        or settings.allow_writes
        or settings.controller
    ):
        raise click.UsageError(
            "Give a BUNDLE, name one in --config, or pass --controller or --allow-writes."
        )
    start(settings)


def start(settings: Settings) -> None:
    with importing():  # gRPC is slow to import, and other commands need none
        from regate.server.app import run_server

    try:
        run_server(settings)
    except (RegoError, StartError) as error:
        raise click.ClickException(str(error)) from None
