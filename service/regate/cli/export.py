"""`regate export`: print what the API server needs in order to enforce a bundle."""

import sys
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO

import click

from regate.admission import AdmissionPolicy
from regate.admission.export import (
    Installation,
    chart_values,
    export_vap,
    webhook_configurations,
    webhook_gaps,
    webhook_notes,
)
from regate.admission.review.omissions import cluster_warnings
from regate.bundles import BundleError
from regate.cli.admission_flags import AdmissionFlags, admission_flags
from regate.cli.options import (
    builtins_option,
    gatekeeper_namespace_option,
    given_params,
    ignore_option,
)
from regate.cli.output import exit_on_error, show, show_message, show_warnings
from regate.cli.reporting import printable, show_json
from regate.compat.pem import holds_only_certificates
from regate.rego.values import Object
from regate.rego.values.yaml_codec import encode_yaml
from regate.server.settings.parsers import parse_namespace_glob

_DEFAULT = Installation()
_OF_THE_POLICY = ("bundles", "output", "builtins", "ignore", "gatekeeper_namespace")


def _common_options(command: Callable[..., None]) -> Callable[..., None]:
    bundles = click.argument("bundles", nargs=-1, required=True, metavar="BUNDLE...")
    excluded = click.option(
        "--exclude-namespace",
        "excluded",
        multiple=True,
        metavar="NAME",
        callback=_namespace_globs,
        help="Leave this namespace alone. The name may have a * at either end.",
    )
    loading = builtins_option(gatekeeper_namespace_option(ignore_option(admission_flags(command))))
    return bundles(excluded(loading))


def _namespace_globs(_ctx: click.Context, _param: click.Parameter, names: tuple[str, ...]) -> Any:
    for name in names:
        try:
            parse_namespace_glob(name)
        except ValueError as error:
            raise click.BadParameter(f"{name!r} {error}") from None
    return names


def _https(_ctx: click.Context, _param: click.Parameter, url: str | None) -> str:
    if url and not url.startswith("https://"):
        raise click.BadParameter("the API server calls only https:// URLs")
    return url or ""


def _authorities(_ctx: click.Context, _param: click.Parameter, file: BinaryIO | None) -> str:
    if file is None:
        return ""
    pem = file.read()
    if not holds_only_certificates(pem):
        raise click.BadParameter(f"{file.name} must hold PEM certificates and nothing else")
    return b64encode(pem).decode()


@click.group("export")
def export() -> None:
    """Print what Kubernetes needs to enforce policy."""


@export.command("webhooks")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["yaml", "json", "helm-values"]),
    default="yaml",
    show_default=True,
)
@click.option(
    "--name",
    default=_DEFAULT.name,
    show_default=True,
    help="Of Regate's Service, and of the configurations.",
)
@click.option(
    "-n", "--namespace", default=_DEFAULT.namespace, show_default=True, help="Where Regate runs."
)
@click.option("--url", callback=_https, help="Regate's address, if it is not behind a Service.")
@click.option(
    "--ca-file",
    "ca_bundle",
    type=click.File("rb"),
    callback=_authorities,
    help="The authority that signed Regate's certificate.",
)
@click.option(
    "--failure-policy",
    type=click.Choice(["Fail", "Ignore"]),
    default=_DEFAULT.failure_policy,
    show_default=True,
    help="What the API server does when Regate does not answer.",
)
@click.option(
    "--timeout-seconds",
    type=click.IntRange(1, 30),
    default=_DEFAULT.timeout_seconds,
    show_default=True,
)
@click.option("--judge-kube-system", is_flag=True, help="Send what happens in kube-system too.")
@_common_options
def webhooks(
    *,
    bundles: tuple[str, ...],
    output: str,
    name: str,
    namespace: str,
    url: str,
    ca_bundle: str,
    failure_policy: str,
    timeout_seconds: int,
    judge_kube_system: bool,
    excluded: tuple[str, ...],
    flags: AdmissionFlags,
) -> None:
    """Print the webhook configurations that a bundle needs.

    They name only what the policy judges, and leave out leases, kube-system and Regate's own
    namespace. With `-o helm-values`, print the chart's webhook and RBAC rules instead.
    """
    if output == "helm-values":
        _refuse_settings_of_the_chart()
    policy = _load(bundles, flags, allow_cel_only=False)
    show_warnings(cluster_warnings(policy))
    installation = Installation(
        name=name,
        namespace=namespace,
        url=url,
        ca_bundle=ca_bundle,
        excluded_namespaces=excluded,
        judges_kube_system=judge_kube_system,
        failure_policy=failure_policy,
        timeout_seconds=timeout_seconds,
    )
    with exit_on_error(2):
        configurations = webhook_configurations(policy, installation)
    for note in (*webhook_gaps(policy, configurations), *webhook_notes(policy, installation)):
        show_message(printable(f"warning: {note}"))
    if output == "helm-values":
        show(encode_yaml(chart_values(policy)).removesuffix("\n"))
    else:
        _show_objects(configurations, output)


@export.command("vap")
@click.option(
    "-o", "--output", type=click.Choice(["yaml", "json"]), default="yaml", show_default=True
)
@click.option("--from-rego", is_flag=True, help="Translate the Rego of templates that have no CEL.")
@click.option("--strict", is_flag=True, help="Exit with 1 if any constraint is left out.")
@_common_options
def vap(
    *,
    bundles: tuple[str, ...],
    output: str,
    from_rego: bool,
    strict: bool,
    excluded: tuple[str, ...],
    flags: AdmissionFlags,
) -> None:
    """Print ValidatingAdmissionPolicies and their bindings.

    The API server enforces them without Regate. A constraint can be exported if its template
    carries CEL or, with --from-rego, if its Rego has an exact equivalent in CEL. Each of the
    others is named on standard error.
    """
    policy = _load(bundles, flags, allow_cel_only=True)
    exported = export_vap(policy, from_rego=from_rego, excluded_namespaces=excluded)
    for constraint, reason in exported.skipped:
        show_message(printable(f"not exported: {constraint.kind} {constraint.name}: {reason}"))
    for note in exported.notes:
        show_message(printable(f"warning: {note}"))
    _show_objects(exported.objects, output)
    sys.exit(1 if strict and exported.skipped else 0)


@export.command("crds")
@click.option(
    "-o", "--output", type=click.Choice(["yaml", "json"]), default="yaml", show_default=True
)
@click.option(
    "--reports/--no-reports",
    default=True,
    show_default=True,
    help="Leave out the definitions of PolicyReports, if another tool installs them.",
)
def crds(*, output: str, reports: bool) -> None:
    """Print the CustomResourceDefinitions that `serve --controller` needs.

    The controller makes the definition of each kind of constraint itself.
    """
    from regate.controller.crds import base_definitions

    _show_objects(base_definitions(reports=reports), output)


def _refuse_settings_of_the_chart() -> None:
    context = click.get_current_context()
    given = given_params(context).difference(_OF_THE_POLICY)
    for param in context.command.params:
        if param.name in given:
            raise click.UsageError(f"{param.opts[-1]} has no effect here: set it in the chart")


def _load(
    bundles: Sequence[str], flags: AdmissionFlags, *, allow_cel_only: bool
) -> AdmissionPolicy:
    with exit_on_error(2):
        policy = flags.load(bundles, allow_cel_only=allow_cel_only)
        if policy.is_empty:
            raise BundleError(", ".join(bundles), "no constraint or mutator to export")
    return policy


def _show_objects(objects: list[Object], output: str) -> None:
    if not objects:
        raise click.ClickException("nothing could be exported")
    if output == "json":
        show_json({"apiVersion": "v1", "kind": "List", "items": objects})
    else:
        show("---\n".join(map(encode_yaml, objects)).removesuffix("\n"))
