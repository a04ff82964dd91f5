"""Which policies raise the recursion limit of the program that compiles them."""

import sys
from pathlib import Path

import pytest

from regate import Policy
from tests.support.corpora import read_corpus

DEFAULT_LIMIT = 1000
SHAPES = {
    "rules": lambda n: (
        "".join(f"r{i} := r{i + 1}\n" for i in range(n - 2)) + f"r{n - 2} := input\nx := r0"
    ),
    "arrays": lambda n: "x := " + "[1, " * n + "input" + "]" * n,
    "objects": lambda n: "x := " + '{"a": 1, "b": ' * n + "input" + "}" * n,
    "comprehensions": lambda n: "x := " + "[y | y := " * n + "input" + "]" * n,
    "every": lambda n: "x if {" + "every _ in input {" * n + "true" + "}" * n + "}",
    "templates": lambda n: "x := " + '$"{' * n + "input" + '}"' * n,
}


@pytest.fixture(autouse=True)
def default_limit():
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(DEFAULT_LIMIT)
    yield
    sys.setrecursionlimit(before)


def raises_the_limit(shape, size):
    policy = Policy.compile({"t.rego": f"package t\n{SHAPES[shape](size)}"})
    assert policy.evaluate("t/x", [1]) == policy.explain("t/x", [1]).result
    return sys.getrecursionlimit() > DEFAULT_LIMIT


@pytest.mark.parametrize("shape", SHAPES)
def test_only_an_extreme_policy_raises_it(shape):
    assert not raises_the_limit(shape, 100 if shape in ("rules", "arrays", "objects") else 30)
    assert raises_the_limit(shape, 250)


def test_the_shipped_packs_leave_it_alone():
    files = (Path(__file__).parents[2] / "policies").rglob("*.rego")
    Policy.compile({str(file): file.read_text() for file in files})
    assert sys.getrecursionlimit() == DEFAULT_LIMIT


@pytest.mark.parametrize("corpus", ["edge-cases.jsonl", "gatekeeper.jsonl.gz"])
def test_the_corpora_leave_it_alone(corpus):
    for group in read_corpus(corpus):
        Policy.compile(group["modules"])
        assert sys.getrecursionlimit() == DEFAULT_LIMIT, group["name"]
