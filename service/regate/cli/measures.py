"""The flags of `regate eval` that watch an evaluation: `--explain`, `--profile` and the like."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any

import click
from msgspec import Struct

from regate.cli.options import with_options, wrong_usage
from regate.policy import Policy, query_text
from regate.rego.query import Solution
from regate.rego.runtime.context import Options
from regate.rego.values import Value

if TYPE_CHECKING:
    from regate.cli.measurements import Measurements
    from regate.rego.tracing.events import Mode

TRACE_MODES = ("fails", "full", "notes", "debug")
_PROFILE_ORDERS = ("total_time_ns", "num_eval", "num_redo", "num_gen_expr", "file", "line")
_PROFILE_LIMIT = 10


class Measures(Struct, frozen=True):
    explain: "Mode | None" = None
    metrics: bool = False
    profile: bool = False
    profile_order: Sequence[str] = ()
    profile_limit: int = _PROFILE_LIMIT  # 0 for all
    count: int = 1
    coverage: bool = False
    indexing: bool = True
    early_exit: bool = True

    def __bool__(self) -> bool:
        return self != Measures()

    @property
    def has_report(self) -> bool:
        return bool(self.explain or self.metrics or self.profile or self.coverage)

    @property
    def needs_probes(self) -> bool:
        return self.profile or self.coverage or not (self.indexing and self.early_exit)

    def solve(
        self,
        policy: Policy,
        query: str,
        input: Value,
        *,
        package: str | None,
        imports: Sequence[str],
        options: Options,
    ) -> "tuple[list[Solution], Measurements | None]":
        """What `Policy.solve` gives, and what was asked for beside it."""
        scope: dict[str, Any] = {"package": package, "imports": imports}
        if not self:
            return policy.solve(query, input, options=options, **scope), None
        from regate.authoring.coverage import Coverage
        from regate.authoring.profiler import QueryProfiler
        from regate.cli.measurements import Measurements
        from regate.rego.tracing.index_planner import IndexingPlanner
        from regate.rego.tracing.probes import ProbedProgram

        found, text = Measurements(), query_text(query, **scope)
        options = replace(options, indexing=self.indexing, early_exit=self.early_exit)
        if self.explain and not (self.metrics or self.needs_probes):
            solutions, found.trace = policy.solve_traced(
                query, input, self.explain, options=options, **scope
            )
            return solutions, found
        started = perf_counter_ns()
        profiler = QueryProfiler(policy, text) if self.profile else None
        found.coverage = Coverage(policy) if self.coverage else None
        solve: Callable[[Value, Options], list[Solution]]
        if profiler:
            solve = profiler.solve
        elif found.coverage:
            solve = found.coverage.solver(text)
        elif self.needs_probes:
            solve = ProbedProgram(policy.analysis, IndexingPlanner).query_function(
                text, policy.store
            )
        else:
            solve = policy.solver(query, **scope)
        compiling, timings = perf_counter_ns() - started, []
        for _ in range(self.count):
            policy.store.memo.clear()  # or later runs would only recall the first
            started = perf_counter_ns()
            solutions = solve(input, options)
            timings.append(perf_counter_ns() - started)
        if self.metrics or profiler:
            found.timers = {"query_compile": [compiling], "query_eval": timings}
        quiet = replace(options, on_print=lambda *_: None, on_builtin_error=None)
        if profiler:
            found.profile = profiler.lines(self.profile_order)[: self.profile_limit or None]
            if found.coverage:
                found.coverage.solver(text)(input, quiet)
        if self.explain:
            _, found.trace = policy.solve_traced(query, input, self.explain, options=quiet, **scope)
        return solutions, found


def _orders(_ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]) -> list[str]:
    names = [name for each in given for name in each.split(",")]
    return [click.Choice(_PROFILE_ORDERS).convert(name, _param, _ctx) for name in names]


_OPTIONS = (
    click.option("--explain", type=click.Choice(["off", *TRACE_MODES]), help="Add a trace."),
    click.option("--metrics", "--instrument", is_flag=True, help="Add how long it took."),
    click.option("--profile", is_flag=True, help="Add the time and the counts of each line."),
    click.option(
        "--profile-sort",
        multiple=True,
        metavar="FIELDS",
        callback=_orders,
        help=f"Sort the profile by these: {', '.join(_PROFILE_ORDERS)}.",
    ),
    click.option(
        "--profile-limit",
        type=click.IntRange(min=0),
        metavar="LINES",
        help=f"Lines of the profile to show; 0 shows them all. Default: {_PROFILE_LIMIT}.",
    ),
    click.option("--count", type=click.IntRange(min=1), default=1, help="Repeat the evaluation."),
    click.option("--coverage", is_flag=True, help="Add the lines that the query reaches."),
    click.option("--disable-indexing", is_flag=True, help="Enter every definition of a rule."),
    click.option("--disable-early-exit", is_flag=True, help="Go on after a rule's first solution."),
)


def measure_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command `measures`."""

    @wraps(command)
    def with_measures(
        *,
        explain: Any,
        metrics: bool,
        profile: bool,
        profile_sort: list[str],
        profile_limit: int | None,
        count: int,
        coverage: bool,
        disable_indexing: bool,
        disable_early_exit: bool,
        **others: Any,
    ) -> None:
        measures = Measures(
            explain=None if explain == "off" else explain,
            metrics=metrics,
            profile=profile or bool(profile_sort) or profile_limit is not None,
            profile_order=tuple(profile_sort),
            profile_limit=_PROFILE_LIMIT if profile_limit is None else profile_limit,
            count=count,
            coverage=coverage,
            indexing=not disable_indexing,
            early_exit=not disable_early_exit,
        )
        if measures.needs_probes and others["engine"] != "native":
            raise wrong_usage("only the native engine has a profile, coverage or --disable flags")
        command(measures=measures, **others)

    return with_options(with_measures, *_OPTIONS)
