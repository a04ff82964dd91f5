"""Turns a table of settings into flags and variables."""

from collections.abc import Mapping
from typing import Any

import click

from regate.cli.options import Function, ParamType
from regate.server.settings.fields import Setting


class SettingType(ParamType):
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


def options_of(settings: Mapping[str, Setting]) -> list[click.Parameter]:
    return [_option(name, setting) for name, setting in settings.items()]


def _option(name: str, setting: Setting) -> click.Option:
    flag = name.replace("_", "-")
    is_switch = isinstance(setting.default, bool)
    return click.Option(
        [f"--{flag}/--no-{flag}" if is_switch else f"--{flag}"],
        type=None if is_switch else SettingType(setting),
        is_flag=is_switch or None,
        default=setting.default,
        multiple=setting.repeated,
        metavar=setting.metavar,
        help=f"{setting.help} Repeatable." if setting.repeated else setting.help,
        envvar=f"REGATE_{name.upper()}",
        show_default=True,
        show_envvar=True,
    )


def override_options(command: Function) -> Function:
    """Gives the command `set` and `set_file`."""
    for flag, what in (("--set-file", "a file's content"), ("--set", "a value")):
        metavar = "KEY=FILE" if flag == "--set-file" else "KEY=VALUE"
        help = f"Give a key of the configuration {what}, as OPA's flag does. Repeatable."
        command = click.option(flag, multiple=True, metavar=metavar, help=help)(command)
    return command
