"""A trace, metrics, a profile and coverage, as `opa eval` prints them beside a result."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from regate.authoring.coverage import Coverage
from regate.authoring.statistics import summary
from regate.cli.output import Record
from regate.cli.tables import figures_table, table
from regate.compat.time.durations import duration_text
from regate.rego.tracing.event_formats import command_events_json, events_text
from regate.rego.tracing.events import Event
from regate.rego.tracing.profiles import LineProfile

_SPREAD = {"Min": "min", "Max": "max", "Mean": "mean", "90%": "90%", "99%": "99%"}


class Measurements(Struct):
    trace: list[Event] = []
    timers: dict[str, list[int]] = {}  # the nanoseconds of each run
    profile: list[list[LineProfile]] = []  # for each line, each run's
    coverage: Coverage | None = None

    @property
    def _metrics(self) -> dict[str, list[int]]:
        return {f"timer_rego_{name}_ns": runs for name, runs in self.timers.items()}

    @property
    def _is_repeated(self) -> bool:
        return any(len(runs) > 1 for runs in self.timers.values())

    def as_json(self) -> Record:
        prefix, gather = ("aggregated_", summary) if self._is_repeated else ("", sum)
        time = "total_time_ns_stats" if self._is_repeated else "total_time_ns"
        fields = {
            f"{prefix}metrics": {name: gather(runs) for name, runs in self._metrics.items()},
            "explanation": list(map(Record, command_events_json(self.trace))),
            f"{prefix}profile": [
                Record({time: gather([run.nanoseconds for run in runs])} | _line_json(runs[0]))
                for runs in self.profile
            ],
            "coverage": self.coverage and Record(self.coverage.as_json()),
        }
        return Record({name: value for name, value in fields.items() if value})

    def lines_before(self) -> list[str]:
        return events_text(self.trace)

    def lines_after(self) -> Iterator[str]:
        spread = list(_SPREAD) if self._is_repeated else []
        if self.timers:
            rows = [[name, *map(str, self._figures(runs))] for name, runs in self._metrics.items()]
            yield from table(["Metric", *(spread or ["Value"])], rows)
        if self.profile:
            headings = [*(spread or ["Time"]), "Num Eval", "Num Redo", "Num Gen Expr", "Location"]
            yield from table(headings, list(map(self._profile_row, self.profile)))
        if self.coverage:
            yield from figures_table({"Overall Coverage": f"{self.coverage.percent:.2f}"})

    def _figures(self, runs: Sequence[int]) -> list[int]:
        found = summary(runs)
        return [round(found[name]) for name in _SPREAD.values()] if self._is_repeated else [*runs]

    def _profile_row(self, runs: Sequence[LineProfile]) -> list[str]:
        times = map(duration_text, self._figures([run.nanoseconds for run in runs]))
        line, place = runs[0], runs[0].location
        counts = map(str, (line.evaluations, line.solutions, len(line.expressions)))
        return [*times, *counts, f"{place.file}:{place.row}" if place.file else place.line]


def _line_json(line: LineProfile) -> Record:
    place = line.location
    return Record(
        num_eval=line.evaluations,
        num_redo=line.solutions,
        num_gen_expr=len(line.expressions),
        location=Record(file=place.file, row=place.row, col=place.col),
    )
