"""`regate serve`. Its flags and variables come from the table of settings."""

from typing import Any

import click

from regate.cli.settings import SettingType, options_of
from regate.fronts.errors import StartError
from regate.rego.errors import RegoError
from regate.server.settings.config import Config, read_config
from regate.server.settings.config_tree import ConfigError
from regate.server.settings.fields import Setting, refuse_empty_variables, settings_of
from regate.server.settings.groups import Settings

SETTINGS = settings_of(Settings)


def _read_config(ctx: click.Context, _param: click.Parameter, file: str | None) -> Config:
    """The file's values become the defaults, so that flags and variables outrank them."""
    try:
        refuse_empty_variables(config=file)
        config = Config() if file is None else read_config(file, SETTINGS)
    except (ConfigError, StartError) as error:
        raise click.ClickException(str(error)) from None
    ctx.default_map = dict(config.values)
    return config


@click.command(params=options_of(SETTINGS))
@click.option(
    "-c",
    "--config",
    "--config-file",
    metavar="FILE",
    envvar="REGATE_CONFIG",
    show_envvar=True,
    is_eager=True,
    callback=_read_config,
    help="Read settings from this YAML or JSON file, which may be OPA's.",
)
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
    if not (values["bundles"] or values["config"].bundles or values["allow_writes"]):
        raise click.UsageError("Give a BUNDLE, name one in --config, or pass --allow-writes.")
    from regate.server.app import run_server  # gRPC is slow to import, and other commands need none

    try:
        run_server(Settings(**values))
    except (RegoError, StartError) as error:
        raise click.ClickException(str(error)) from None
