"""`regate fmt`: lay out Rego files as `opa fmt` does."""

import difflib
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import click

from regate.bundles.documents import parse_text
from regate.bundles.errors import BundleError
from regate.bundles.loader import STDIN, read_named_file, read_stdin
from regate.bundles.saving import replacing
from regate.cli.capability_files import read_capabilities
from regate.cli.options import OpaCommand, rego_version_options
from regate.cli.output import exit_on_error, show_message
from regate.cli.walking import files_in
from regate.rego.syntax.nodes import RegoVersion
from regate.rego.syntax.printer import format_source

if TYPE_CHECKING:
    from regate.rego.restrictions.capabilities import Capabilities


@click.command("fmt", cls=OpaCommand)
@click.argument("paths", nargs=-1, metavar="[PATH...]")
@click.option("-w", "--write", is_flag=True, help="Overwrite each file that changes.")
@click.option("-l", "--list", "list_", is_flag=True, help="Only name the files that would change.")
@click.option("-d", "--diff", is_flag=True, help="Only show what would change.")
@click.option("--fail", is_flag=True, help="Exit with 2 at the first file that would change.")
@click.option("--v0-v1", "--rego-v1", is_flag=True, help="Write what both Rego v0 and v1 can read.")
@click.option("--drop-v0-imports", is_flag=True, help="Drop `rego.v1` and `future.keywords`.")
@click.option("--check-result", is_flag=True, expose_value=False, help="It is always checked.")
@click.option(
    "--capabilities",
    type=read_capabilities,
    metavar="FILE|VERSION",
    help='Write input["if"] for input.if, unless these capabilities allow that.',
)
@rego_version_options
def fmt(
    *,
    paths: tuple[str, ...],
    write: bool,
    list_: bool,
    diff: bool,
    fail: bool,
    v0_v1: bool,
    drop_v0_imports: bool,
    capabilities: "Capabilities | None",
    rego_version: RegoVersion | None,
) -> None:
    """Format Rego files, or standard input.

    Reads Rego v1, or v0 with --v0-compatible or --v0-v1. A file that does not parse, or whose
    meaning would change, is left alone, and stops the run.
    """
    version: RegoVersion = (0 if v0_v1 else 1) if rego_version is None else rego_version
    formatter = partial(
        format_source,
        version=version,
        target="v0-v1" if v0_v1 else None,
        keywords_in_refs=not capabilities or "keywords_in_refs" in capabilities.features,
    )
    if not paths:
        if write or list_ or diff or fail or drop_v0_imports:
            flags = "--write, --list, --diff, --fail and --drop-v0-imports"
            show_message(f"warning: as in OPA, {flags} have no effect on standard input")
        _format_stdin(formatter)
        return
    for file in _files(paths):
        with exit_on_error(2):
            before = read_named_file(file)
            text = formatter(file, parse_text(file, before), drop_v0_imports=drop_v0_imports)
            changed = text.encode() != before
            if list_ or diff:
                if changed:
                    _print(f"{file}\n" if list_ else _diff(file, before.decode(), text))
            elif write:
                if changed and not fail:
                    _overwrite(file, text)
            elif not (fail and changed):
                _print(text)
        if fail and changed:
            show_message(f"unexpected diff: {file} is not formatted")
            sys.exit(2)


def _format_stdin(formatter: Callable[[str, str], str]) -> None:
    with exit_on_error(1):
        _print(formatter(STDIN, parse_text(STDIN, read_stdin())))


def _files(paths: tuple[str, ...]) -> Iterator[str]:
    with exit_on_error(1):
        yield from files_in(paths, (".rego",))


def _overwrite(file: str, text: str) -> None:
    if not os.access(file, os.W_OK):  # or it would be replaced all the same
        raise BundleError(file, "the file is read-only")
    with replacing(file) as stream:
        stream.write(text.encode())


def _diff(file: str, before: str, after: str) -> str:
    lines = difflib.unified_diff(_lines(before), _lines(after), file, file)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [f"{line}\n" for line in whole] + [last] * bool(last)


def _print(text: str) -> None:
    click.echo(text.encode(errors="surrogateescape"), nl=False)  # a file's name may not be UTF-8
