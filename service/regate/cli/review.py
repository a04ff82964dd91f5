"""`regate review`: judge manifests without a cluster."""

import sys
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from textwrap import indent

import click

from regate.admission import compile_admission
from regate.admission.offline.manifests import read_manifests
from regate.admission.offline.reports import as_json, as_sarif, title
from regate.admission.offline.reviewing import Rehearsal, Reviewed
from regate.bundles import BundleError, read_bundle
from regate.cli.options import (
    Duration,
    builtins_option,
    engine_option,
    host_options,
    ignore_option,
)
from regate.cli.output import show, show_errors
from regate.cli.reporting import counted, printable, show_json
from regate.host import make_host
from regate.rego.builtins.custom import load_builtins
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options

_MARGIN = " " * 10
_ACTIONS = ["deny", "warn", "dryrun"]
_NOUNS = {
    "deny": "denial",
    "warn": "warning",
    "dryrun": "dry-run violation",
    "ignored": "ignored failure",
}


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
@click.option(
    "-o",
    "--output",
    type=click.Choice(["pretty", "json", "sarif"]),
    default="pretty",
    show_default=True,
)
@click.option(
    "-n", "--namespace", default="default", show_default=True, help="For objects that name none."
)
@click.option(
    "--fail-on",
    type=click.Choice(_ACTIONS),
    default="deny",
    show_default=True,
    help="The mildest action that makes the exit status 1.",
)
@click.option(
    "--timeout", type=Duration(), default="5s", show_default=True, help="For each object."
)
@click.option("--explain", is_flag=True, help="Show the Rego behind each violation.")
@engine_option
@builtins_option
@host_options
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
    engine: str,
    builtins: tuple[str, ...],
    allow_host: tuple[str, ...],
    allow_env: tuple[str, ...],
    ignore: tuple[str, ...],
) -> None:
    """Judge Kubernetes manifests, with no cluster.

    A FILE is YAML or JSON, a folder of them, or - for standard input. Exits with 1 if something
    would be denied, and with 2 if the review could not run.
    """
    try:
        policy = compile_admission(
            [read_bundle(path, ignore=ignore) for path in bundles],
            builtins=load_builtins(builtins),
            host=make_host(allowed_hosts=allow_host or None, allowed_env=allow_env),
            engine=engine,
        )
        if not (resources := read_manifests(files)):
            raise BundleError(", ".join(files), "no Kubernetes object to review")
        options = Options(timeout=timeout) if timeout else Options()
        rehearsal = Rehearsal(
            policy, resources, namespace=namespace, options=options, explain=explain
        )
        reviews = list(rehearsal.review())
    except RegoError as error:
        show_errors(error.errors)
        sys.exit(2)
    actions = Counter(finding.violation.action for each in reviews for finding in each.findings)
    if output == "pretty":
        _show_report(reviews, actions)
    else:
        show_json(as_json(reviews) if output == "json" else as_sarif(reviews))
    sys.exit(1 if actions.keys() & _ACTIONS[: _ACTIONS.index(fail_on) + 1] else 0)


def _show_report(reviews: Sequence[Reviewed], actions: Counter[str]) -> None:
    for reviewed in reviews:
        if not reviewed.findings:
            continue
        show(printable(f"{reviewed.resource.file}:{reviewed.resource.line}: {title(reviewed)}"))
        for explanation, findings in groupby(reviewed.findings, attrgetter("explanation")):
            for finding in findings:
                aside = " (in its Pod)" if finding.judged.generated else ""
                line = f"  {finding.violation.action:<7} {finding.violation}{aside}"
                show(printable(line, indent=len(_MARGIN)))
            if explanation:
                show(indent(explanation.text(summary=False), _MARGIN))
        show("")
    totals = [counted(actions[action], noun) for action, noun in _NOUNS.items() if actions[action]]
    show(f"{counted(len(reviews), 'object')} reviewed: {', '.join(totals) or 'no violations'}")
