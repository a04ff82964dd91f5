"""`regate review`: judge manifests without a cluster."""

import re
import sys

import click

from regate.admission.offline.baseline import known_among, read_baseline
from regate.admission.offline.manifests import read_manifests
from regate.admission.offline.namespaces import NamespaceLabels
from regate.admission.offline.reviewing import Rehearsal
from regate.bundles import BundleError
from regate.cache import Cache
from regate.cli.admission_flags import AdmissionFlags, admission_options
from regate.cli.cases import show_fatal
from regate.cli.findings import Report, report_options, show_findings
from regate.cli.options import cache_option, engine_option, timeout_option
from regate.cli.output import show_warnings
from regate.cli.reporting import counted
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options

_NAME = "[A-Za-z0-9](?:[-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?"
_LABEL = f"((?:[a-z0-9][-.a-z0-9]*/)?{_NAME})=((?:{_NAME})?)"


def _read_labels(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for text in texts:
        if not (label := re.fullmatch(_LABEL, text)):
            raise click.BadParameter(f"{text!r} is not one Kubernetes label, as KEY=VALUE")
        if labels.setdefault(label[1], label[2]) != label[2]:
            raise click.BadParameter(f"{label[1]} is given two values")
    return labels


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
    "--baseline",
    metavar="FILE",
    help="What `-o json` printed earlier. The findings in it do not make the exit status 1.",
)
@click.option("-n", "--namespace", help="For objects that name none.  [default: default]")
@click.option(
    "--namespace-label",
    "labels",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_read_labels,
    help="A label of the Namespace that -n names or, without -n, of all that the objects are in.",
)
@click.option(
    "--chart",
    type=click.Path(exists=True, file_okay=False),
    metavar="FOLDER",
    help="The chart that Helm rendered, so that findings point at the files in it.",
)
@timeout_option("object")
@click.option("--explain", is_flag=True, help="Show the Rego behind each violation.")
@click.option(
    "--mutate/--no-mutate", default=True, help="Apply the mutators first, as a cluster does."
)
@engine_option
@cache_option
@admission_options
def review(
    *,
    files: tuple[str, ...],
    bundles: tuple[str, ...],
    output: str,
    baseline: str | None,
    namespace: str | None,
    labels: dict[str, str],
    chart: str | None,
    fail_on: str,
    timeout: float,
    explain: bool,
    mutate: bool,
    engine: str,
    flags: AdmissionFlags,
    cache: Cache | None,
) -> None:
    """Judge Kubernetes manifests, with no cluster.

    A FILE is YAML or JSON, a folder of them, or - for standard input. Exits with 1 if it finds
    something that is not in the baseline, and with 2 if the review could not run.
    """
    try:
        earlier = None if baseline is None else read_baseline(baseline)
        policy = flags.load(bundles, cache, engine=engine, lazy=True)
        passed_over: list[RegoError] = []
        resources = read_manifests(files, passed_over.append, chart=chart or "")
        show_warnings(passed_over)
        if not resources:
            raise BundleError(", ".join(files), "no Kubernetes object to review")
        options = Options(timeout=timeout)
        rehearsal = Rehearsal(
            policy,
            resources,
            namespace="default" if namespace is None else namespace,
            options=options,
            explain=explain,
            mutate=mutate,
            labels=NamespaceLabels(labels, namespace) if labels else None,
        )
        show_warnings(rehearsal.warnings())
        reviews = list(rehearsal.review())
    except RegoError as error:
        show_fatal(error.errors, output)
        sys.exit(2)
    report = Report(reviews, fail_on, None if earlier is None else known_among(reviews, earlier))
    if output == "pretty":
        for reviewed in report.new():
            show_findings(reviewed, f"{reviewed.resource.file}:{reviewed.resource.line}: ")
    report.finish(output, f"{counted(len(reviews), 'object')} reviewed")
    sys.exit(report.exit_status())
