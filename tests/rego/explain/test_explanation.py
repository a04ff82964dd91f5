"""What an explanation holds, in what order, and within what limits."""

import time
import tracemalloc

import pytest

from regate import UNDEFINED, Options, Policy, RegoError, builtin
from regate.rego.errors import OverBudgetError

ROUTES = """default allow := false
allow if {
    input.role == "admin"
    input.mfa
}
allow if {
    input.method == "GET"
    input.role == "viewer"
    input.hour < 18
}"""


def compiled(rules, **options):
    return Policy.compile({"p.rego": f"package p\n{rules}"}, {"limit": 5}, **options)


def test_nearest_miss_comes_first():
    input = {"method": "GET", "role": "viewer", "hour": 22}
    assert compiled(ROUTES).explain("p/allow", input).text().split("\n") == [
        "data.p.allow is false, its default",
        "",
        "p.rego:10: allow fails at input.hour < 18  (condition 3 of 3)",
        "    input.hour is 22",
        'p.rego:4: allow fails at input.role == "admin"  (condition 1 of 2)',
        '    input.role is "viewer"',
    ]


def test_only_the_definition_that_held_is_told():
    input = {"method": "GET", "role": "viewer", "hour": 9}
    place = {"file": "p.rego", "held": True}
    conditions = [
        {**place, "row": 8, "expression": 'input.method == "GET"'},
        {**place, "row": 9, "expression": 'input.role == "viewer"'},
        {**place, "row": 10, "expression": "input.hour < 18", "values": {"input.hour": "9"}},
    ]
    assert compiled(ROUTES).explain("data.p.allow", input).as_json() == {
        "version": 1,
        "result": True,
        "summary": "data.p.allow is true",
        "causes": [],
        "remarks": [],
        "reasons": [{**place, "row": 7, "rule": "allow", "detail": "holds", "reasons": conditions}],
    }


@pytest.mark.parametrize(
    ("rules", "path", "input", "told"),
    [
        ("a := 1", "limit", {}, "data.limit is 5, from base data"),
        ("allow := 1", "p/alow", {}, "there is data.p.allow"),
        ("f(x) := x", "p/f", {}, "it is a function"),
        ("a if input.x", "p/a", UNDEFINED, "input is undefined: none was given"),
        ("a if input.x\nb := 2", "p", {}, "p.rego:3: b is 2"),
        ("a := 1 if input.n > 5\nelse := 2", "p/a", {"n": 1}, "a fails at input.n > 5"),
        ('a := {"ok": b}\ndefault b := false\nb if input.x', "p/a/ok", {}, "b fails at input.x"),
        ("a if b with input.n as 2\nb if input.n == 1", "p/a", {"n": 1}, "input.n is 2"),
        ("a if f(1) with f as g\nf(_) := true\ng(x) if x > 1", "p/a", {}, "g(1) fails at x > 1"),
        ('a if s.x\ns contains "x" if input.n > 1', "p/a", {"n": 0}, "s fails at input.n > 1"),
        ("a if data.p.r[input.k]\nr.x if input.n", "p/a", {"k": "x"}, "r.x fails at input.n"),
        ("a if input.v[_] == 9", "p/a", {"v": [1, 2]}, "input.v[_] is in turn 1 and 2"),
        ("a if some x in input.v", "p/a", {"v": []}, "input.v is empty"),
        ("a if input.v > input.w", "p/a", {"v": "10", "w": "9"}, "letter by letter"),
        ("a if input.v == [1, 2]", "p/a", {"v": (1, "2")}, 'at [1], the string "2"'),
        ("a := [to_number(x) | some x in input]", "p/a", ["1", "x"], "A built-in failed: to_n"),
        ("import future.keywords.not\na if not input.n > 1", "p/a", {"n": 2}, "input.n is 2"),
        ("a if {\r\n  input.e == [ # one\r\n 1]\r\n}", "p/a", {}, "e == [ 1]"),
        ("a if input.v == `\x1b[2J`", "p/a", {"v": "\x1b[H"}, '`?[2J`\n    input.v is "\\x1b[H"'),
    ],
)
def test_tells(rules, path, input, told):
    assert told in compiled(rules).explain(path, input).text()


def test_a_conflict_is_raised_with_both_values():
    with pytest.raises(RegoError) as raised:
        compiled("a := 1\na := input.n").explain("p/a", {"n": 2})
    assert raised.value.hint == "p.rego:2 gives 1, and p.rego:3 gives 2"


def test_a_conflict_that_the_index_skips_changes_no_result():
    rules = "f(_) := 1\nf(_) := 2\na if { f(0); input.k == 99 }\n"
    rules += "\n".join(f"a if input.k == {n}" for n in range(30))
    assert compiled(rules).explain("p/a", {"k": 7}).result is True


def test_options_are_those_of_a_decision():
    policy, printed, errors = compiled('a if { print("hi"); 1 / input.n }'), [], []
    options = Options(on_print=lambda _, text: printed.append(text), on_builtin_error=errors.append)
    assert policy.explain("p/a", {"n": 0}, options=options).result is UNDEFINED
    assert (printed, len(errors)) == (["hi"], 1)
    with pytest.raises(RegoError, match="divide by zero"):
        policy.explain("p/a", {"n": 0}, options=Options(strict_builtin_errors=True))
    with pytest.raises(OverBudgetError):
        policy.explain("p/a", {"n": 1}, options=Options(inline_budget=1))


def test_a_built_in_is_called_once():
    calls = []

    @builtin("acme.score")
    def score(name: str) -> int:
        calls.append(name)
        return 3

    policy = compiled('a if b\nb if acme.score("x") > 5', builtins=[score])
    assert 'acme.score("x") is 3' in policy.explain("p/a").text()
    assert calls == ["x"]


LOOPS = """a if { some x in input; some y in input; near(x, y) }
near(x, y) if { x == 77; y == 55; x < y }"""


def test_a_long_loop_keeps_its_nearest_miss_and_little_else():
    policy, numbers = compiled(LOOPS), list(range(100))
    policy.explain("p/a", [])
    tracemalloc.start()
    text = policy.explain("p/a", numbers, options=Options(timeout=300)).text()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "10,000 tries" in text
    assert "near(77, 55) fails at x < y" in text
    assert peak < 500_000


def test_the_result_stands_when_tracing_passes_a_limit():
    waits = iter([1.1, 0])

    @builtin("acme.wait")
    def wait() -> bool:
        time.sleep(next(waits))
        return True

    policy = compiled("a if acme.wait()", builtins=[wait])
    explanation = policy.explain("p/a", options=Options(timeout=1))
    assert explanation.result is True
    assert "Not explained: tracing stopped" in explanation.text()


def test_many_definitions_are_cut_to_a_screen():
    explanation = compiled("\n".join(f"a if input == {n}" for n in range(30))).explain("p/a", -1)
    assert explanation.text().endswith("\n... and 20 more, in the full explanation")
    assert explanation.text(full=True).count("fails at") == 30
