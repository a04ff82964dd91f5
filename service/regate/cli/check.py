"""`regate check`: compile policies and report what is wrong with them."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import click

from regate.bundles import Sources, load_sources
from regate.cache import Cache
from regate.cli.options import (
    OpaCommand,
    allow_env_option,
    as_bundles_option,
    builtins_option,
    cache_option,
    format_option,
    gatekeeper_namespace_option,
    ignore_option,
    rego_version_options,
    strict_option,
)
from regate.cli.output import Record, errors_json, indented_json, show, show_errors, show_warnings
from regate.net import make_host
from regate.policy import Policy
from regate.rego.builtins.custom import load_builtins
from regate.rego.errors import RegoError
from regate.rego.syntax.nodes import RegoVersion


@click.command("check", cls=OpaCommand)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@format_option
@click.option(
    "-m", "--max-errors", default=10, show_default=True, help="Errors to show; 0 shows them all."
)
@as_bundles_option
@strict_option
@builtins_option
@cache_option
@allow_env_option
@gatekeeper_namespace_option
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
    cache: Cache | None,
    allow_env: tuple[str, ...],
    gatekeeper_namespace: str,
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
            cache=cache,
        )
        custom, host = load_builtins(builtins), make_host(allowed_env=allow_env)
        policy = Policy.from_modules(
            sources.modules, data=sources.data, strict=strict, builtins=custom, host=host, lazy=True
        )
        of_admission = _check_resources(
            sources, builtins=custom, host=host, gatekeeper_namespace=gatekeeper_namespace
        )
    except RegoError as error:
        if form == "json":
            _show_json("errors", error.errors[: max_errors if max_errors > 0 else None])
        else:
            show_errors(error.errors, limit=max_errors)
        sys.exit(1)
    warnings = [
        *sources.warnings,
        *policy.warnings(),
        *of_admission,
        *(_read_as_v0(sources) if strict and rego_version is None else ()),
    ]
    if form == "pretty":
        show_warnings(warnings, in_full=True)
    elif warnings:
        _show_json("warnings", warnings)


def _check_resources(sources: Sources, **options: Any) -> list[RegoError]:
    """Raises the errors of the Kubernetes objects, and returns their warnings."""
    if not sources.resources:
        return []
    from regate.admission import compile_resources  # slow to import
    from regate.admission.review.omissions import cluster_warnings

    policy = compile_resources(
        sources.resources, modules=sources.modules, lazy=True, cache=sources.cache, **options
    )
    return [*policy.warnings, *policy.exceptions.expiry_warnings(), *cluster_warnings(policy)]


def _read_as_v0(sources: Sources) -> Iterator[RegoError]:
    manifests = (bundle.manifest for bundle in sources.bundles)
    if not any(each.rego_version == 0 or each.file_rego_versions for each in manifests):
        for module in (each for each in sources.modules if each.version == 0):
            message = "this file is Rego v0, which OPA refuses without --v0-compatible"
            yield RegoError("rego_version_warning", message, module.location)


def _show_json(field: str, errors: Sequence[RegoError]) -> None:
    show(indented_json(Record({field: errors_json(errors)})), err=True)
