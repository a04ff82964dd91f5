"""`regate deps`: list the documents that a query reads."""

from itertools import zip_longest

import click

from regate.authoring.dependencies import dependencies
from regate.bundles import load_sources
from regate.cli.options import (
    OpaCommand,
    builtins_option,
    format_option,
    ignore_option,
    rego_version_options,
)
from regate.cli.output import exit_on_error, indented_json, show, show_warnings
from regate.cli.tables import table
from regate.policy import Policy
from regate.rego.analysis.tree import ref_text
from regate.rego.builtins.custom import load_builtins
from regate.rego.syntax import parse_query
from regate.rego.syntax.json_tree import path_json
from regate.rego.syntax.nodes import RegoVersion


@click.command("deps", cls=OpaCommand)
@click.argument("query")
@click.option("-d", "--data", multiple=True, metavar="PATH", help="Load these policies.")
@click.option("-b", "--bundle", "bundles", multiple=True, metavar="PATH", help="Load this bundle.")
@format_option
@builtins_option
@ignore_option
@rego_version_options
def deps(
    *,
    query: str,
    data: tuple[str, ...],
    bundles: tuple[str, ...],
    form: str,
    builtins: tuple[str, ...],
    ignore: tuple[str, ...],
    rego_version: RegoVersion | None,
) -> None:
    """List what a query reads: base documents, which are input and data, and rules."""
    with exit_on_error(1):
        body = parse_query(query, rego_version)
        sources = load_sources(data, bundles, rego_version=rego_version, ignore=ignore)
        policy = Policy.from_modules(sources.modules, builtins=load_builtins(builtins), lazy=True)
        found = dependencies(policy.analysis, body)
    show_warnings(sources.warnings)
    kinds = {kind: paths for kind, paths in found._asdict().items() if paths}
    if form == "json":
        show(indented_json({kind: list(map(path_json, paths)) for kind, paths in kinds.items()}))
    elif kinds:
        columns = [map(ref_text, paths) for paths in kinds.values()]
        rows = [list(row) for row in zip_longest(*columns, fillvalue="")]
        show("\n".join(table([f"{kind.upper()} DOCUMENTS" for kind in kinds], rows)))
