"""Times each HTTP request under OPA's names, and logs it if that is wanted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from time import monotonic

import structlog

from regate.fronts.http.messages import Request, Response
from regate.telemetry.metrics.families import Family, Histogram, Metrics, opa_bounds

_BOUNDS = (1e-6, 5e-6, 1e-5, 5e-5, 1e-4, 5e-4, 1e-3, 0.01, 0.1, 1)
_DURATION = Family(
    "http_request_duration_seconds", "Time to answer.", "histogram", ("code", "handler", "method")
)
_CANCELLED = Family(
    "http_request_cancellations", "Requests whose client left.", "untyped", ("handler", "method")
)

log = structlog.get_logger()


class RequestMonitor:
    def __init__(self, *, bounds: Sequence[float] = (), is_logging: bool = False) -> None:
        self._durations = Histogram(replace(_DURATION, bounds=opa_bounds(bounds or _BOUNDS)))
        self._cancelled: Counter[tuple[str, ...]] = Counter()
        self._numbers = count(1) if is_logging else None

    def begin(self, request: Request) -> float:
        if self._numbers:
            request.number = next(self._numbers)
            log.info("Received request.", **_facts(request))
        return monotonic()

    def end(self, request: Request, response: Response, started: float) -> None:
        seconds = monotonic() - started
        if request.label:
            self._durations.observe((response.status, request.label, request.method), seconds)
        if request.number:
            log.info(
                "Sent response.",
                **_facts(request),
                resp_status=response.status,
                resp_bytes=len(response.body),
                resp_duration=round(seconds * 1e3, 6),
            )

    def cancel(self, request: Request) -> None:
        self._cancelled[request.label, request.method.lower()] += 1

    def metrics(self) -> Metrics:
        return self._durations.metrics() | {_CANCELLED: dict(self._cancelled)}


def _facts(request: Request) -> dict[str, object]:
    """Not the query, which can hold an input."""
    return {
        "client_addr": request.client or "@",
        "req_id": request.number,
        "req_method": request.method,
        "req_path": request.path,
    }
