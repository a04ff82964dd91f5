"""The metrics of gateway checks, under opa-envoy-plugin's names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from regate.telemetry.metrics.families import Family, Histogram, Metrics, opa_bounds

_BOUNDS = (1e-6, 5e-6, 1e-5, 5e-5, 1e-4, 5e-4, 1e-3, 3e-3, 5e-3, 0.1, 1)
_DURATION = Family("grpc_request_duration_seconds", "Time to decide.", "histogram", ("handler",))
_ERRORS = Family("error_counter", "Checks that got no verdict from policy.", "untyped", ("reason",))


class GatewayMetrics:
    def __init__(self, bounds: Sequence[float]) -> None:
        self._durations = Histogram(replace(_DURATION, bounds=opa_bounds(bounds or _BOUNDS)))
        self._errors: Counter[tuple[str, ...]] = Counter()

    def observe(self, seconds: float) -> None:
        self._durations.observe(("check",), seconds)

    def count_error(self, reason: str) -> None:
        self._errors[reason,] += 1

    def metrics(self) -> Metrics:
        return self._durations.metrics() | {_ERRORS: dict(self._errors)}
