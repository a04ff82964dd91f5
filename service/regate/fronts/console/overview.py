"""What the Overview page shows of the whole server: its sources, and its recent traffic."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from operator import sub
from time import time
from typing import NamedTuple

from regate.fronts.console.recent import COUNTS
from regate.fronts.console.rows import ALLOWED, DENIED, ERROR
from regate.rego.values import Object
from regate.store.reloader import Reloader
from regate.store.sources import Source
from regate.telemetry.metrics import Metrics
from regate.telemetry.metrics.decisions import DURATION

_STEP_SECONDS, _KEPT_SECONDS = 5, 900


class _Sample(NamedTuple):
    """Totals since the server started."""

    time: float
    counts: Sequence[int]  # of all, the allowed, the denied, and the errors
    buckets: Sequence[int]  # of `DURATION`


class Traffic:
    """Reads the server's metrics at each step, and so covers every worker, dead ones too."""

    def __init__(self, read: Callable[[], Metrics]) -> None:
        self._read = read
        self._samples = deque([_sample_of({})], _KEPT_SECONDS // _STEP_SECONDS)

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(_STEP_SECONDS)
            self._samples.append(_sample_of(self._read()))

    def view(self) -> Object:
        """The last of the `steps` is still under way."""
        samples = [*self._samples, _sample_of(self._read())]
        return {
            "step_seconds": _STEP_SECONDS,
            "total": _between(samples[0], samples[-1]),
            "steps": [_between(*pair) for pair in pairwise(samples)],
        }


def policy_view(reloader: Reloader) -> Object:
    status = reloader.store.status
    revisions = {each.name: each.revision for each in status.bundles}
    return {
        "revision": status.revision,
        "loaded_at": status.loaded_at.timestamp() * 1e3,
        "failure": status.failure and status.failure.message,
        "warnings": list(status.warnings),
        "sources": [
            _source_view(each, each in reloader.live, revisions) for each in reloader.sources
        ],
    }


def _source_view(source: Source, is_live: bool, revisions: Mapping[str, str]) -> Object:
    history, error = source.history, source.problem or source.rejection
    return {
        "name": source.label,
        "health": "failing" if error else "healthy" if is_live else "waiting",
        "error": error and str(error),
        "revision": revisions.get(source.label, history.revision),
        "loaded_at": history.activated_at / 1e6,
        "loads": history.loads,
        "failures": history.failures,
    }


def _sample_of(metrics: Metrics) -> _Sample:
    counts = metrics.get(COUNTS, {})
    named = (counts.get((outcome,), 0) for outcome in (ALLOWED, DENIED, ERROR))
    series = metrics.get(DURATION, {}).values()
    buckets = [sum(each[index] for each in series) for index in range(len(DURATION.bounds) + 1)]
    return _Sample(time(), [sum(counts.values()), *named], buckets)


def _between(start: _Sample, end: _Sample) -> Object:
    counts = map(sub, end.counts, start.counts)
    buckets = list(map(sub, end.buckets, start.buckets))
    return {
        "start": start.time * 1e3,
        "end": end.time * 1e3,
        **dict(zip(("decisions", "allowed", "denied", "errors"), counts, strict=True)),
        "p50": _quantile(buckets, 0.5),
        "p99": _quantile(buckets, 0.99),
    }


def _quantile(buckets: Sequence[int], share: float) -> float | None:
    """Interpolated within its bucket, as Prometheus does."""
    rank, edges = share * sum(buckets), (0, *DURATION.bounds, DURATION.bounds[-1])
    for count, (low, high) in zip(buckets, pairwise(edges), strict=True):
        if 0 < rank <= count:
            return low + (high - low) * rank / count
        rank -= count
    return None
