"""Evaluation with much data or many rules, and with ten times that, beside `opa bench`."""

from functools import partial
from statistics import mean

from benchmarks import workloads
from benchmarks.evaluation import Regopy, opa_with, side_by_side
from benchmarks.report import compare, require_agreement
from regate import Policy
from tests.support.corpora import comparable

SIZES = [
    (workloads.rbac, 10_000),
    *((partial(workloads.routes, style=style), 1_000) for style in workloads.ROUTE_STYLES),
    (workloads.group_by, 10_000),
    (workloads.unique_host, 10_000),
]
TIMED = 3  # the first inputs of a workload have both of its outcomes


def run(quick):
    for make, size in SIZES:
        yield _measure(make(size), with_regopy=not quick)
        if not quick:
            yield _measure(make(10 * size), with_regopy=False)


def _measure(workload, *, with_regopy):
    """Each figure is the mean over the inputs that are timed."""
    source, query, inputs = (workload.modules, workload.data, 1), workload.query, workload.inputs
    policy, timed = Policy.compile(*source), inputs[:TIMED]
    with opa_with(*source) as opa:
        answers = [opa.answer(query, input) for input in timed]
        ours = [policy.evaluate(query, input) for input in timed]
        require_agreement(workload.title, comparable(ours), comparable(answers))
        pairs = [side_by_side(policy, opa, query, inputs, index) for index in range(len(timed))]
    rounds, theirs = zip(*(figures for figures, _ in pairs), strict=True), mean(t for _, t in pairs)
    note = ""
    if with_regopy:
        second = Regopy(*source).microseconds(query, inputs[0], answers[0])
        note = f"regopy {theirs / second:.2g}x" if second else "regopy wrong, or over 10 s"
    return compare(workload.title, "µs", list(map(mean, rounds)), [theirs], note=note)
