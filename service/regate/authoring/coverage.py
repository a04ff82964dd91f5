"""Which lines of a policy its tests reach, as the report that `opa test --coverage` prints."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

from regate.authoring.discovery import RegoTest
from regate.policy import Policy
from regate.rego.runtime.context import Options
from regate.rego.tracing.lines import Line, LinePlanner, executable_lines
from regate.rego.tracing.probes import PROBE_SLOWDOWN, ProbedProgram, observed_context
from regate.rego.values import UNDEFINED


class Coverage:
    def __init__(self, policy: Policy, tests: Iterable[RegoTest], options: Options) -> None:
        program, reached = ProbedProgram(policy.analysis, LinePlanner), set[Line]()
        timeout = options.timeout * PROBE_SLOWDOWN
        # The operands of `print` count, and are evaluated only if someone listens.
        options = replace(options, timeout=timeout, on_print=lambda *_: None)
        for test in tests:
            if not test.is_todo:
                decide = program.decision(test.keys)
                decide(observed_context(UNDEFINED, policy.store, options, reached))
        self._files = sorted({module.location.file for module in policy.setup.modules})
        self._covered = _by_file(reached)
        self._missed = _by_file(set(executable_lines(policy.analysis)) - reached)

    @property
    def percent(self) -> float:
        return _percent(*self._totals())

    def gaps(self) -> list[str]:
        """Each run of lines that no test reached, as `file:3-5`."""
        return [
            f"{file}:{first}" if first == last else f"{file}:{first}-{last}"
            for file, rows in self._missed.items()
            for first, last in _runs(rows)
        ]

    def as_json(self) -> dict[str, Any]:
        files = {file: self._file_json(file) for file in self._files}
        return {"files": files, **_figures(*self._totals())}

    def _totals(self) -> tuple[int, int]:
        return sum(map(len, self._covered.values())), sum(map(len, self._missed.values()))

    def _file_json(self, file: str) -> dict[str, Any]:
        covered, missed = self._covered.get(file, []), self._missed.get(file, [])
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
