"""`regate build`: pack policies and data into a tarball."""

import glob
import os
import sys

import click

from regate.admission import compile_resources
from regate.bundles import load_sources
from regate.bundles.packing import pack, save_tarball
from regate.cli.options import (
    OpaCommand,
    as_bundles_option,
    builtins_option,
    ignore_option,
    rego_version_options,
)
from regate.cli.output import show_errors, show_message
from regate.policy import Policy
from regate.rego.builtins.custom import load_builtins
from regate.rego.errors import RegoError
from regate.rego.syntax.nodes import RegoVersion


@click.command("build", cls=OpaCommand)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("-o", "--output", default="bundle.tar.gz", show_default=True, metavar="FILE")
@click.option("-r", "--revision", help="The bundle's revision, in place of its manifest's.")
@click.option(
    "--follow-symlinks", is_flag=True, expose_value=False, help="Links are always followed."
)
@as_bundles_option
@builtins_option
@ignore_option
@rego_version_options
def build(
    *,
    paths: tuple[str, ...],
    output: str,
    revision: str | None,
    as_bundles: bool,
    builtins: tuple[str, ...],
    ignore: tuple[str, ...],
    rego_version: RegoVersion | None,
) -> None:
    """Pack a bundle that Regate or OPA can serve.

    The policies are compiled first. The same files always give the same bytes.
    """
    loose, bundles = ((), paths) if as_bundles else (paths, ())
    for path in loose:
        if os.path.isfile(os.path.join(path, ".manifest")):
            show_message(f"warning: the .manifest in {path} is used only with -b")
    if output.endswith(".tar.gz"):
        # Or `regate build .` would pack the last build's policies into the next.
        ignore += (glob.escape(os.path.basename(output)),)
    try:
        sources = load_sources(
            loose, bundles, rego_version=rego_version, ignore=ignore, loose_resources=True
        )
        custom = load_builtins(builtins)
        Policy.from_modules(sources.modules, data=sources.data, builtins=custom)
        compile_resources(sources.resources, modules=sources.modules, builtins=custom)
        save_tarball(pack(sources, revision=revision), output)
    except RegoError as error:
        show_errors(error.errors)
        sys.exit(1)
