"""Which lines of a policy its tests or a query reach, in the form of OPA's report."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

from regate.authoring.discovery import RegoTest
from regate.policy import Policy
from regate.rego.query import QueryText, Solution
from regate.rego.runtime.context import Options
from regate.rego.tracing.lines import Line, LinePlanner, executable_lines
from regate.rego.tracing.probes import PROBE_SLOWDOWN, ProbedProgram, observed_context
from regate.rego.values import UNDEFINED, Value


class Coverage:
    """Gathers the lines that are reached by all that it runs."""

    def __init__(self, policy: Policy) -> None:
        self._store, self._program = policy.store, ProbedProgram(policy.analysis, LinePlanner)
        self._files = sorted({module.location.file for module in policy.setup.modules})
        self._executable, self._reached = set(executable_lines(policy.analysis)), set[Line]()

    def run_tests(self, tests: Iterable[RegoTest], options: Options) -> None:
        timeout = options.timeout * PROBE_SLOWDOWN
        # The operands of `print` count, and are evaluated only if someone listens.
        options = replace(options, timeout=timeout, on_print=lambda *_: None)
        for test in tests:
            if not test.is_todo:
                decide = self._program.decision(test.keys)
                decide(observed_context(UNDEFINED, self._store, options, self._reached))

    def solver(self, query: QueryText) -> Callable[[Value, Options], list[Solution]]:
        return self._program.query_function(query, self._store, self._reached)

    @property
    def percent(self) -> float:
        return _percent(*_totals(*self._rows()))

    def gaps(self) -> list[str]:
        """Each run of lines that no test reached, as `file:3-5`."""
        return [
            f"{file}:{first}" if first == last else f"{file}:{first}-{last}"
            for file, rows in self._rows()[1].items()
            for first, last in _runs(rows)
        ]

    def as_json(self) -> dict[str, Any]:
        covered, missed = self._rows()
        files = {f: _file_json(covered.get(f, []), missed.get(f, [])) for f in self._files}
        return {"files": files, **_figures(*_totals(covered, missed))}

    def _rows(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        """Those covered and those missed, by file. A query has no file, and does not count."""
        covered = (line for line in self._reached if line[0])
        return _by_file(covered), _by_file(self._executable - self._reached)


def _totals(covered: dict[str, list[int]], missed: dict[str, list[int]]) -> tuple[int, int]:
    return sum(map(len, covered.values())), sum(map(len, missed.values()))


def _file_json(covered: list[int], missed: list[int]) -> dict[str, Any]:
    fields = {"covered": _ranges(covered), "not_covered": _ranges(missed)}
    fields |= _figures(len(covered), len(missed))
    return {name: value for name, value in fields.items() if value}


def _by_file(lines: Iterable[Line]) -> dict[str, list[int]]:
    groups = groupby(sorted(lines), key=lambda line: line[0])
    return {file: [row for _, row in group] for file, group in groups}


def _runs(rows: list[int]) -> list[tuple[int, int]]:
    runs = (list(run) for _, run in groupby(enumerate(rows), key=lambda pair: pair[1] - pair[0]))
    return [(run[0][1], run[-1][1]) for run in runs]


def _ranges(rows: list[int]) -> list[dict[str, Any]]:
    return [{"start": {"row": first}, "end": {"row": last}} for first, last in _runs(rows)]


def _figures(covered: int, missed: int) -> dict[str, Any]:
    percent = _percent(covered, missed)
    shown = int(percent) if percent.is_integer() else percent
    return {"covered_lines": covered, "not_covered_lines": missed, "coverage": shown}


def _percent(covered: int, missed: int) -> float:
    return 100 * covered / (covered + missed) if covered else 0.0
