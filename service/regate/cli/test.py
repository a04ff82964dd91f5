"""`regate test`: run the tests of policies."""

import json
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

import click

from regate.authoring.discovery import RegoTest, discover
from regate.authoring.reports import json_report, pretty_report
from regate.authoring.results import Result, Verdict
from regate.authoring.runner import Runner
from regate.bundles import load_sources
from regate.cache import Cache
from regate.cli.options import (
    Duration,
    OpaCommand,
    as_bundles_option,
    builtins_option,
    cache_option,
    engine_option,
    host_options,
    ignore_option,
    rego_version_options,
)
from regate.cli.output import show, show_errors, show_message, show_warnings
from regate.compat.errors import CompatError
from regate.net import make_host
from regate.policy import Policy
from regate.rego.builtins.custom import load_builtins
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options
from regate.rego.syntax.nodes import RegoVersion

if TYPE_CHECKING:
    from regate.authoring.coverage import Coverage

_COULD_NOT_RUN, _FAILED = 1, 2
_DEFAULT_TIMEOUT = 5.0


@click.command("test", cls=OpaCommand)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("-v", "--verbose", is_flag=True, help="Also list the tests that pass.")
@click.option("-r", "--run", "pattern", metavar="REGEX", help="Run only the tests that match.")
@click.option(
    "-f",
    "--format",
    "form",
    type=click.Choice(["pretty", "json"]),
    default="pretty",
    show_default=True,
)
@click.option("-c", "--coverage", is_flag=True, help="Report the lines that tests reach, as JSON.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 100),
    default=0,
    metavar="PERCENT",
    help="Report coverage, and exit with 2 if it is less than this.",
)
@click.option("--timeout", type=Duration(), default=0, help="The limit for each test. Default: 5s.")
@click.option("--count", type=click.IntRange(min=1), default=1, help="Repeat the run.")
@click.option("-z", "--exit-zero-on-skipped", is_flag=True, help="Let todo_ tests pass the run.")
@click.option("--fail-on-empty", is_flag=True, help="Exit with 1 if no test was run.")
@click.option("-m", "--max-errors", default=10, help="Compile errors to show; 0 shows them all.")
# For scripts written for OPA. Values are always shown, and tests run one at a time.
@click.option("--var-values", is_flag=True, hidden=True, expose_value=False)
@click.option("-p", "--parallel", type=int, hidden=True, expose_value=False)
@as_bundles_option
@host_options
@builtins_option
@cache_option
@ignore_option
@rego_version_options
@engine_option
def test(
    *,
    paths: tuple[str, ...],
    verbose: bool,
    pattern: str | None,
    form: str,
    coverage: bool,
    threshold: float,
    timeout: float,
    count: int,
    exit_zero_on_skipped: bool,
    fail_on_empty: bool,
    max_errors: int,
    as_bundles: bool,
    allow_host: tuple[str, ...],
    allow_env: tuple[str, ...],
    builtins: tuple[str, ...],
    cache: Cache | None,
    ignore: tuple[str, ...],
    rego_version: RegoVersion | None,
    engine: str,
) -> None:
    """Run the rules whose names start with test_.

    \b
        regate test policies -v

    Exits with 2 if a test fails or is skipped, and with 1 if the tests could not be run.
    """
    loose, bundles = ((), paths) if as_bundles else (paths, ())
    try:
        sources = load_sources(
            loose, bundles, rego_version=rego_version, ignore=ignore, cache=cache
        )
        modules, tests = discover(sources.modules)
        policy = Policy.from_modules(
            modules,
            data=sources.data,
            lazy=True,
            engine=engine,
            builtins=load_builtins(builtins),
            host=make_host(allowed_hosts=allow_host or None, allowed_env=allow_env),
        )
    except RegoError as error:
        show_errors(error.errors, limit=max_errors)
        sys.exit(_COULD_NOT_RUN)
    show_warnings([*sources.warnings, *policy.warnings(traps=False)])
    tests = _matching(tests, pattern) if pattern else tests
    if fail_on_empty and not tests:
        _stop("no tests were run", _COULD_NOT_RUN)

    policy.prepare(each.keys for each in tests if not each.is_todo)
    options = Options(timeout=timeout or _DEFAULT_TIMEOUT)
    runner = Runner(policy, options)
    for _ in range(count):
        results = [runner.run(each) for each in tests]
        broken = [r for r in results if r.verdict in (Verdict.FAIL, Verdict.ERROR)]
        if not (coverage or threshold):
            _show_results(results, form, verbose)
        elif broken:
            _show_results(broken, "pretty", verbose)
            _stop("coverage is reported only when every test passes", _COULD_NOT_RUN)
        else:
            from regate.authoring.coverage import Coverage

            _show_coverage(Coverage(policy, tests, options), threshold, verbose)
        if broken or (any(each.is_todo for each in tests) and not exit_zero_on_skipped):
            sys.exit(_FAILED)


def _matching(tests: Sequence[RegoTest], pattern: str) -> list[RegoTest]:
    from regate.compat.regex import compile_matcher  # only `--run` needs it

    try:
        matches = compile_matcher(pattern)
    except CompatError as error:
        _stop(f"--run: {error}", _COULD_NOT_RUN)
    return [each for each in tests if matches(each.path)]


def _show_results(results: Sequence[Result], form: str, verbose: bool) -> None:
    if form == "json":
        _show_json(json_report(results))
    else:
        for line in pretty_report(results, verbose=verbose):
            show(line)


def _show_coverage(coverage: "Coverage", threshold: float, verbose: bool) -> None:
    if coverage.percent < threshold:
        shortfall = f"got {coverage.percent:.2f} instead of {threshold:.2f}"
        gaps = "\n\t".join(["\nLines not covered:", *coverage.gaps()]) if verbose else ""
        _stop(f"Code coverage threshold not met: {shortfall}{gaps}", _FAILED)
    _show_json(coverage.as_json())


def _show_json(report: object) -> None:
    show(json.dumps(report, indent=2, ensure_ascii=False))


def _stop(message: str, status: int) -> NoReturn:
    show_message(message)
    sys.exit(status)
