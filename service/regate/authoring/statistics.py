"""Summaries of repeated timings, with the fields and the percentiles that OPA reports."""

from collections.abc import Sequence
from math import fsum, sqrt

_PERCENTILES = (75, 90, 95, 99, 99.9, 99.99)


def summary(samples: Sequence[int]) -> dict[str, float]:
    ordered, count = sorted(samples), len(samples)
    mean = sum(ordered) / count
    return {f"{percent}%": _percentile(ordered, percent) for percent in _PERCENTILES} | {
        "count": count,
        "max": ordered[-1],
        "mean": mean,
        "median": _percentile(ordered, 50),
        "min": ordered[0],
        "stddev": sqrt(fsum((sample - mean) ** 2 for sample in ordered) / count),
    }


def _percentile(ordered: Sequence[int], percent: float) -> float:
    below, part = divmod(percent / 100 * (len(ordered) + 1), 1)
    if not 1 <= below < len(ordered):
        return ordered[-1 if below else 0]
    low, high = ordered[int(below) - 1 : int(below) + 1]
    return low + part * (high - low)
