"""`regate check`: compile policies and report what is wrong with them."""

import sys
from collections.abc import Sequence

import click

from regate.admission import compile_resources
from regate.bundles import load_sources
from regate.cli.options import (
    OpaCommand,
    as_bundles_option,
    builtins_option,
    ignore_option,
    rego_version_options,
    strict_option,
)
from regate.cli.output import Record, errors_json, indented_json, show, show_errors, show_message
from regate.policy import Policy
from regate.rego.builtins.custom import load_builtins
from regate.rego.errors import RegoError
from regate.rego.syntax.nodes import RegoVersion


@click.command("check", cls=OpaCommand)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option(
    "-f",
    "--format",
    "form",
    type=click.Choice(["pretty", "json"]),
    default="pretty",
    show_default=True,
)
@click.option(
    "-m", "--max-errors", default=10, show_default=True, help="Errors to show; 0 shows them all."
)
@as_bundles_option
@strict_option
@builtins_option
@ignore_option
@rego_version_options
def check(
    *,
    paths: tuple[str, ...],
    form: str,
    max_errors: int,
    as_bundles: bool,
    strict: bool,
    builtins: tuple[str, ...],
    ignore: tuple[str, ...],
    rego_version: RegoVersion | None,
) -> None:
    """Check policies for errors and traps.

    Exits with 1 on an error. A warning leaves the exit status at 0.
    """
    loose, bundles = ((), paths) if as_bundles else (paths, ())
    try:
        sources = load_sources(
            loose,
            bundles,
            rego_version=rego_version,
            ignore=ignore,
            loose_data=False,
            loose_resources=True,
        )
        custom = load_builtins(builtins)
        policy = Policy.from_modules(
            sources.modules, data=sources.data, strict=strict, builtins=custom
        )
        compile_resources(sources.resources, modules=sources.modules, builtins=custom)
    except RegoError as error:
        if form == "json":
            _show_json("errors", error.errors[: max_errors if max_errors > 0 else None])
        else:
            show_errors(error.errors, limit=max_errors)
        sys.exit(1)
    warnings = policy.warnings()
    if form == "pretty":
        for warning in warnings:
            show_message(f"warning: {warning.describe()}")
    elif warnings:
        _show_json("warnings", warnings)


def _show_json(field: str, errors: Sequence[RegoError]) -> None:
    show(indented_json(Record({field: errors_json(errors)})), err=True)
