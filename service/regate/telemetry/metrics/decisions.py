"""Counts decisions. It runs on the request's path, so it takes no lock and builds nothing."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from weakref import ref

from regate.decisions.decision import Decision
from regate.telemetry.metrics.families import Family, Metrics
from regate.telemetry.metrics.labels import OTHER, outcome_of, path_label

_BOUNDS = (1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0, 5.0)
MOST_LABELS = 200  # of each kind, over the life of the process
_REMEMBERED_PATHS, _LONGEST_REMEMBERED = 2048, 256

_DECISIONS = Family("regate_decisions_total", "Decisions made.", "counter", ("path", "outcome"))
DURATION = Family(
    "regate_decision_duration_seconds", "Time to decide.", "histogram", ("path",), _BOUNDS
)
_ERRORS = Family("regate_decision_errors_total", "Decisions that failed.", "counter", ("code",))
FAILED_OPEN = Family(
    "regate_failed_open_total",
    "Requests that a constraint could not check, and let through.",
    "counter",
    ("constraint",),
)


class _Series:
    __slots__ = ("buckets", "outcomes", "seconds")

    def __init__(self) -> None:
        self.outcomes: defaultdict[str, int] = defaultdict(int)
        self.buckets = [0] * (len(_BOUNDS) + 1)
        self.seconds = 0.0


class DecisionMetrics:
    def __init__(self) -> None:
        self._series: defaultdict[str, _Series] = defaultdict(_Series)
        self._by_path: dict[str, _Series] = {}
        self._engine: Callable[[], object] = lambda: None  # whose rules `_by_path` follows
        self._errors: defaultdict[str, int] = defaultdict(int)
        self._failed_open: defaultdict[str, int] = defaultdict(int)

    def observe(self, decision: Decision) -> None:
        series = self._by_path.get(decision.path)
        if series is None or decision.snapshot.policy.engine is not self._engine():
            series = self._look_up(decision)
        seconds = decision.seconds
        series.outcomes["true" if decision.result is True else outcome_of(decision)] += 1
        series.buckets[bisect_left(_BOUNDS, seconds)] += 1
        series.seconds += seconds
        if decision.error:
            self._errors[decision.error.code] += 1
        elif decision.verdict and decision.verdict.ignored:
            for name in {each.constraint for each in decision.verdict.ignored}:
                is_known = name in self._failed_open or len(self._failed_open) < MOST_LABELS
                self._failed_open[name if is_known else OTHER] += 1

    def metrics(self) -> Metrics:
        series = self._series.copy().items()
        return {
            _DECISIONS: {
                (path, outcome): count
                for path, each in series
                for outcome, count in each.outcomes.copy().items()
            },
            DURATION: {(path,): (*each.buckets, each.seconds) for path, each in series},
            _ERRORS: {(code,): count for code, count in self._errors.copy().items()},
            FAILED_OPEN: {(name,): count for name, count in self._failed_open.copy().items()},
        }

    def _look_up(self, decision: Decision) -> _Series:
        policy, path = decision.snapshot.policy, decision.path
        if policy.engine is not self._engine() or len(self._by_path) >= _REMEMBERED_PATHS:
            self._engine, self._by_path = ref(policy.engine), {}
        label = path_label(decision)
        is_known = label in self._series or len(self._series) < MOST_LABELS
        series = self._series[label if is_known else OTHER]
        if 0 < len(path) <= _LONGEST_REMEMBERED:  # a query's is empty
            self._by_path[path] = series
        return series
