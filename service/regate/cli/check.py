"""`regate check`: compile policies and report what is wrong with them."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from regate.bundles import Sources, load_sources
from regate.cache import Cache
from regate.cli.checks import Checks, check_options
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
    wrong_usage,
)
from regate.cli.output import Record, errors_json, indented_json, show, show_errors, show_warnings
from regate.net import make_host
from regate.policy import Policy
from regate.rego.errors import RegoError, raise_all
from regate.rego.syntax.nodes import Module, RegoVersion

if TYPE_CHECKING:
    from regate.rego.typecheck.types import Type

_SCHEMA_WARNING = "rego_schema_warning"
_VERSION_WARNING = "rego_version_warning"


@click.command("check", cls=OpaCommand)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@format_option
@click.option(
    "-m", "--max-errors", default=10, show_default=True, help="Errors to show; 0 shows them all."
)
@click.option("--gateway", is_flag=True, help="Check what rules read of a gateway's input.")
@click.option("--v0-v1", is_flag=True, help="Demand Rego that is both valid v0 and valid v1.")
@click.option("--rego-v1", is_flag=True, hidden=True)  # OPA's older name for that
@check_options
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
    gateway: bool,
    v0_v1: bool,
    rego_v1: bool,
    checks: Checks,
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
    if gateway and checks.schema_path and not os.path.isdir(checks.schema_path):
        raise wrong_usage("--gateway and -s with one file both describe the input: give only one")
    if both_versions := v0_v1 or rego_v1:
        rego_version = 1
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
        of_versions = _check_versions(sources) if both_versions else []
        custom, host = checks.builtins(builtins), make_host(allowed_env=allow_env)
        policy = Policy.from_modules(
            sources.modules, data=sources.data, strict=strict, builtins=custom, host=host, lazy=True
        )
        of_admission, packs = _check_resources(
            sources, checks, builtins=custom, host=host, gatekeeper_namespace=gatekeeper_namespace
        )
        checks.check_version(sources, 0 if both_versions else rego_version)
        checks.check_capabilities(policy)
        checks.check_schemas(policy, input_of=_gateway_input(packs) if gateway else None)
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
        *of_versions,
        *_unused_schemas(policy, checks.schema_path),
        *(_read_as_v0(sources) if strict and rego_version is None else ()),
    ]
    if form == "pretty":
        show_warnings(warnings, in_full=True)
    elif warnings:
        _show_json("warnings", warnings)


def _check_resources(
    sources: Sources, checks: Checks, **options: Any
) -> tuple[list[RegoError], set[Module]]:
    """Raises the errors of the Kubernetes objects. Returns their warnings, and packs' modules."""
    if not sources.resources:
        return [], set()
    from regate.admission import compile_resources  # slow to import
    from regate.admission.model.parameter_reads import parameter_warnings
    from regate.admission.review.omissions import cluster_warnings

    policy = compile_resources(
        sources.resources, modules=sources.modules, lazy=True, cache=sources.cache, **options
    )
    warnings = [*policy.warnings, *policy.exceptions.expiry_warnings(), *cluster_warnings(policy)]
    for template in policy.templates.values():
        if template.rules:
            checks.check_capabilities(template.rules.policy, syntax=False)
        warnings += parameter_warnings(template)
    return warnings, {module for template in policy.templates.values() for module in template.pack}


def _gateway_input(packs: set[Module]) -> "Callable[[Module], Type | None]":
    """Packs and the `system` packages are given other inputs."""
    from regate.fronts.gateway.input_type import input_type

    kind = input_type()
    return lambda module: None if module.package[0] == "system" or module in packs else kind


def _check_versions(sources: Sources) -> list[RegoError]:
    """As in OPA, a file may be of the one version that its manifest states. That is a warning."""
    from regate.rego.restrictions.syntax import other_version_errors

    stated = {
        module
        for bundle in sources.bundles
        if bundle.manifest.rego_version is not None or bundle.manifest.file_rego_versions
        for module in bundle.modules
    }
    raise_all(
        [e for each in sources.modules if each not in stated for e in other_version_errors(each)]
    )
    message = "this file is not both Rego v0 and v1, and passes as its manifest states a version"
    return [
        RegoError(_VERSION_WARNING, message, module.location)
        for module in sources.modules
        if module in stated and any(other_version_errors(module))
    ]


def _unused_schemas(policy: Policy, path: str | None) -> Iterator[RegoError]:
    """An annotation that names a schema, and a folder of schemas, do nothing without each other."""
    blocks = policy.schema_annotations()
    naming = [each for each in blocks if any("schema" in entry for entry in each.fields["schemas"])]
    if naming and not path:
        message = "annotations that name a schema, as this one does, are not checked without -s"
        yield RegoError(_SCHEMA_WARNING, message, naming[0].location, "give -s their folder")
    elif path and not naming and os.path.isdir(path):
        message = f"nothing is checked against {path}, since no annotation names a schema"
        yield RegoError(_SCHEMA_WARNING, message, None, "give -s one file to describe every input")


def _read_as_v0(sources: Sources) -> Iterator[RegoError]:
    manifests = (bundle.manifest for bundle in sources.bundles)
    if not any(each.rego_version == 0 or each.file_rego_versions for each in manifests):
        for module in (each for each in sources.modules if each.version == 0):
            message = "this file is Rego v0, which OPA refuses without --v0-compatible"
            yield RegoError(_VERSION_WARNING, message, module.location)


def _show_json(field: str, errors: Sequence[RegoError]) -> None:
    show(indented_json(Record({field: errors_json(errors)})), err=True)
