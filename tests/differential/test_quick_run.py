import pytest

from regate.cache import Cache
from tests.differential.comparison import Comparison, agree
from tests.differential.engines import Opa, Outcome, Regate
from tests.differential.programs import generate
from tests.support.requirements import require_program

PROGRAMS = 300


@pytest.fixture
def comparison(tmp_path):
    with Opa(require_program("opa")) as opa:
        yield Comparison(opa, Cache(tmp_path / "compiled"))


def test_random_programs_get_the_answers_of_opa(comparison):
    for number in range(PROGRAMS):
        if found := comparison.check(generate(0, number)):
            pytest.fail(f"program {number} of seed 0:\n{comparison.shrink(found)}", pytrace=False)
    # Agreement would mean little if most programs were refused or had nothing to say.
    assert comparison.programs["compiled"] > 0.75 * PROGRAMS
    assert comparison.answers["value"] > 0.55 * comparison.answers.total()


def test_a_planted_fault_is_found_and_shrunk(comparison, monkeypatch):
    honest = Regate.ask

    def reversing(self, path, input):
        outcome = honest(self, path, input)
        return Outcome("value", outcome.value[::-1]) if type(outcome.value) is list else outcome

    monkeypatch.setattr(Regate, "ask", reversing)
    found = next(filter(None, (comparison.check(generate(0, n)) for n in range(PROGRAMS))))
    shrunk = comparison.shrink(found)
    assert shrunk.actual.value == shrunk.expected.value[::-1]
    assert len(str(shrunk)) < len(str(found)) / 3


@pytest.mark.parametrize(
    ("expected", "actual", "same"),
    [([1], [1.0], True), ([1], [True], False), ({"a": 0}, {"a": False}, False)],
)
def test_values_compare_as_in_rego(expected, actual, same):
    assert agree(Outcome("value", expected), Outcome("value", actual)) is same
