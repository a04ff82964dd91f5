"""`regate migrate`: what would differ after a move to Regate."""

import logging
import textwrap

import click

from regate.cli.run import run, run_settings
from regate.server.settings.documents import ConfigError


@click.group()
def migrate() -> None:
    """List what would differ if Regate took another program's place."""


@migrate.command(
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False}
)
@click.option("--offline", is_flag=True, help="Download no bundle, and check only local policy.")
@click.argument("arguments", metavar="-- ARGS...", nargs=-1, required=True, type=click.UNPROCESSED)
def opa(offline: bool, arguments: tuple[str, ...]) -> None:
    """List what would differ for this command line of `opa run`. Nothing is started.

    The exit status is 1 if something could allow more than OPA does, or would not work.
    """
    import structlog

    from regate.server.migration import Differences, differences_from_opa

    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL))
    # The program has many names, such as opa_envoy_linux_amd64.
    words = list(arguments)
    if words[1:2] == ["run"] and not words[0].startswith("-"):
        del words[0]
    if words[0] == "run":
        del words[0]
    try:
        with run.make_context("run", words) as ctx:
            found = differences_from_opa(run_settings(ctx), downloads=not offline)
    except click.ClickException as error:
        found = Differences(failing=[error.format_message()])
    except ConfigError as error:
        found = Differences(failing=str(error).splitlines())
    for heading, findings in (
        ("Could allow more than OPA", found.allowing),
        ("Would not start, or not load", found.failing),
        ("Not checked", found.unchecked),
        ("Other differences", found.others),
    ):
        if findings:
            items = (f"  - {textwrap.indent(each, '    ').lstrip()}" for each in findings)
            click.echo("\n".join([f"{heading}:", *items, ""]))
    if found.allowing or found.failing:
        raise click.exceptions.Exit(1)
    click.echo(f"Nothing {'that was checked ' * bool(found.unchecked)}could allow more than OPA.")
