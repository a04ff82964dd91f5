"""`regate digest`: the digest that `Status` will report, and `--frozen-digest` can demand."""

import click

from regate.bundles import read_bundle
from regate.rego.errors import RegoError


@click.command("digest")
@click.argument("bundles", nargs=-1, required=True, metavar="BUNDLE...")
def digest(bundles: tuple[str, ...]) -> None:
    """Print each bundle's digest, one on a line.

    It covers the paths and contents of the files that Regate loads.
    """
    try:
        digests = [read_bundle(bundle).digest for bundle in bundles]
    except RegoError as error:
        raise click.ClickException(str(error)) from None
    click.echo("\n".join(digests))
