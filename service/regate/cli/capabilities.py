"""`regate capabilities`: print the built-ins and features that policies may use."""

import click

from regate.authoring.capabilities import current_capabilities, release_capabilities
from regate.cli.capability_files import read_capabilities_file
from regate.cli.options import OpaCommand, rego_version_options, wrong_usage
from regate.cli.output import Record, indented_json, show
from regate.net import OPA_VERSION
from regate.rego.restrictions.releases import NEWEST, OLDEST, capabilities_of
from regate.rego.syntax.nodes import RegoVersion


@click.command("capabilities", cls=OpaCommand)
@click.option("--current", is_flag=True, help="Print Regate's own capabilities.")
@click.option("--version", metavar="NAME", help="Print those of this version of OPA.")
@click.option("--file", metavar="FILE", help="Print those in this file.")
@rego_version_options
def capabilities(
    *, current: bool, version: str | None, file: str | None, rego_version: RegoVersion | None
) -> None:
    """Print capabilities as JSON. With no flag, name the version of OPA that Regate matches."""
    if current:
        show(indented_json(Record(current_capabilities(0 if rego_version == 0 else 1))))
    elif version:
        if not (release := capabilities_of(version)):
            raise wrong_usage(f"--version: {version} is no version from {OLDEST} to {NEWEST}")
        show(indented_json(Record(release_capabilities(release))))
    elif file:
        show(indented_json(Record(read_capabilities_file(file)[0])))
    else:
        show(f"v{OPA_VERSION}")
