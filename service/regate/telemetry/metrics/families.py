"""What a reading of metrics is, how several become one, and Prometheus's text for it."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from operator import add
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    from prometheus_client import Metric

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_CLASSES = {
    "counter": "CounterMetricFamily",
    "gauge": "GaugeMetricFamily",
    "untyped": "UnknownMetricFamily",
}


@dataclass(frozen=True, slots=True)
class Family:
    name: str
    help: str
    kind: Literal["counter", "gauge", "histogram", "untyped"]  # a counter's name ends in `_total`
    labels: tuple[str, ...] = ()
    bounds: tuple[float, ...] = ()  # of a histogram's buckets, without the last and endless one
    is_shared: bool = False  # processes report one fact, so the highest counts and not the sum


# By family, then by the values of its labels: a number. A histogram has a tuple instead, of the
# count in each bucket and then the sum.
Metrics: TypeAlias = dict[Family, dict[tuple[str, ...], Any]]


class Histogram:
    """For the event loop's thread, so it takes no lock."""

    def __init__(self, family: Family) -> None:
        self._family, self._bounds = family, family.bounds
        self._series: dict[tuple[object, ...], list[float]] = {}

    def observe(self, labels: tuple[object, ...], value: float) -> None:
        if (series := self._series.get(labels)) is None:
            series = self._series[labels] = [0] * (len(self._bounds) + 2)
        series[bisect_left(self._bounds, value)] += 1
        series[-1] += value

    def metrics(self) -> Metrics:
        series = self._series.copy().items()
        return {
            self._family: {tuple(str(x).lower() for x in key): tuple(each) for key, each in series}
        }


def opa_bounds(given: Iterable[float]) -> tuple[float, ...]:
    """In order, and spelt as Go spells them, since a query can name `le="1"`."""
    return tuple(int(each) if each == int(each) else each for each in sorted(set(given)))


def merge(readings: Iterable[Metrics]) -> Metrics:
    merged: Metrics = {}
    for reading in readings:
        for family, series in reading.items():
            totals = merged.setdefault(family, {})
            for labels, value in series.items():
                if labels not in totals:
                    totals[labels] = value
                elif family.kind == "histogram":
                    totals[labels] = tuple(map(add, totals[labels], value))
                else:
                    totals[labels] = (max if family.is_shared else add)(totals[labels], value)
    return merged


def without_gauges(reading: Metrics) -> Metrics:
    """What still counts once its process has ended."""
    return {family: series for family, series in reading.items() if family.kind != "gauge"}


def render(reading: Metrics) -> bytes:
    from prometheus_client import generate_latest

    return generate_latest(_Collector(reading))


@dataclass(frozen=True, slots=True)
class _Collector:
    reading: Metrics

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client import core

        for family in sorted(self.reading, key=lambda each: each.name):
            series = sorted(self.reading[family].items())
            if family.kind == "histogram":
                histogram = core.HistogramMetricFamily(
                    family.name, family.help, labels=family.labels
                )
                bounds = [*map(str, family.bounds), "+Inf"]
                for labels, (*counts, total) in series:
                    buckets = list(zip(bounds, accumulate(counts), strict=True))
                    histogram.add_metric(labels, buckets, total)
                yield histogram
            else:
                kind: Any = getattr(core, _CLASSES[family.kind])
                metric = kind(family.name, family.help, labels=family.labels)
                for labels, value in series:
                    metric.add_metric(labels, value)
                yield metric
