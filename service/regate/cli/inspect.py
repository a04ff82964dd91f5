"""`regate inspect`: summarise a bundle or a Rego file."""

from collections.abc import Iterator, Sequence

import click

from regate.authoring import inspection
from regate.authoring.capabilities import required_capabilities
from regate.authoring.inspection import Annotated, Inspection
from regate.bundles import Manifest
from regate.bundles.loader import local_path
from regate.cli.options import OpaCommand, format_option, rego_version_options
from regate.cli.output import Record, exit_on_error, indented_json, show, show_warnings
from regate.cli.tables import table
from regate.rego.analysis.tree import ref_text
from regate.rego.syntax.json_tree import annotation_json, path_json
from regate.rego.syntax.nodes import RegoVersion
from regate.rego.values import Object, Value
from regate.rego.values.json_text import json_text


@click.command("inspect", cls=OpaCommand)
@click.argument("path")
@click.option("-a", "--annotations", is_flag=True, help="Also list the METADATA blocks.")
@format_option
@rego_version_options
def inspect(*, path: str, annotations: bool, form: str, rego_version: RegoVersion | None) -> None:
    """Summarise a bundle or a Rego file: its manifest, and the files of each package.

    A signature is shown, and not verified.
    """
    with exit_on_error(1):
        found = inspection.inspect(local_path(path), rego_version)
    show_warnings(found.warnings)
    annotated = found.annotations() if annotations else []
    if form == "json":
        show(indented_json(_record(found, annotated)))
    else:
        show("\n".join(_lines(found, annotated)))


def _record(found: Inspection, annotated: Sequence[Annotated]) -> Record:
    def entry(each: Annotated) -> Object:
        place = each.location
        return {
            "annotations": annotation_json(each.annotation),
            "location": {"file": found.name_of(place.file), "row": place.row, "col": place.col},
            "path": path_json(each.path),
        }

    record = Record(manifest=_manifest(found.manifest)) if found.manifest else Record()
    record["signatures_config"] = found.signatures or {}
    record |= _given(namespaces=found.namespaces, annotations=list(map(entry, annotated)))
    record["capabilities"] = required_capabilities(found.modules)
    return record


def _manifest(manifest: Manifest) -> Record:
    record = Record(revision=manifest.revision, roots=list(manifest.roots))
    if manifest.rego_version is not None:
        record["rego_version"] = manifest.rego_version
    record |= _given(
        file_rego_versions=dict(manifest.file_rego_versions), metadata=manifest.metadata
    )
    return record


def _given(**fields: Value) -> Object:
    return {name: value for name, value in fields.items() if value}


def _lines(found: Inspection, annotated: Sequence[Annotated]) -> Iterator[str]:
    if manifest := found.manifest:
        version = manifest.rego_version
        fields = {
            "Rego Version": ["" if version is None else str(version)],
            "Revision": [manifest.revision],
            "Roots": sorted(manifest.roots),
            "Metadata": [json_text(manifest.metadata) if manifest.metadata else ""],
        }
        yield from _grouped("MANIFEST:", ["FIELD", "VALUE"], fields)
    namespaces = dict(sorted(found.namespaces.items()))
    yield from _grouped("NAMESPACES:", ["NAMESPACE", "FILE"], namespaces)
    if annotated:
        yield "ANNOTATIONS:"
    for each in annotated:
        yield from _annotation(each, found.name_of(each.location.file))


def _grouped(title: str, headings: list[str], groups: dict[str, list[str]]) -> Iterator[str]:
    rows = [
        ["" if index else name, value]
        for name, values in groups.items()
        for index, value in enumerate(filter(None, values))
    ]
    if rows:
        yield title
        yield from table(headings, rows)


def _annotation(each: Annotated, file: str) -> Iterator[str]:
    fields, package = each.annotation.fields, each.module.package
    title = fields.get("title", "").strip() or ref_text(each.path[1:])
    yield from (title, "=" * min(len(title), 80), "")
    if "description" in fields:
        yield from (fields["description"], "")
    yield f"Package:  {ref_text(package)}"
    if each.rule:
        yield f"Rule:     {ref_text(each.path[1 + len(package) :])}"
    yield f"Location: {file}:{each.location.row}"
    yield f"Scope: {fields['scope']}"
    if "entrypoint" in fields:
        yield "Entrypoint: true"
    yield ""
    yield from _list("Organizations", [(name, "") for name in fields.get("organizations", ())])
    yield from _list("Authors", [(_author(author), "") for author in fields.get("authors", ())])
    yield from _list("Schemas", list(map(_schema, fields.get("schemas", ()))), ":")
    resources = fields.get("related_resources", ())
    yield from _list("Related Resources", [(r["ref"], r.get("description", "")) for r in resources])
    for name in ("custom", "labels"):
        entries = sorted(fields.get(name, {}).items())
        yield from _list(name.title(), [(key, json_text(value)) for key, value in entries], ":")


def _author(author: Object) -> str:
    if "name" in author and "email" in author:
        return f"{author['name']} <{author['email']}>"
    return str(author.get("name") or author["email"])


def _schema(schema: Object) -> tuple[str, str]:
    target = ref_text(schema["schema"]) if "schema" in schema else json_text(schema["definition"])
    return ref_text(schema["path"]), target


def _list(title: str, entries: Sequence[tuple[str, str]], mark: str = "") -> Iterator[str]:
    if entries:
        width = max(len(key + mark) for key, _ in entries)
        yield f"{title}:"
        yield from (f" {key + mark:{width}} {text}" if text else f" {key}" for key, text in entries)
        yield ""
