"""Evaluation with much data or many rules, and with ten times that, beside `opa bench`."""

from dataclasses import replace
from functools import partial
from statistics import mean
from time import perf_counter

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
ROUNDS, ENOUGH_SECONDS = 6, 30
TIMED = 3  # the first inputs of a workload have both of its outcomes


def run(quick):
    for make, size in SIZES:
        yield _measure(make(size), 1 if quick else ROUNDS, with_regopy=not quick)
        if not quick:
            yield _measure(make(10 * size), ROUNDS, with_regopy=False)


def _measure(workload, most_rounds, *, with_regopy):
    """A figure is the mean, over the inputs that are timed, of a side's best round for each.

    A shared core has slow spells, which the best of several rounds leaves out on both sides. The
    spread is that of the single rounds.
    """
    source, query, inputs = (workload.modules, workload.data, 1), workload.query, workload.inputs
    policy, timed = Policy.compile(*source), inputs[:TIMED]
    with opa_with(*source) as opa:
        answers = [opa.answer(query, input) for input in timed]
        ours = [policy.evaluate(query, input) for input in timed]
        require_agreement(workload.title, comparable(ours), comparable(answers))
        rounds, end = [], perf_counter() + ENOUGH_SECONDS
        while len(rounds) < most_rounds and perf_counter() < end:
            rounds.append([side_by_side(policy, opa, query, inputs, n) for n in range(len(timed))])
    ours, theirs = (
        mean(min(pair[side] for pair in pairs) for pairs in zip(*rounds, strict=True))
        for side in (0, 1)
    )
    ratios = [sum(b for _, b in each) / sum(a for a, _ in each) for each in rounds]
    note = f"{len(rounds)} rounds"
    if with_regopy:
        second = Regopy(*source).microseconds(query, inputs[0], answers[0])
        note += f"; regopy {theirs / second:.2g}x" if second else "; regopy wrong, or over 10 s"
    result = compare(workload.title, "µs", [ours], [theirs], note=note)
    return replace(result, low=min(ratios), high=max(ratios))
