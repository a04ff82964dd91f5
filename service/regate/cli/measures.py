"""The flags of `regate eval` that watch an evaluation: `--explain`, `--profile` and `--metrics`."""

from collections.abc import Callable, Sequence
from functools import wraps
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any

import click
from msgspec import Struct

from regate.cli.options import wrong_usage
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
    profile_limit: int = 0  # or all
    count: int = 1

    def __bool__(self) -> bool:
        return bool(self.explain or self.metrics or self.profile or self.count > 1)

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
        from regate.authoring.profiler import QueryProfiler
        from regate.cli.measurements import Measurements

        found, started = Measurements(), perf_counter_ns()
        profiler = QueryProfiler(policy, query_text(query, **scope)) if self.profile else None
        solve = profiler.solve if profiler else policy.solver(query, **scope)
        compiling, timings = perf_counter_ns() - started, []
        if self.explain:
            solutions, found.trace = policy.solve_traced(
                query, input, self.explain, options=options, **scope
            )
        if not self.explain or self.metrics or profiler:
            for _ in range(self.count):
                policy.store.memo.clear()  # or later runs would only recall the first
                started = perf_counter_ns()
                solutions = solve(input, options)
                timings.append(perf_counter_ns() - started)
        if self.metrics or profiler:
            found.timers = {"query_compile": [compiling], "query_eval": timings}
        if profiler:
            found.profile = profiler.lines(self.profile_order)[: self.profile_limit or None]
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
        **others: Any,
    ) -> None:
        profile = profile or bool(profile_sort) or profile_limit is not None
        if profile and others["engine"] != "native":
            raise wrong_usage("only the native engine has a profile")
        limit = _PROFILE_LIMIT if profile_limit is None else profile_limit
        mode = None if explain == "off" else explain
        command(measures=Measures(mode, metrics, profile, profile_sort, limit, count), **others)

    decorated: Callable[..., None] = with_measures
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
