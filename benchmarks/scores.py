"""Both engines' answers to the public corpora, beside OPA's: `python -m benchmarks.scores`."""

from collections import Counter

import click
import pytest

from regate import Policy, RegoError
from regate.engines import ENGINES
from tests.support.cases import conformance_fault, group_faults
from tests.support.corpora import read_corpus

EXACT, WRONG, ERROR, REFUSED = OUTCOMES = ("Exact", "Wrong", "Error", "Refused at load")


def conformance_outcomes(cases, engine):
    for case in cases:
        modules = {f"test-{index}.rego": text for index, text in enumerate(case.get("modules", []))}
        fault = conformance_fault(case, engine=engine)
        yield _outcome(fault, _is_refused([fault], modules, case.get("data"), 1, engine))


def group_outcomes(groups, engine):
    for group in groups:
        faults = [fault for _, fault in group_faults(group, engine=engine)]
        policy = group["modules"], group["data"], group["rego_version"]
        is_refused = _is_refused(faults, *policy, engine)
        yield from (_outcome(fault, is_refused) for fault in faults)


def _is_refused(faults, modules, data, rego_version, engine):
    try:
        if all(faults):
            Policy.compile(modules, data, rego_version, engine=engine)
    except RegoError:
        return True
    return False


def _outcome(fault, is_refused):
    if fault is None:
        return EXACT
    if is_refused:
        return REFUSED
    return ERROR if fault.startswith("raised") else WRONG


CORPORA = [
    ("OPA conformance", "opa-conformance.jsonl.gz", conformance_outcomes),
    ("Gatekeeper library", "gatekeeper.jsonl.gz", group_outcomes),
    ("Edge cases", "edge-cases.jsonl", group_outcomes),
]


@click.command()
def main():
    """Prints a table, with a row for each corpus and engine."""
    try:
        corpora = [(title, read_corpus(file), outcomes) for title, file, outcomes in CORPORA]
    except pytest.skip.Exception as missing:
        raise click.ClickException(str(missing)) from None
    _row("Corpus", "Engine", "Cases", *OUTCOMES)
    _row("---", "---", *["---:"] * (1 + len(OUTCOMES)))
    for title, cases, outcomes in corpora:
        for engine in ENGINES:
            counts = Counter(outcomes(cases, engine))
            _row(title, engine, f"{counts.total():,}", *(f"{counts[each]:,}" for each in OUTCOMES))


def _row(*cells):
    click.echo(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
