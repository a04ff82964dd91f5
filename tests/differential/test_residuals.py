from collections import Counter

import pytest

from regate.rego.partial import atoms
from regate.rego.partial.residual import TRUE
from tests.differential.residuals import disagreements

PROGRAMS = 50


def found(counts):
    return (each for n in range(PROGRAMS) for each in disagreements(0, n, counts, largest=500))


def test_residuals_of_random_programs_answer_as_the_programs_do():
    counts = Counter()
    for disagreement in found(counts):
        pytest.fail(disagreement, pytrace=False)
    assert counts["value"] > 0.7 * counts.total()
    assert counts["eval_conflict_error"] > 10


def test_a_planted_fault_is_found(monkeypatch):
    monkeypatch.setattr(atoms, "holds", lambda *_: TRUE)
    assert next(found(Counter()), None)
