"""What a command tells a CI system. Each command makes cases, and each format has one writer."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from regate.bundles import BundleError
from regate.cli.output import show, show_errors
from regate.rego.errors import RegoError

CI_FORMATS = ("junit", "github")

Status: TypeAlias = Literal["pass", "fail", "error", "skip"]
Level: TypeAlias = Literal["error", "warning", "notice"]

_LEVELS: dict[Status, Level] = {"fail": "error", "error": "error", "skip": "notice"}


class Case(NamedTuple):
    """Its texts are as users wrote them. The writers escape them."""

    suite: str
    name: str
    status: Status
    message: str = ""
    file: str = ""
    line: int = 0
    level: Level | None = None  # of its annotation, if not the one that goes with the status
    annotated: bool = True
    printed: str = ""
    seconds: float | None = None

    @property
    def annotation_level(self) -> Level | None:
        return (self.level or _LEVELS.get(self.status)) if self.annotated else None


def show_cases(cases: Iterable[Case], form: str) -> None:
    if form == "junit":
        from regate.cli.junit import junit_report

        show(junit_report(cases))
    else:
        from regate.cli.github import annotations

        for line in annotations(cases):
            show(line)


def could_not_run(message: str, file: str = "", line: int = 0) -> Case:
    return Case("regate", "could not run", "error", message, file, line)


def error_cases(errors: Iterable[RegoError]) -> Iterator[Case]:
    for error in errors:
        file, line = "", 0
        if isinstance(error, BundleError):
            file, line = error.file, error.line or 0
        elif error.location:
            file, line = error.location.file, error.location.row
        yield could_not_run(error.describe(), file, line)


def show_fatal(errors: Sequence[RegoError], form: str, *, limit: int = 0) -> None:
    """A CI system gets the errors too, so that its report is neither missing nor clean."""
    show_errors(errors, limit=limit)
    if form in CI_FORMATS:
        show_cases(error_cases(errors), form)
