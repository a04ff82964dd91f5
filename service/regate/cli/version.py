"""`regate version`, in the `Name: value` lines of `opa version`."""

import platform
import sys
from importlib import metadata

import click

from regate.cli.options import OpaCommand
from regate.cli.output import show, show_message
from regate.net import OPA_VERSION

_GO_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}


@click.command("version", cls=OpaCommand)
@click.option("-c", "--check", is_flag=True, hidden=True)
def version(*, check: bool) -> None:
    """Print Regate's version, and that of the OPA which it matches."""
    if check:
        show_message("warning: --check has no effect: Regate never looks for a newer release")
    machine = platform.machine()
    fields = {
        "Version": metadata.version("regate"),
        "Matches OPA": OPA_VERSION,
        "Python Version": platform.python_version(),
        "Platform": f"{sys.platform}/{_GO_NAMES.get(machine, machine)}",
        "Rego Version": "v1",
        "WebAssembly": "unavailable",
    }
    show("\n".join(f"{name}: {value}" for name, value in fields.items()))
