"""`regate migrate`: what would differ after a move to Regate."""

import logging
import textwrap
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click

from regate.cli.options import cluster_options
from regate.cli.reporting import printable
from regate.cli.run import run, run_settings
from regate.rego.values.yaml_codec import encode_yaml
from regate.server.settings.documents import ConfigError

_HEADER = "# Written by `regate migrate gatekeeper`. Keep your own values in another file.\n"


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
    _show_sections(
        ("Could allow more than OPA", found.allowing),
        ("Would not start, or not load", found.failing),
        ("Not checked", found.unchecked),
        ("Other differences", found.others),
    )
    if found.allowing or found.failing:
        raise click.exceptions.Exit(1)
    click.echo(f"Nothing {'that was checked ' * bool(found.unchecked)}could allow more than OPA.")


@migrate.command()
@cluster_options
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="regate-values.yaml",
    show_default=True,
    help="Where to write the chart's values.",
)
@click.option(
    "-n", "--namespace", default="regate-system", show_default=True, help="Where Regate will run."
)
@click.option(
    "--gatekeeper-namespace", metavar="NAME", help="By default, that of Gatekeeper's Deployments."
)
@click.option(
    "--allow-host",
    "hosts",
    multiple=True,
    metavar="HOST",
    help="A host that templates reach by an address that they compute.",
)
def gatekeeper(
    *,
    kubeconfig: str | None,
    context: str | None,
    output: Path,
    namespace: str,
    gatekeeper_namespace: str | None,
    hosts: tuple[str, ...],
) -> None:
    """List what would differ in a cluster that runs Gatekeeper, and write the chart's values.

    It changes nothing in the cluster. The exit status is 1 if Regate could allow more than
    Gatekeeper does, or an object would not load, and 2 if the cluster could not be read.
    """
    from regate.controller.migration.plan import plan_migration
    from regate.kube.client import ClusterClient

    if (
        output.is_file()
        and (earlier := output.read_bytes())
        and _HEADER.strip().encode() not in earlier
    ):
        raise click.UsageError(f"{output} was not written by this command: name another with -o")
    with closing(ClusterClient.connect(kubeconfig, context=context)) as client:
        values, found = plan_migration(
            client, home=namespace, gatekeeper_namespace=gatekeeper_namespace, hosts=hosts
        )
    output.write_text(_HEADER + encode_yaml(values), encoding="utf-8")
    _show_sections(
        ("Gatekeeper judges, and Regate would not", found.unjudged),
        ("Would not load", found.broken),
        ("Regate would judge, and Gatekeeper does not", found.stricter),
        ("Has no equivalent", found.unmatched),
        ("Not checked", found.unchecked),
        ("Other differences", found.others),
    )
    click.echo(f"The chart's values are in {output}.")
    if found.could_allow_more:
        raise click.exceptions.Exit(1)
    checked = "that was checked " * bool(found.unchecked)
    click.echo(f"Nothing {checked}could allow more than Gatekeeper.")


def _show_sections(*sections: tuple[str, Sequence[str]]) -> None:
    for heading, findings in sections:
        if findings:
            texts = ("\n".join(map(printable, each.split("\n"))) for each in findings)
            items = (f"  - {textwrap.indent(each, '    ').lstrip()}" for each in texts)
            click.echo("\n".join([f"{heading}:", *items, ""]))
