"""`regate serve`. Its flags and variables come from the table of settings."""

from typing import Any

import click

from regate.cli.settings import SettingType, options_of
from regate.fronts.errors import StartError
from regate.rego.errors import RegoError
from regate.server.catalog import SETTINGS, make_settings
from regate.server.options import Setting


@click.command(params=options_of(SETTINGS))
@click.argument(
    "bundles",
    metavar="BUNDLE...",
    nargs=-1,
    required=True,
    envvar="REGATE_BUNDLES",
    type=SettingType(Setting(help="")),
)
def serve(**values: Any) -> None:
    """Serve decisions, and follow changes to the policy.

    A BUNDLE is a folder or a .tar.gz in OPA's layout.
    """
    from regate.server.run import run_server  # gRPC is slow to import, and other commands need none

    try:
        run_server(make_settings(values))
    except (RegoError, StartError) as error:
        raise click.ClickException(str(error)) from None
