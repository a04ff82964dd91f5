"""`regate serve`. Its flags and variables come from the table of settings."""

from typing import Any

import click

from regate.fronts.addresses import ListenError
from regate.rego.errors import RegoError
from regate.server.settings import SETTINGS, Setting, Settings


class _SettingType(click.ParamType[Any]):
    name = "text"

    def __init__(self, setting: Setting) -> None:
        self._parse = setting.parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)

    def split_envvar_value(self, rv: str) -> list[str]:
        return rv.replace(",", " ").split()


def _option(name: str, setting: Setting) -> click.Option:
    flag = name.replace("_", "-")
    is_switch = isinstance(setting.default, bool)
    return click.Option(
        [f"--{flag}/--no-{flag}" if setting.default is True else f"--{flag}"],
        type=None if is_switch else _SettingType(setting),
        is_flag=is_switch or None,
        default=setting.default,
        multiple=setting.repeated,
        metavar=setting.metavar,
        help=f"{setting.help} Repeatable." if setting.repeated else setting.help,
        envvar=f"REGATE_{name.upper()}",
        show_default=True,
        show_envvar=True,
    )


@click.command(params=[_option(name, setting) for name, setting in SETTINGS.items()])
@click.argument(
    "bundles",
    metavar="BUNDLE...",
    nargs=-1,
    required=True,
    envvar="REGATE_BUNDLES",
    type=_SettingType(Setting(help="")),
)
def serve(**values: Any) -> None:
    """Serve decisions, and follow changes to the policy.

    A BUNDLE is a folder or a .tar.gz in OPA's layout.
    """
    from regate.server.run import run_server  # gRPC is slow to import, and other commands need none

    try:
        run_server(Settings(**values))
    except (RegoError, ListenError) as error:
        raise click.ClickException(str(error)) from None
