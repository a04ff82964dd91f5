"""Evaluation of the Gatekeeper library's cases, beside `opa bench`.

At ten times the size, each template's last case has ten times the containers, volumes, rules and
whatever else its object lists.
"""

from functools import partial
from statistics import geometric_mean

from benchmarks.evaluation import Regopy, opa_with, side_by_side
from benchmarks.report import Result, compare, require_agreement
from regate import UNDEFINED, Policy
from tests.support.corpora import comparable, read_corpus

SUSPECTS, ROUNDS = 3, 5  # the templates with the lowest ratios are timed again, this many times


def run(quick):
    by_template, regopy_ratios, larger, growth = {}, [], [], []
    for group in read_corpus("gatekeeper.jsonl.gz"):
        template = group["name"].split("/")[0]
        is_new = template not in by_template
        if quick and not is_new:
            continue
        source = group["modules"], group["data"], group["rego_version"]
        policy, regopy = Policy.compile(*source), Regopy(*source)
        cases = list(enumerate(group["cases"]))
        inputs = [case["input"] for _, case in cases]
        with opa_with(*source) as opa:
            for index, case in cases[-1:] if quick else cases:
                work, query = f"{group['name']} {case['name']}", case["query"]
                want = case.get("want", UNDEFINED)  # recorded from OPA
                answer = policy.evaluate(query, inputs[index])
                require_agreement(work, comparable(answer), comparable(want))
                ours, theirs = side_by_side(policy, opa, query, inputs, index)
                second = regopy.microseconds(query, inputs[index], want)
                regopy_ratios += [theirs / second] if second else []
                note = f"regopy {theirs / second:.2f}x" if second else "regopy wrong"
                result = compare(work, "µs", [ours], [theirs], note=note)
                by_template.setdefault(template, []).append(result)
                yield result
            if not quick and is_new and (large := _ten_times(work, policy, opa, query, inputs)):
                larger.append(large)
                growth.append(large.regate / result.regate)
                yield large
    suspects = sorted(by_template, key=lambda template: _mean("", by_template[template]).ratio)
    rounds = 1 if quick else ROUNDS
    yield min((_best_of(rounds, each) for each in suspects[:SUSPECTS]), key=lambda mean: mean.ratio)
    results = [result for each in by_template.values() for result in each]
    note = f"regopy {geometric_mean(regopy_ratios):.2f}x on the {len(regopy_ratios)} it gets right"
    yield _mean(f"geometric mean of {len(results)} cases", results, note)
    if larger:
        note = f"Regate takes {geometric_mean(growth):.1f} times as long, at most {max(growth):.1f}"
        yield _mean(f"ten times the size: geometric mean of {len(larger)}", larger, note)


def _best_of(rounds, template):
    """A template has few cases, so in a single round one slow spell can decide its ratio."""
    results = []
    for group in read_corpus("gatekeeper.jsonl.gz"):
        if group["name"].split("/")[0] != template:
            continue
        source = group["modules"], group["data"], group["rego_version"]
        policy, inputs = Policy.compile(*source), [case["input"] for case in group["cases"]]
        with opa_with(*source) as opa:
            for index, case in enumerate(group["cases"]):
                timed = partial(side_by_side, policy, opa, case["query"], inputs, index)
                ours, theirs = zip(*(timed() for _ in range(rounds)), strict=True)
                results.append(compare(case["name"], "µs", [min(ours)], [min(theirs)]))
    return _mean(f"slowest: {template}", results)


def _ten_times(work, policy, opa, query, inputs):
    """None if the last input lists nothing."""
    reviews = [
        {**each["review"], "object": _longer(each["review"].get("object"))} for each in inputs
    ]
    large = [{**each, "review": review} for each, review in zip(inputs, reviews, strict=True)]
    if reviews[-1]["object"] == inputs[-1]["review"].get("object"):
        return None
    answers = policy.evaluate(query, large[-1]), opa.answer(query, large[-1])
    require_agreement(work, *map(comparable, answers))
    ours, theirs = side_by_side(policy, opa, query, large, len(large) - 1)
    return compare(f"{work}, ten times", "µs", [ours], [theirs])


def _longer(value):
    """Each outermost list ten times over. A copy of an item gets a name of its own."""
    if type(value) is dict:
        return {key: _longer(item) for key, item in value.items()}
    if type(value) is not list:
        return value
    return value + [
        {**item, "name": f"{item['name']}-{n}"} if type(item) is dict and "name" in item else item
        for n in range(9)
        for item in value
    ]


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
