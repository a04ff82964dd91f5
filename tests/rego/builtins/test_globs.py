"""`glob.match` gives OPA's answers, also where those are not the textbook ones."""

import random
import subprocess

import pytest

from regate import Policy, RegoError
from regate.compat.errors import UnsupportedError
from regate.rego.builtins.globs import match
from regate.rego.errors import BuiltinError
from tests.support.opa import call_text, evaluate_expressions
from tests.support.requirements import require_program

CORNERS = [
    ("/{a/*,b}", ["/"], "/a/x"),
    ("/{b,a/*}", ["/"], "/a/x"),
    ("a{,b}", [], "a"),
    ("*{,b}", [], ""),
    ("?a", [], "éa"),
    ("??", [".", ":"], "a:"),
    ("***", [], ""),
    ("?", [], ""),
    ("a/**/b", ["/"], "a/b"),
    ("[a]**a", [], "a"),
    ("{*a,b}*c", ["/"], "aa/c"),
    ("a\0b", [], "ab"),
    ("*\0b", [], "a"),
    ("\ufffd", [], "\ufffd"),
    ("{a,b", [], "b"),
    ("a\\", [], "a"),
]
LETTERS = "aaabb./:é"
# Each wildcard or class, and some texts that it might match.
PIECES = {
    "*": ["", "a", "ab", "é", "b:"],
    "**": ["", "a", "a/b", "é."],
    "?": ["a", "b", "é", ""],
    "[ab]": ["a", "b"],
    "[a]": ["a"],
    "[!a]": ["b", "é", "/"],
    "[!/]": ["a", "é"],
    "[a-c]": ["a", "b"],
    "[!a-c]": [".", "é"],
}
DELIMITERS = [None, [], ["/"], ["/"], [".", ":"], ["/", "."]]


def random_glob(rng, depth=0):
    """A pattern, and a text that is likely to match it."""
    pattern = text = ""
    for _ in range(rng.randint(0, 3) if depth else rng.randint(1, 6)):
        roll = rng.random()
        if roll < 0.2 and depth < 2:
            choices = [random_glob(rng, depth + 1) for _ in range(rng.randint(1, 3))]
            pattern += "{" + ",".join(each for each, _ in choices) + "}"
            text += rng.choice(choices)[1]
        elif roll < 0.6:
            pattern += (piece := rng.choice(list(PIECES)))
            text += rng.choice(PIECES[piece])
        else:
            pattern += (letter := rng.choice(LETTERS))
            text += letter
    return pattern, text


def random_call(rng):
    pattern, text = random_glob(rng)
    if rng.random() < 0.3:
        cut = rng.randint(0, len(text))
        text = text[:cut] + rng.choice(["", *LETTERS]) + text[cut + rng.randint(0, 1) :]
    return pattern, rng.choice(DELIMITERS), text


def differences(calls):
    answers = []
    for call in calls:
        try:
            answers.append((call, match(*call)))
        except BuiltinError:
            answers.append((call, None))
        except UnsupportedError as error:  # it would take the whole run of OPA down
            if "OPA crashes" not in str(error):
                raise
    assert len(answers) > 0.9 * len(calls)
    wanted = evaluate_expressions([call_text("glob.match", call) for call, _ in answers])
    return [
        (*pair, opa.value)
        for pair, opa in zip(answers, wanted, strict=True)
        if pair[1] != opa.value
    ]


def test_corners():
    assert differences(CORNERS) == []


@pytest.mark.parametrize("seed", range(3))
def test_random_globs(seed):
    rng = random.Random(seed)
    assert differences([random_call(rng) for _ in range(1500)]) == []


def test_where_opa_crashes_the_decision_fails():
    query = 'not glob.match("a{/*,}", ["/"], "a")'
    opa = subprocess.run([require_program("opa"), "eval", query], capture_output=True, check=False)
    assert b"panic" in opa.stderr
    with pytest.raises(RegoError, match="OPA crashes"):
        Policy.compile({}).query(query)


@pytest.mark.parametrize(
    ("pattern", "text"),
    [("?*b" + "*a" * 40, "a" * 5000), ("??a" * 200, "a"), ("{a*," * 200, "a")],
    ids=["steps", "parts", "braces"],
)
def test_a_search_that_is_too_long_fails_the_decision(pattern, text):
    with pytest.raises(RegoError) as raised:
        Policy.compile({}).query("not glob.match(input[0], [], input[1])", [pattern, text])
    assert raised.value.code == "eval_limit_error"


def test_plain_wildcards_take_any_length():
    assert not match("*a" * 300 + "b", [], "a" * 100_000)
