"""`regate completion`: the script that makes a shell complete commands, flags and files."""

import click
from click.shell_completion import get_completion_class
from click.types import StringParamType

from regate.cli.options import OpaCommand, idle_option
from regate.cli.output import show


@click.command("completion", cls=OpaCommand)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@idle_option("--no-descriptions", why="zsh and fish always show them")
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a script that completes Regate's commands and flags.

    For bash, put this in ~/.bashrc: eval "$(regate completion bash)"
    """
    script = get_completion_class(shell)
    assert script
    show(script(ctx.find_root().command, {}, "regate", "_REGATE_COMPLETE").source())


def offer_files(command: click.Command) -> None:
    """Most plain values are paths, and the shell would offer nothing for them."""
    for param in command.params:
        if isinstance(param.type, StringParamType):
            param.type = click.Path()
    for subcommand in command.commands.values() if isinstance(command, click.Group) else ():
        offer_files(subcommand)
