"""Repeats an evaluation for about a second, and reports it as Go's benchmarks do."""

import re
from collections.abc import Callable
from time import perf_counter_ns
from typing import Any

from msgspec import Struct

EVALUATION_TIMER = "timer_rego_query_eval_ns"
_NANOSECONDS = 10**9


class Benchmark(Struct):
    samples: list[int]  # the nanoseconds of each evaluation
    extra: dict[str, float] = {}

    @property
    def mean(self) -> float:
        return sum(self.samples) / len(self.samples)

    def as_json(self) -> dict[str, Any]:
        """Python does not count its allocations, so Go's fields for them are left out."""
        return {"N": len(self.samples), "T": sum(self.samples), "Extra": self.extra}

    def line(self, name: str, *, as_go: bool = False) -> str:
        """With `as_go`, `data.p.test_a` is called `BenchmarkDataPTestA`."""
        if as_go:
            name = "Benchmark" + "".join(w[:1].upper() + w[1:] for w in re.split(r"[._\s]", name))
        figures = {"ns/op": self.mean} | self.extra
        columns = (f"{value:10.0f} {unit}" for unit, value in figures.items())
        return "\t".join([name, f"{len(self.samples):8}", *columns])


def benchmark(evaluate: Callable[[], object]) -> Benchmark:
    """Evaluate once beforehand, so that nothing is left to compile or import."""
    samples, end = list[int](), perf_counter_ns() + _NANOSECONDS
    while True:
        started = perf_counter_ns()
        evaluate()
        samples.append((finished := perf_counter_ns()) - started)
        if finished >= end:
            return Benchmark(samples)
