"""`regate verify`: run Gatekeeper's test suites."""

import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial

import click

from regate.admission import compile_resources
from regate.admission.offline.suites import Outcome, SuiteRunner, find_suites, read_selector
from regate.cache import Cache
from regate.cli.admission_flags import AdmissionFlags, admission_flags, provider_options
from regate.cli.cases import CI_FORMATS, Case, could_not_run, show_cases, show_fatal
from regate.cli.options import (
    builtins_option,
    cache_option,
    engine_option,
    host_options,
    timeout_option,
)
from regate.cli.output import show, show_message
from regate.cli.reporting import counted, printable
from regate.compat.errors import CompatError
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options

_TOTALS = {"pass": "passed", "fail": "failed", "error": "could not run", "skip": "skipped"}
_NO_CASE = "there is no case to run"


@click.command("verify")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option(
    "-r",
    "--run",
    default="",
    metavar="REGEX",
    help="Only tests or cases of this name, or TEST//CASE.",
)
@click.option("-v", "--verbose", is_flag=True, help="List the cases that pass, too.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["pretty", *CI_FORMATS]),
    default="pretty",
    show_default=True,
)
@timeout_option("case")
@engine_option
@builtins_option
@cache_option
@host_options
@provider_options
@admission_flags
def verify(
    *,
    paths: tuple[str, ...],
    run: str,
    verbose: bool,
    output: str,
    timeout: float,
    engine: str,
    flags: AdmissionFlags,
    cache: Cache | None,
) -> None:
    """Run Gatekeeper's suite.yaml files.

    A PATH is a suite, or a folder to search. Exits with 1 if a case fails, and with 2 if one
    could not run.
    """
    try:
        runner = SuiteRunner(
            compile=partial(
                compile_resources,
                **flags.compile_options,
                engine=engine,
                lazy=True,
                cache=cache and cache.apart_from(paths),
            ),
            options=Options(timeout=timeout),
            selects=read_selector(run),
        )
        suites = [suite for path in paths for suite in find_suites(path)]
    except CompatError as error:
        raise click.BadParameter(str(error), param_hint="--run") from None
    except RegoError as error:
        show_fatal(error.errors, output)
        sys.exit(2)
    totals: Counter[str] = Counter()
    cases: list[Case] = []
    for suite in suites:
        outcomes = list(runner.run(suite))
        totals.update(outcome.status for outcome in outcomes)
        cases += (_case(suite.file, outcome) for outcome in outcomes)
        if output == "pretty":
            _show_suite(suite.file, outcomes, verbose)
    if output in CI_FORMATS:
        show_cases(cases or [could_not_run(_NO_CASE)], output)
    if not totals:
        show_message(f"error: {_NO_CASE}")
        sys.exit(2)
    parts = [f"{totals[status]} {words}" for status, words in _TOTALS.items() if totals[status]]
    ran = f"{counted(totals.total(), 'case')} in {counted(len(suites), 'suite')}"
    show(f"{ran}: {', '.join(parts)}", err=output == "junit")
    sys.exit(2 if totals["error"] else 1 if totals["fail"] else 0)


def _case(file: str, outcome: Outcome) -> Case:
    message = "\n".join(outcome.remarks) or _TOTALS[outcome.status]
    return Case(file, outcome.name, outcome.status, message, file, outcome.line)


def _show_suite(file: str, outcomes: Sequence[Outcome], verbose: bool) -> None:
    faulty = [outcome for outcome in outcomes if outcome.status in ("fail", "error")]
    if outcomes:
        show(printable(f"{'FAIL' if faulty else 'ok':<5}{file}"))
    for outcome in outcomes if verbose else faulty:
        lines = (f"  {outcome.status.upper():<6}{outcome.name}", *outcome.remarks)
        show(printable("\n".join(lines), indent=8))
