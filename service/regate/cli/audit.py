"""`regate audit`: list what already violates policy in a cluster."""

import sys
from contextlib import closing

import click

from regate.admission.offline.audit import Audit
from regate.admission.review.omissions import cluster_warnings
from regate.bundles import BundleError
from regate.cli.findings import exit_status, finish_report, report_options, show_findings
from regate.cli.loading import load_admission, provider_settings
from regate.cli.options import (
    Duration,
    builtins_option,
    engine_option,
    gatekeeper_namespace_option,
    host_options,
    ignore_option,
    provider_options,
)
from regate.cli.output import show_errors, show_message, show_warnings
from regate.cli.reporting import counted, printable
from regate.kube.client import PAGE_SIZE, ClusterClient
from regate.net import make_host
from regate.rego.builtins.custom import load_builtins
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options


@click.command("audit")
@click.option(
    "-p",
    "--policy",
    "bundles",
    multiple=True,
    required=True,
    metavar="BUNDLE",
    help="A bundle of templates and constraints.",
)
@click.option(
    "--kubeconfig", metavar="FILE", help="A file, or in-cluster. By default, the one kubectl uses."
)
@click.option("--context", metavar="NAME", help="In place of the kubeconfig's current context.")
@report_options
@click.option(
    "--failed-open/--no-failed-open",
    default=True,
    show_default=True,
    help="Also list the pods that were admitted without their image verifier.",
)
@click.option(
    "--page-size",
    type=click.IntRange(1),
    default=PAGE_SIZE,
    show_default=True,
    help="Objects to fetch at a time.",
)
@click.option(
    "--timeout", type=Duration(), default="5s", show_default=True, help="For each object."
)
@engine_option
@builtins_option
@host_options
@provider_options
@gatekeeper_namespace_option
@ignore_option
def audit(
    *,
    bundles: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    output: str,
    fail_on: str,
    failed_open: bool,
    page_size: int,
    timeout: float,
    engine: str,
    builtins: tuple[str, ...],
    allow_host: tuple[str, ...],
    allow_env: tuple[str, ...],
    provider_cert: str | None,
    provider_key: str | None,
    gatekeeper_namespace: str,
    ignore: tuple[str, ...],
) -> None:
    """List what already violates policy in a cluster.

    Exits with 1 if it finds something, and with 2 if any part of the audit could not run.
    """
    reviews = []
    try:
        policy = load_admission(
            bundles,
            ignore,
            gatekeeper_namespace=gatekeeper_namespace,
            builtins=load_builtins(builtins),
            host=make_host(allowed_hosts=allow_host or None, allowed_env=allow_env),
            engine=engine,
            providers=provider_settings(provider_cert, provider_key),
        )
        if not policy.constraints:
            raise BundleError(", ".join(bundles), "no constraint to audit with")
        show_warnings(cluster_warnings(policy))
        options = Options(timeout=timeout or float("inf"))
        with closing(ClusterClient.connect(kubeconfig, context=context)) as client:
            run = Audit(
                client, policy, options=options, page_size=page_size, failed_open=failed_open
            )
            for reviewed in run.findings():
                reviews.append(reviewed)
                if output == "pretty":
                    show_findings(reviewed)
    except RegoError as error:
        show_errors(error.errors)
        sys.exit(2)
    finish_report(reviews, output, f"{counted(run.count, 'object')} audited")
    for idle in run.idle_constraints():
        show_message(printable(f"warning: {idle.kind} {idle.name} matches no kind that is stored"))
    if run.errors:
        show_errors(run.errors)
        sys.exit(2)
    sys.exit(exit_status(reviews, fail_on))
