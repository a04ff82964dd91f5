"""`regate parse`: print a module's syntax tree."""

import sys

import click

from regate.bundles.documents import parse_text
from regate.bundles.loader import local_path, read_named_file
from regate.cli.options import OpaCommand, format_option, rego_version_options, wrong_usage
from regate.cli.output import Record, errors_json, indented_json, show
from regate.rego.errors import RegoError
from regate.rego.stack import allow_deep_body
from regate.rego.syntax import parse_module
from regate.rego.syntax.json_locations import located_json_tree
from regate.rego.syntax.json_tree import annotated_json_tree
from regate.rego.syntax.nodes import RegoVersion
from regate.rego.syntax.outline import outline

_PARTS = ("comments", "-comments", "locations", "-locations")


@click.command("parse", cls=OpaCommand)
@click.argument("path")
@format_option
@click.option("--json-include", default="", metavar="PARTS", help="Such as locations,-comments.")
@rego_version_options
def parse(*, path: str, form: str, json_include: str, rego_version: RegoVersion | None) -> None:
    """Print the syntax tree of a Rego file."""
    parts = [part for part in json_include.split(",") if part]
    if unknown := [part for part in parts if part not in _PARTS]:
        raise wrong_usage(f"--json-include: {unknown[0]} is not one of {', '.join(_PARTS)}")
    try:
        text = parse_text(path, read_named_file(local_path(path)))
        module = parse_module(path, text, rego_version)
    except RegoError as error:
        show(indented_json(Record(errors=errors_json(error.errors))), err=True)
        sys.exit(1)
    allow_deep_body()
    has_places = "locations" in parts and form == "json"
    tree = located_json_tree(module) if has_places else annotated_json_tree(module)
    if "-comments" in parts:
        tree.pop("comments", None)
    show(indented_json(Record(tree)) if form == "json" else "\n".join(outline(tree)))
