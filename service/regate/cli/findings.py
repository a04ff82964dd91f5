"""How `regate review` and `regate audit` report what they find."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from textwrap import indent
from typing import get_args

import click

from regate.admission import Action
from regate.admission.offline.reports import as_json, as_sarif, title
from regate.admission.offline.reviewing import Reviewed
from regate.cli.options import Function
from regate.cli.output import show
from regate.cli.reporting import counted, printable, show_json

_MARGIN = " " * 10
_ACTIONS = get_args(Action)  # the most severe first
_NOUNS = {
    "deny": "denial",
    "warn": "warning",
    "dryrun": "dry-run violation",
    "ignored": "ignored failure",
}


def report_options(command: Function) -> Function:
    output = click.option(
        "-o",
        "--output",
        type=click.Choice(["pretty", "json", "sarif"]),
        default="pretty",
        show_default=True,
    )
    fail_on = click.option(
        "--fail-on",
        type=click.Choice(_ACTIONS),
        default="dryrun",
        show_default=True,
        help="The mildest action that makes the exit status 1.",
    )
    return output(fail_on(command))


def show_findings(reviewed: Reviewed, place: str = "") -> None:
    show(printable(f"{place}{title(reviewed)}"))
    for explanation, findings in groupby(reviewed.findings, attrgetter("explanation")):
        for finding in findings:
            aside = " (in its Pod)" if finding.judged.generated else ""
            line = f"  {finding.violation.action:<7} {finding.violation}{aside}"
            show(printable(line, indent=len(_MARGIN)))
        if explanation:
            show(indent(explanation.text(summary=False), _MARGIN))
    show("")


def finish_report(reviews: Sequence[Reviewed], output: str, judged: str) -> None:
    """The totals of a `pretty` report, after `judged`, or the whole of any other."""
    if output == "pretty":
        actions = _actions(reviews)
        totals = [counted(actions[each], noun) for each, noun in _NOUNS.items() if actions[each]]
        show(f"{judged}: {', '.join(totals) or 'no violations'}")
    else:
        show_json(as_json(reviews) if output == "json" else as_sarif(reviews))


def exit_status(reviews: Sequence[Reviewed], fail_on: str) -> int:
    return 1 if _actions(reviews).keys() & _ACTIONS[: _ACTIONS.index(fail_on) + 1] else 0


def _actions(reviews: Sequence[Reviewed]) -> Counter[str]:
    return Counter(finding.violation.action for each in reviews for finding in each.findings)
