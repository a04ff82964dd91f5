"""Evaluation with much data or many rules, and with ten times that, beside `opa bench`."""

from benchmarks import workloads
from benchmarks.evaluation import Regopy, opa_with, regate_microseconds
from benchmarks.report import compare, require_agreement
from regate import Policy
from tests.support.corpora import comparable

SIZES = [
    (workloads.rbac, 10_000),
    (workloads.routes, 1_000),
    (workloads.group_by, 10_000),
    (workloads.unique_host, 10_000),
]


def run(quick):
    for make, size in SIZES:
        yield _measure(make(size), with_regopy=not quick)
        if not quick:
            yield _measure(make(10 * size), with_regopy=False)


def _measure(workload, *, with_regopy):
    """Each figure is the mean over the workload's inputs."""
    source = workload.modules, workload.data, 1
    policy, questions = Policy.compile(*source), [(workload.query, i) for i in workload.inputs]
    with opa_with(*source) as opa:
        answers = [opa.answer(*question) for question in questions]
        theirs = sum(opa.microseconds(*question) for question in questions) / len(questions)
    ours = [policy.evaluate(*question) for question in questions]
    require_agreement(workload.title, comparable(ours), comparable(answers))
    rounds = zip(*(regate_microseconds(policy, *q) for q in questions), strict=True)
    note = ""
    if with_regopy:
        second = Regopy(*source).microseconds(*questions[0], answers[0])
        note = f"regopy {theirs / second:.2g}x" if second else "regopy wrong, or over 10 s"
    figures = [sum(times) / len(times) for times in rounds]
    return compare(workload.title, "µs", figures, [theirs], note=note)
