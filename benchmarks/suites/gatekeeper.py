"""Evaluation of the Gatekeeper library's cases, beside `opa bench`."""

from statistics import geometric_mean

from benchmarks.evaluation import Regopy, opa_with, regate_microseconds
from benchmarks.report import Result, compare, require_agreement
from regate import UNDEFINED, Policy
from tests.support.corpora import comparable, read_corpus


def run(quick):
    by_template, regopy_ratios = {}, []
    for group in read_corpus("gatekeeper.jsonl.gz"):
        source = group["modules"], group["data"], group["rego_version"]
        policy, regopy = Policy.compile(*source), Regopy(*source)
        template = group["name"].split("/")[0]
        if quick and template in by_template:
            continue
        with opa_with(*source) as opa:
            for case in group["cases"][-1:] if quick else group["cases"]:
                work, question = f"{group['name']} {case['name']}", (case["query"], case["input"])
                want = case.get("want", UNDEFINED)  # recorded from OPA
                require_agreement(work, comparable(policy.evaluate(*question)), comparable(want))
                theirs = opa.microseconds(*question)
                second = regopy.microseconds(*question, want)
                regopy_ratios += [theirs / second] if second else []
                note = f"regopy {theirs / second:.2f}x" if second else "regopy wrong"
                ours = regate_microseconds(policy, *question)
                result = compare(work, "µs", ours, [theirs], note=note)
                by_template.setdefault(template, []).append(result)
                yield result
    slowest = min(
        (_mean(f"slowest: {t}", r) for t, r in by_template.items()), key=lambda r: r.ratio
    )
    yield slowest
    results = [result for each in by_template.values() for result in each]
    note = f"regopy {geometric_mean(regopy_ratios):.2f}x on the {len(regopy_ratios)} it gets right"
    yield _mean(f"geometric mean of {len(results)} cases", results, note)


def _mean(work, results, note=""):
    """The spread runs from the worst case to the best."""
    ratios = [result.ratio for result in results]
    return Result(
        work=work,
        unit="µs",
        regate=geometric_mean(result.regate for result in results),
        peer=geometric_mean(result.peer for result in results),
        ratio=geometric_mean(ratios),
        low=min(ratios),
        high=max(ratios),
        note=note,
    )
