"""`regate bench`: time one query."""

import sys
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import click

from regate.authoring.benchmark import EVALUATION_TIMER, Benchmark, benchmark
from regate.authoring.statistics import summary
from regate.cli.loading import read_query
from regate.cli.options import (
    LONGEST_WAIT,
    OpaCommand,
    benchmem_option,
    idle_option,
    query_options,
    read_speed_option,
    refused_option,
)
from regate.cli.output import Record, indented_json, show
from regate.cli.partial import asked_partial, partial_options
from regate.cli.policy_flags import PolicyFlags, policy_options
from regate.cli.results import show_results
from regate.cli.tables import figures_table
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options

_OPTIONS = Options(timeout=LONGEST_WAIT)
_queries = attrgetter("queries")


@click.command("bench", cls=OpaCommand)
@query_options
@click.option(
    "-f",
    "--format",
    "form",
    type=click.Choice(["pretty", "json", "gobench"]),
    default="pretty",
    show_default=True,
)
@click.option("--count", type=click.IntRange(min=1), default=1, help="Repeat the benchmark.")
@click.option("--fail/--no-fail", default=True, help="Exit with 1 if the query is undefined.")
@click.option("--metrics/--no-metrics", default=True, help="Report the percentiles.")
@partial_options
@benchmem_option
@read_speed_option
@refused_option("--e2e", why="start `regate run --server`, and time it with an HTTP load tool")
@idle_option("-c", "--config-file", why="it is for --e2e", is_flag=False)
@idle_option("--shutdown-grace-period", why="it is for --e2e", is_flag=False)
@idle_option("--shutdown-wait-period", why="it is for --e2e", is_flag=False)
@policy_options
def bench(
    *,
    query: str | None,
    paths: tuple[str, ...],
    bundles: tuple[str, ...],
    input_file: str | None,
    stdin_input: bool,
    stdin_query: bool,
    package: str | None,
    imports: tuple[str, ...],
    form: str,
    count: int,
    fail: bool,
    metrics: bool,
    flags: PolicyFlags,
    **partial_flags: Any,
) -> None:
    """Evaluate a query over and over for a second, and report how long it takes.

    \b
        regate bench -b bundle -i input.json data.authz.allow

    Exits with 1 on an error, or if the query is undefined.
    """
    asked = asked_partial("json", **partial_flags)
    try:
        query, document = read_query(query, stdin_query, input_file, stdin_input)
        policy = flags.policy(flags.sources(paths, bundles), (query, package, imports))
        solve: Callable[[], object]
        if asked:
            asked.update({"package": package, "imports": imports})
            solve = partial(
                policy.partial_rego, query, document, _queries, options=_OPTIONS, **asked
            )
        else:
            solver = policy.solver(query, package=package, imports=imports)
            solve = partial(solver, document, _OPTIONS)
        if not solve() and fail:
            raise RegoError("undefined_result", "the query is undefined", hint="see --fail=false")
        for _ in range(count):
            _show(benchmark(solve), form, metrics)
    except RegoError as error:
        show_results("json" if form == "json" else "pretty", [], error.errors)
        sys.exit(1)


def _show(result: Benchmark, form: str, with_metrics: bool) -> None:
    if with_metrics:
        figures = summary(result.samples).items()
        result.extra = {f"histogram_{EVALUATION_TIMER}_{name}": value for name, value in figures}
    if form == "json":
        show(indented_json(Record(result.as_json())))
    elif form == "gobench":
        show(result.line("BenchmarkOPAEval"))
    else:
        rows = {"samples": len(result.samples), "ns/op": result.mean} | result.extra
        show("\n".join(figures_table({name: f"{value:.0f}" for name, value in rows.items()})))
