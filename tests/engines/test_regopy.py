"""The regopy engine, with the real library in its child processes."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from regate import UNDEFINED, Options, Policy, RegoError, make_host
from regate.engines.regopy.workers import POOL
from regate.rego.errors import OverBudgetError

ENDLESS = "x := count([1 | some a in input; some b in input; some c in input; a + b == c])"


def policy_of(rules, **options):
    return Policy.compile({"t.rego": f"package t\n{rules}"}, engine="regopy", **options)


def regate(*arguments):
    command = [sys.executable, "-m", "regate", *map(str, arguments), "--engine", "regopy"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("rules", "input", "want"),
    [
        ("x if input.a == 1", {"a": 1}, True),
        ("x if input.a == 1", {"a": 2}, UNDEFINED),
        ("x := input", UNDEFINED, UNDEFINED),
        ("default x := false", {}, False),
        ("x := null", {}, None),
        ("x := input", (1, "é\n"), [1, "é\n"]),
        ("x := (1 + 2) * -input", 3, -9),
        ("x := 1 if input\nelse := 2", False, 2),
        ("x if every n in input { n > 0 }", [1, 2], True),
        ("x := [({1} | {2}) == {1, 2}, (1 in input)]", [1], [True, True]),
        ('x := $"<{input}>"', "a", "<a>"),
        pytest.param('x if input == "\\u00e9"', "é", True, id="spellings-of-a-string"),
        pytest.param("x[n] { n := input[_] }", [1], [1], id="a-v0-set-is-a-set"),
    ],
)
def test_decisions(rules, input, want):
    assert policy_of(rules).evaluate("t/x", input) == want


def test_data_can_change():
    policy = policy_of("x := data.n", data={"n": 1})
    assert [each.evaluate("t/x") for each in (policy, policy.with_data({"n": 2}), policy)] == [
        1,
        2,
        1,
    ]


def test_input_does_not_outlive_its_decision():
    policy = policy_of("x := input")
    assert [policy.evaluate("t/x", 1), policy.evaluate("t/x")] == [1, UNDEFINED]


@pytest.mark.parametrize(
    "query", ["1 == 2", "1 == 2; true", "n := input[i]; n > 1", "x + 1", "u.x", "input[_]", "not x"]
)
def test_queries_are_solved_as_by_the_native_engine(query):
    def solved(engine):
        policy = Policy.compile({"t.rego": "package t\nx := 1"}, engine=engine)
        solutions = policy.solve(query, [1, 2], package="t", imports=["data.t as u"])
        return [(each.bindings, [value for _, value in each.expressions]) for each in solutions]

    assert solved("regopy") == solved("native")


@pytest.mark.parametrize("query", ["data.t", "not data.t.x", "y := [n | n := data.t.x]"])
def test_an_error_stays_an_error(query):
    with pytest.raises(RegoError, match="eval_conflict_error"):
        policy_of("x := 1\nx := 2 if input").query(query, True)


def test_strict_builtin_errors():
    policy = policy_of("")
    assert policy.query("y := 1 / input", 0) == []
    with pytest.raises(RegoError, match="divide by zero"):
        policy.query("y := 1 / input", 0, strict_builtin_errors=True)


def mine(value):
    return value


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ('net.cidr_contains("10.0.0.0/8", input)', "net.cidr_contains"),
        ("mine(input)", "mine"),
        ("upper(input) with upper as mine", "mine"),
        ("rego.metadata.rule()", "rego.metadata.rule"),
    ],
)
def test_a_lacking_builtin_is_refused_by_name(body, name):
    with pytest.raises(RegoError, match=f"t.rego:2:.* lacks the built-in {name}"):
        policy_of(f"x if {body}", builtins=[mine])


def test_a_query_is_refused_too():
    with pytest.raises(RegoError, match="lacks the built-in mine"):
        policy_of("", builtins=[mine]).query("not mine(1)")


def test_print_is_captured():
    printed = []
    options = Options(on_print=lambda _, text: printed.append(text))
    assert policy_of('x if print("a", 1)').evaluate("t/x", options=options) is True
    assert printed == ["a 1"]


def test_only_allowed_variables_are_seen(monkeypatch):
    monkeypatch.setenv("SHOWN", "1")
    policy = policy_of("x := opa.runtime().env", host=make_host(allowed_env=["SHOWN"]))
    assert policy.evaluate("t/x") == {"SHOWN": "1"}


def test_the_time_limit_holds():
    policy = policy_of(ENDLESS)
    with pytest.raises(RegoError, match="eval_cancel_error"):
        policy.evaluate("t/x", list(range(2000)), options=Options(timeout=0.2))
    assert policy.evaluate("t/x", [0]) == 1


def test_a_crash_fails_one_decision():
    policy = policy_of(f'{ENDLESS} if print("started")')
    with POOL.worker(60) as worker:  # the one that is used next
        pid = worker._process.pid
    options = Options(timeout=60, on_print=lambda *_: os.kill(pid, signal.SIGSEGV))
    with pytest.raises(RegoError, match="engine_error: regopy crashed"):
        policy.evaluate("t/x", list(range(2000)), options=options)
    assert policy.evaluate("t/x", [0]) == 1


def test_it_never_runs_inline():
    with pytest.raises(OverBudgetError):
        policy_of("x := 1").evaluate("t/x", options=Options(inline_budget=10))


def test_threads_get_their_own_answers():
    policy, options = policy_of("x := input + 1"), Options(timeout=60)
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda n: policy.evaluate("t/x", n, options=options), range(200)))
    assert answers == list(range(1, 201))


def test_eval_warns_once_on_stderr():
    run = regate("eval", "1 + 2")
    assert json.loads(run.stdout)["result"][0]["expressions"][0]["value"] == 3
    assert run.stderr.count("docs/compatibility.md") == 1


def test_repeated_tests_are_judged_apart(tmp_path):
    (tmp_path / "t.rego").write_text("package t\ntest_a if 1 == 2\ntest_a if true\n")
    results = json.loads(regate("test", tmp_path, "--format", "json").stdout)
    failed = {each["name"]: each.get("fail", False) for each in results}
    assert failed == {"test_a": True, "test_a#01": False}
