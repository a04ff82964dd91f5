"""`regate audit`: list what already violates policy in a cluster."""

import sys
from collections.abc import Sequence
from contextlib import closing

import click

from regate.admission import AdmissionPolicy
from regate.admission.offline.audit import Audit
from regate.admission.review.omissions import cluster_warnings
from regate.bundles import BundleError
from regate.cli.admission_flags import AdmissionFlags, admission_options
from regate.cli.cases import show_fatal
from regate.cli.changes import ChangeReport
from regate.cli.findings import Report, report_options, show_findings
from regate.cli.options import cluster_options, engine_option, timeout_option
from regate.cli.output import show_errors, show_message, show_warnings
from regate.cli.reporting import counted, printable
from regate.kube.client import PAGE_SIZE, ClusterClient
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options
from regate.replay.audits import changes_among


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
    "--candidate",
    "candidates",
    multiple=True,
    metavar="BUNDLE",
    help="List what would change if these bundles took the place of all those of --policy.",
)
@cluster_options
@report_options
@click.option(
    "--failed-open/--no-failed-open",
    default=True,
    show_default=True,
    help="Also list the pods admitted without their image verifier. Not with --candidate.",
)
@click.option(
    "--page-size",
    type=click.IntRange(1),
    default=PAGE_SIZE,
    show_default=True,
    help="Objects to fetch at a time.",
)
@timeout_option("object")
@engine_option
@admission_options
def audit(
    *,
    bundles: tuple[str, ...],
    candidates: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    output: str,
    fail_on: str,
    failed_open: bool,
    page_size: int,
    timeout: float,
    engine: str,
    flags: AdmissionFlags,
) -> None:
    """List what already violates policy in a cluster.

    Exits with 1 if it finds something, and with 2 if any part of the audit could not run.

    With --candidate, it lists the objects that the two policies judge differently. It then exits
    with 1 if a finding would come or go, or a check could not be made.
    """
    try:
        policies = [
            _checked(flags.load(paths, engine=engine), paths)
            for paths in (bundles, candidates)
            if paths
        ]
        options = Options(timeout=timeout)
        # A pod's mark is the same under any policy, so it has no place in a comparison.
        marks = failed_open and not candidates
        with closing(ClusterClient.connect(kubeconfig, context=context)) as client:
            runs = [
                Audit(client, policy, options=options, page_size=page_size, failed_open=marks)
                for policy in policies
            ]
            if candidates:
                status = _compare(runs[0], runs[1], output, fail_on)
            else:
                status = _list(runs[0], output, fail_on)
    except RegoError as error:
        show_fatal(error.errors, output)
        sys.exit(2)
    idle = (f"{each.kind} {each.name}" for run in runs for each in run.idle_constraints())
    for name in dict.fromkeys(idle):
        show_message(printable(f"warning: {name} matches no kind that is stored"))
    if runs[0].errors:
        show_errors(runs[0].errors)
    sys.exit(status)


def _checked(policy: AdmissionPolicy, paths: Sequence[str]) -> AdmissionPolicy:
    if not policy.constraints:
        raise BundleError(", ".join(paths), "no constraint to audit with")
    show_warnings(cluster_warnings(policy))
    return policy


def _list(run: Audit, output: str, fail_on: str) -> int:
    reviews = []
    for reviewed in run.findings():
        reviews.append(reviewed)
        if output == "pretty":
            show_findings(reviewed)
    report = Report(reviews, fail_on, errors=run.errors, has_files=False)
    report.finish(output, f"{counted(run.count, 'object')} audited")
    return report.exit_status()


def _compare(current: Audit, candidate: Audit, output: str, fail_on: str) -> int:
    changes = changes_among(current.beside(candidate))
    report = ChangeReport(changes, current.count, fail_on, current.errors)
    report.show(output)
    return report.exit_status()
