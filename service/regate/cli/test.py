"""`regate test`: run the tests of policies."""

import json
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NoReturn

import click

from regate.authoring.discovery import RegoTest, discover
from regate.authoring.reports import json_report, pretty_report, pretty_totals
from regate.authoring.results import Case as Key
from regate.authoring.results import Result, Verdict
from regate.authoring.runner import Runner
from regate.cli.cases import CI_FORMATS, Case, could_not_run, show_cases, show_fatal
from regate.cli.measures import TRACE_MODES
from regate.cli.options import Duration, OpaCommand, as_bundles_option, benchmem_option, idle_option
from regate.cli.output import indented_json, show, show_message
from regate.cli.policy_flags import PolicyFlags, policy_options
from regate.cli.watching import watch_option
from regate.compat.errors import CompatError
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options

if TYPE_CHECKING:
    from regate.authoring.coverage import Coverage
    from regate.rego.tracing.events import Mode

_COULD_NOT_RUN, _FAILED = 1, 2
_DEFAULT_TIMEOUT, _BENCHMARK_TIMEOUT = 5.0, 30.0
_NO_TESTS = "no tests were run"


@click.command("test", cls=OpaCommand)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("-v", "--verbose", is_flag=True, help="Also list the tests that pass.")
@click.option("-r", "--run", "pattern", metavar="REGEX", help="Run only the tests that match.")
@click.option(
    "-f",
    "--format",
    "form",
    type=click.Choice(["pretty", "json", "gobench", *CI_FORMATS]),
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
@click.option("--explain", type=click.Choice(TRACE_MODES), help="Trace the tests that fail.")
@click.option("--bench", is_flag=True, help="Repeat each test that passes, and time it.")
@click.option("--sort", type=click.Choice(["none", "duration"]), help="The order of JSON results.")
@click.option("-z", "--exit-zero-on-skipped", is_flag=True, help="Let todo_ tests pass the run.")
@click.option("--fail-on-empty", is_flag=True, help="Exit with 1 if no test was run.")
@click.option("-m", "--max-errors", default=10, help="Compile errors to show; 0 shows them all.")
@click.option("--var-values", is_flag=True, expose_value=False, help="They are always shown.")
@idle_option("-p", "--parallel", why="tests run one at a time", is_flag=False)
@as_bundles_option
@benchmem_option
@watch_option
@policy_options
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
    explain: "Mode | None",
    bench: bool,
    sort: str | None,
    exit_zero_on_skipped: bool,
    fail_on_empty: bool,
    max_errors: int,
    as_bundles: bool,
    flags: PolicyFlags,
) -> None:
    """Run the rules whose names start with test_.

    \b
        regate test policies -v

    Exits with 2 if a test fails or is skipped, and with 1 if the tests could not be run.
    """
    if coverage and form in CI_FORMATS:
        _stop(f"--coverage prints JSON: with --format {form}, use --threshold", _COULD_NOT_RUN)
    if form == "gobench" and not bench:
        _stop("--format gobench needs --bench", _COULD_NOT_RUN)
    if bench and (coverage or threshold or form in CI_FORMATS):
        _stop("--bench reports no coverage, and only as pretty, json or gobench", _COULD_NOT_RUN)
    if explain and form in CI_FORMATS:
        show_message(f"warning: --explain has no effect with --format {form}")
    if sort == "duration" and form != "json":
        show_message("warning: --sort has no effect without --format json")
    loose, bundles = ((), paths) if as_bundles else (paths, ())
    try:
        sources = flags.sources(loose, bundles)
        modules, tests = discover(sources.modules)
        policy = flags.policy(sources, modules=modules)
    except RegoError as error:
        show_fatal(error.errors, form, limit=max_errors)
        sys.exit(_COULD_NOT_RUN)
    tests = _matching(tests, pattern) if pattern else tests
    if fail_on_empty and not tests:
        if form in CI_FORMATS:
            show_cases([could_not_run(_NO_TESTS)], form)
        _stop(_NO_TESTS, _COULD_NOT_RUN)

    policy.prepare(each.keys for each in tests if not each.is_todo)
    options = Options(timeout=timeout or (_BENCHMARK_TIMEOUT if bench else _DEFAULT_TIMEOUT))
    runner = Runner(policy, options)
    skips_fail = any(each.is_todo for each in tests) and not exit_zero_on_skipped
    for left in reversed(range(count)):
        results = [runner.run(each) for each in tests]
        for result in results:
            if explain and (form == "json" or result.verdict is Verdict.FAIL):
                runner.trace(result, explain)
            if bench:
                runner.benchmark(result)
        if sort == "duration" and form == "json":
            results.sort(key=lambda result: -result.nanoseconds)
        broken = [r for r in results if r.verdict in (Verdict.FAIL, Verdict.ERROR)]
        covered, shortfall = None, ""
        if (coverage or threshold) and not broken:
            from regate.authoring.coverage import Coverage

            covered = Coverage(policy)
            covered.run_tests(tests, options)
            shortfall = _shortfall(covered, threshold, verbose)
        if form in CI_FORMATS:
            if broken or skips_fail or shortfall or not left:  # one report, of the last run
                _show_cases(results, shortfall, form)
        elif not (coverage or threshold):
            _show_results(results, form, verbose or bool(explain))
        elif broken:
            _show_results(broken, "pretty", verbose or bool(explain))
        elif covered and not shortfall:
            _show_json(covered.as_json())
        if (coverage or threshold) and broken:
            _stop("coverage is reported only when every test passes", _COULD_NOT_RUN)
        if shortfall:
            _stop(shortfall, _FAILED)
        if broken or skips_fail:
            sys.exit(_FAILED)


def _matching(tests: Sequence[RegoTest], pattern: str) -> list[RegoTest]:
    from regate.compat.regex import compile_matcher  # only `--run` needs it

    try:
        matches = compile_matcher(pattern)
    except CompatError as error:
        _stop(f"--run: {error}", _COULD_NOT_RUN)
    return [each for each in tests if matches(each.path)]


def _show_results(results: Sequence[Result], form: str, verbose: bool) -> None:
    if form == "json" and any(result.trace for result in results):
        show(indented_json(json_report(results)))  # which keeps the digits of Rego's numbers
    elif form == "json":
        _show_json(json_report(results))
    else:
        for line in pretty_report(results, verbose=verbose, go_names=form == "gobench"):
            show(line)


def _show_cases(results: Sequence[Result], shortfall: str, form: str) -> None:
    cases = [case for result in results for case in _cases(result)]
    if shortfall:
        cases.append(Case("regate", "coverage", "fail", shortfall))
    show_cases(cases, form)
    for line in pretty_totals(results):
        show(line, err=form == "junit")


def _cases(result: Result) -> Iterator[Case]:
    test, place = result.test, result.test.location
    whole = Case(test.package_name, test.name, "pass", file=place.file, line=place.row)
    first = whole._replace(printed="\n".join(result.printed), seconds=result.nanoseconds / 1e9)
    if test.is_todo:
        yield whole._replace(status="skip", message="skipped")
    elif result.error:
        yield first._replace(status="error", message=str(result.error))
    else:
        # The keys of a parameterised test run as one, so the first has the time and the output.
        for index, (name, key, why) in enumerate(_keys(test.name, result.outcome, "")):
            case = (whole if index else first)._replace(name=name)
            failed = case._replace(status="fail", message=f"{test.package_name}.{name} failed{why}")
            yield failed if key.verdict is Verdict.FAIL else case


def _keys(name: str, group: Key, why: str) -> Iterator[tuple[str, Key, str]]:
    """Each with its name, and the nearest explanation."""
    why = f"\n{group.explanation.text(summary=False)}" if group.explanation else why
    if not group.cases:
        yield name, group, why
    for step, key in sorted(group.cases.items()):
        yield from _keys(f"{name}/{step}", key, why)


def _shortfall(coverage: "Coverage", threshold: float, verbose: bool) -> str:
    if coverage.percent >= threshold:
        return ""
    shortfall = f"got {coverage.percent:.2f} instead of {threshold:.2f}"
    gaps = "\n\t".join(["\nLines not covered:", *coverage.gaps()]) if verbose else ""
    return f"Code coverage threshold not met: {shortfall}{gaps}"


def _show_json(report: object) -> None:
    show(json.dumps(report, indent=2, ensure_ascii=False))


def _stop(message: str, status: int) -> NoReturn:
    show_message(message)
    sys.exit(status)
