"""`regate help`, as `opa help`."""

import click

from regate.cli.options import OpaCommand, wrong_usage
from regate.cli.output import show


@click.command("help", cls=OpaCommand)
@click.argument("names", nargs=-1, metavar="[COMMAND]...")
@click.pass_context
def show_help(ctx: click.Context, names: tuple[str, ...]) -> None:
    """Show a command's help."""
    found = ctx.find_root()
    for name in names:
        group = found.command
        command = group.get_command(found, name) if isinstance(group, click.Group) else None
        if command is None:
            raise wrong_usage(f"{found.command_path} has no command {name!r}")
        found = click.Context(command, found, name)
    show(found.get_help())
