"""Evaluates a query with probes that time each line of Rego, and sorts the lines."""

from collections.abc import Callable, Sequence

from regate.policy import Policy
from regate.rego.query import QueryText, Solution
from regate.rego.runtime.context import Options
from regate.rego.tracing.lines import Line
from regate.rego.tracing.probes import ProbedProgram, observed_context
from regate.rego.tracing.profiles import LineProfile, ProfilePlanner, Profiler
from regate.rego.values import Value

# Each puts the greatest first.
_ORDERS: dict[str, Callable[[Sequence[LineProfile]], int | str]] = {
    "total_time_ns": lambda runs: sum(run.nanoseconds for run in runs),
    "num_eval": lambda runs: runs[0].evaluations,
    "num_redo": lambda runs: runs[0].solutions,
    "num_gen_expr": lambda runs: len(runs[0].expressions),
    "file": lambda runs: runs[0].location.file,
    "line": lambda runs: runs[0].location.row,
}


class QueryProfiler:
    def __init__(self, policy: Policy, query: QueryText) -> None:
        self._store = policy.store
        self._solve = ProbedProgram(policy.analysis, ProfilePlanner).solver(query)
        self._lines: dict[Line, list[LineProfile]] = {}

    def solve(self, input: Value, options: Options) -> list[Solution]:
        profiler = Profiler()
        solutions = self._solve(observed_context(input, self._store, options, profiler))
        profiler.pause()
        for line, profile in profiler.lines.items():
            self._lines.setdefault(line, []).append(profile)
        return solutions

    def lines(self, order: Sequence[str]) -> list[list[LineProfile]]:
        """For each line, its profile in every run that reached it."""
        keys = [_ORDERS[name] for name in order or _ORDERS]
        return sorted(self._lines.values(), key=lambda runs: [k(runs) for k in keys], reverse=True)
