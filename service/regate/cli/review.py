"""`regate review`: judge manifests without a cluster."""

import sys

import click

from regate.admission.offline.manifests import read_manifests
from regate.admission.offline.reviewing import Rehearsal
from regate.bundles import BundleError
from regate.cache import Cache
from regate.cli.findings import exit_status, finish_report, report_options, show_findings
from regate.cli.loading import load_admission, provider_settings
from regate.cli.options import (
    Duration,
    builtins_option,
    cache_option,
    engine_option,
    gatekeeper_namespace_option,
    host_options,
    ignore_option,
    provider_options,
)
from regate.cli.output import show_errors, show_warnings
from regate.cli.reporting import counted
from regate.net import make_host
from regate.rego.builtins.custom import load_builtins
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options


@click.command("review")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "-p",
    "--policy",
    "bundles",
    multiple=True,
    required=True,
    metavar="BUNDLE",
    help="A bundle of templates, constraints and mutators.",
)
@report_options
@click.option(
    "-n", "--namespace", default="default", show_default=True, help="For objects that name none."
)
@click.option(
    "--timeout", type=Duration(), default="5s", show_default=True, help="For each object."
)
@click.option("--explain", is_flag=True, help="Show the Rego behind each violation.")
@click.option(
    "--mutate/--no-mutate", default=True, help="Apply the mutators first, as a cluster does."
)
@engine_option
@builtins_option
@cache_option
@host_options
@provider_options
@gatekeeper_namespace_option
@ignore_option
def review(
    *,
    files: tuple[str, ...],
    bundles: tuple[str, ...],
    output: str,
    namespace: str,
    fail_on: str,
    timeout: float,
    explain: bool,
    mutate: bool,
    engine: str,
    builtins: tuple[str, ...],
    cache: Cache | None,
    allow_host: tuple[str, ...],
    allow_env: tuple[str, ...],
    provider_cert: str | None,
    provider_key: str | None,
    gatekeeper_namespace: str,
    ignore: tuple[str, ...],
) -> None:
    """Judge Kubernetes manifests, with no cluster.

    A FILE is YAML or JSON, a folder of them, or - for standard input. Exits with 1 if it finds
    something, and with 2 if the review could not run.
    """
    try:
        policy = load_admission(
            bundles,
            ignore,
            gatekeeper_namespace=gatekeeper_namespace,
            builtins=load_builtins(builtins),
            host=make_host(allowed_hosts=allow_host or None, allowed_env=allow_env),
            engine=engine,
            providers=provider_settings(provider_cert, provider_key),
            lazy=True,
            cache=cache,
        )
        passed_over: list[RegoError] = []
        resources = read_manifests(files, passed_over.append)
        show_warnings(passed_over)
        if not resources:
            raise BundleError(", ".join(files), "no Kubernetes object to review")
        options = Options(timeout=timeout or float("inf"))
        rehearsal = Rehearsal(
            policy, resources, namespace=namespace, options=options, explain=explain, mutate=mutate
        )
        show_warnings(rehearsal.warnings())
        reviews = list(rehearsal.review())
    except RegoError as error:
        show_errors(error.errors)
        sys.exit(2)
    for reviewed in reviews:
        if reviewed.findings and output == "pretty":
            show_findings(reviewed, f"{reviewed.resource.file}:{reviewed.resource.line}: ")
    finish_report(reviews, output, f"{counted(len(reviews), 'object')} reviewed")
    sys.exit(exit_status(reviews, fail_on))
