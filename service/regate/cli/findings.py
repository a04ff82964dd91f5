"""How `regate review` and `regate audit` report what they find."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from textwrap import indent

import click

from regate.admission.model.constraints import ACTIONS
from regate.admission.offline.baseline import Known
from regate.admission.offline.reports import as_json, as_sarif, rule_name, title
from regate.admission.offline.reviewing import Finding, Reviewed
from regate.cli.cases import CI_FORMATS, Case, Level, Status, error_cases, show_cases
from regate.cli.options import Function
from regate.cli.output import show, show_message
from regate.cli.reporting import counted, printable, show_json
from regate.rego.errors import RegoError

_MARGIN = " " * 10
_NOUNS = {
    "deny": "denial",
    "warn": "warning",
    "dryrun": "dry-run violation",
    "ignored": "ignored failure",
    "waived": "waived violation",
}
_LEVELS: dict[str, Level] = {"deny": "error", "warn": "warning"}


def report_options(command: Function) -> Function:
    output = click.option(
        "-o",
        "--output",
        type=click.Choice(["pretty", "json", "sarif", *CI_FORMATS]),
        default="pretty",
        show_default=True,
    )
    fail_on = click.option(
        "--fail-on",
        type=click.Choice(ACTIONS),
        default="dryrun",
        show_default=True,
        help="The mildest action that makes the exit status 1.",
    )
    return output(fail_on(command))


def fails(finding: Finding, fail_on: str) -> bool:
    return finding.violation.action in ACTIONS[: ACTIONS.index(fail_on) + 1]


def finding_line(finding: Finding) -> str:
    return f"{finding.violation.action:<7} {_said(finding)}"


def _said(finding: Finding) -> str:
    return f"{finding.violation}{' (in its Pod)' if finding.judged.generated else ''}"


def show_findings(reviewed: Reviewed, place: str = "") -> None:
    show(printable(f"{place}{title(reviewed)}"))
    for explanation, findings in groupby(reviewed.findings, attrgetter("explanation")):
        for finding in findings:
            show(printable(f"  {finding_line(finding)}", indent=len(_MARGIN)))
        if explanation:
            show(indent(explanation.text(summary=False), _MARGIN))
    show("")


def show_as_cases(
    cases: Iterable[Case], errors: Sequence[RegoError], output: str, totals: str
) -> None:
    # Some CI systems take a report with no case for a broken one.
    show_cases([*cases, *error_cases(errors)] or [Case("regate", totals, "pass")], output)
    if output == "github":
        show(totals)


@dataclass(frozen=True, slots=True)
class Report:
    reviews: Sequence[Reviewed]
    fail_on: str
    known: Known | None = None
    errors: Sequence[RegoError] = ()  # of the parts that could not run
    has_files: bool = True  # a cluster's objects have none

    def new(self) -> Iterator[Reviewed]:
        """The objects that have findings beyond the baseline, with only those."""
        for reviewed in self.reviews:
            if findings := [each for each in reviewed.findings if not self._is_known(each)]:
                yield replace(reviewed, findings=findings)

    def finish(self, output: str, judged: str) -> None:
        """The totals of a `pretty` report, after `judged`, or the whole of any other."""
        totals = f"{judged}: {self._totals()}"
        if output == "pretty":
            show(totals)
        elif output == "json":
            show_json(as_json(self.reviews, self.known))
        elif output == "sarif":
            show_json(as_sarif(self.reviews, self.known, self.errors))
        else:
            show_as_cases(self._cases(), self.errors, output, totals)
        if self.known and output not in ("pretty", "github"):
            show_message(totals)

    def exit_status(self) -> int:
        if self.errors:
            return 2
        return int(any(fails(f, self.fail_on) for each in self.new() for f in each.findings))

    def _is_known(self, finding: Finding) -> bool:
        return self.known is not None and finding in self.known

    def _totals(self) -> str:
        actions = Counter(f.violation.action for each in self.new() for f in each.findings)
        new = "new " if self.known else ""
        totals = [
            counted(actions[action], f"{new}{noun}" if action in ACTIONS else noun)
            for action, noun in _NOUNS.items()
            if actions[action]
        ]
        said = ", ".join(totals) or f"no {new}violations"
        return f"{said}; {self.known}" if self.known else said

    def _cases(self) -> Iterator[Case]:
        for reviewed in self.reviews:
            resource = reviewed.resource
            case = Case(reviewed.request.kind.kind, title(reviewed), "pass")
            if self.has_files:
                case = case._replace(suite=resource.file, file=resource.file, line=resource.line)
            if not reviewed.findings:
                yield case
            for finding in reviewed.findings:
                yield self._case(case, finding)

    def _case(self, of_object: Case, finding: Finding) -> Case:
        """It fails only if it makes the exit status 1."""
        violation, is_known = finding.violation, self._is_known(finding)
        status: Status = "skip"
        if fails(finding, self.fail_on) and not is_known:
            status = "error" if violation.failure else "fail"
        label = f"known {violation.action}" if is_known else violation.action
        message = f"{label}: {_said(finding)}"
        if finding.explanation:
            message += f"\n{finding.explanation.text(summary=False)}"
        return of_object._replace(
            name=f"{of_object.name}: {rule_name(finding)}",
            status=status,
            message=message,
            level=_LEVELS.get(violation.action, "notice"),
            annotated=not is_known,  # GitHub shows only the first few of a step
        )
