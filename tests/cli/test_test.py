"""`regate test` beside `opa test`, on the same folders."""

import json
import re
import shlex

import pytest

from tests.support.commands import run_opa, run_regate
from tests.support.trees import write_tree

POLICY = """package p

default allow := false

allow if {
    input.user == "ada"
    some role in input.roles
    count(role) > 1
}

allow if {
    input.user in {"bob", "eve"}
    input.n > 1
}

grade(x) := 1 if {
    x > 5
} else := 2 if {
    x > 3
} else := 3

clash := 1
clash := 2 if input.clash

report contains {
    "a": input.a,
    "b": [y |
        some y in input.ys
        y > 1
    ],
} if {
    every z in input.ys {
        z > 0
    }
}
"""
TESTS = """package p_test
import data.p
test_ok if p.allow with input as {"user": "ada", "roles": ["ab"]}
test_ok if {
    print("héllo", 1)
    p.grade(4) == 2
}
test_ok_report if p.report with input as {"a": 1, "ys": [1]}
test_ok_refused if not p.allow with input as {"user": "zoe"}
test_ok_cases[x] if some x in [1, [2], "a"]
test_ok_no_cases[x] if some x in []
group.test_ok if true
group.test_ok if true
test_twice if true
test_twice if p.allow
test_grade if {
    print("failing")
    x := 3
    p.grade(x) == 1
}
test_clash if p.clash with input.clash as true
todo_test_later if false
test_value := 3
test_object := {"a": true}
test_set contains 1
test_division if 1 / 0 == 1
test_cases[name] if {
    some name, n in {"one": 1, "two b": 2}
    n == 1
}
test_nested[a][case.note] if {
    some a in ["x", "y"]
    some case in [{"note": "n1", "v": "x"}, {"note": 2, "v": a}]
    case.v == a
}
test_fixed.key[sprintf("n=%d", [n])] if {
    some n in [1, 2]
    n < 2
}
test_values[n] := n == 1 if some n in [1, 2]
test_on_data[u] if { some u in ["ada", "bob"]; data.cfg.mode == "strict" }
test_on_input[u] if { some u in ["ada", "bob"]; input.x == 1 }
test_manual[k] if { some n in [1, 2]; internal.test_case([n]); n == 1; k := n }
test_manual_on_input[n] if { some n in [1, 2]; internal.test_case([n]); input.x == 1 }
test_manual_late[n] if { some n in [1, 2]; n == 1; internal.test_case([n]) }
test_template[$"c{n}"] if { some n in [1, 2]; n == 1 }
test_constant_template[$"c{1}"] if false
test_comprehension[[x | x := n]] if { some n in [1, 2]; n == 1 }
"""
SIMPLE = """package t
test_a if true
test_a if input.x
test_b[name] if { some name, n in {"a": 1, "b": 2}; n == 1 }
"""
INDEXED = """package t
test_a[k] if { some k in [7]; a with input.k as k }
two(_) := 1
two(_) := 2
a if { two(0); input.k == 99 }
""" + "\n".join(f"a if input.k == {n}" for n in range(30))
SLOW = """package slow
test_slow if { some a in numbers.range(1, 9000); some b in numbers.range(1, 9000); a + b < 0 }
"""
EXTRAS = """from regate import builtin
@builtin("acme.triple")
def triple(n: int) -> int: return 3 * n
"""


@pytest.fixture(autouse=True)
def suites(workspace):
    files = {
        "mixed/p.rego": POLICY,
        "mixed/p_test.rego": TESTS,
        "saved/t.rego": "package t\r\n# é\r\ntest_a if {\r\n\ttrue\r\n}\r\n",
        "chained/t.rego": "package t\ntest_a { true } { false }\n",
        "function/t.rego": "package t\ntest_f(x) if x\n",
        "simple/t.rego": SIMPLE,
        "indexed/t.rego": INDEXED,
        "slow/t.rego": SLOW,
        "custom/t.rego": "package t\ntest_a if acme.triple(2) == 6\n",
        "test_extras.py": EXTRAS,
    }
    write_tree(workspace, files)


def both(line):
    return run_regate("test", *shlex.split(line)), run_opa("test", *shlex.split(line))


def verdicts(text):
    """The lines that name a test or a case, or count them. OPA's order varies."""
    lines = re.findall(
        r"^ *[^\s:][^:\n]*: (?:PASS|FAIL|SKIPPED|ERROR)|^[A-Z]+: \d+/\d+", text, re.M
    )
    return sorted(lines)


@pytest.mark.parametrize(
    "line",
    [
        "",
        "mixed",
        "mixed -r test_ok",
        "mixed -r test_ok -v --var-values -p 1",
        "mixed --run 'p_test\\.test_(cases|nested)$'",
        "mixed -r later",
        "mixed -r later -z",
        "mixed -r nothing",
        "mixed -r nothing --fail-on-empty",
        "mixed -r '('",
        "mixed -r test_ok --count 2",
        "mixed --ignore '*_test.rego'",
        "mixed -r test_ok --threshold 10",
        "mixed -r test_ok --threshold 99",
        "mixed --threshold 101",
        "mixed -r test_grade -c",
        "saved policy",
        "chained --v0-compatible",
        "chained --v1-compatible",
        "function",
        "indexed",
        "slow --timeout 50ms",
        "-b bundle second",
        "unsafe.rego",
        "missing",
    ],
)
def test_same_verdicts_and_status(line):
    ours, opas = both(line)
    assert (ours.status, verdicts(ours.stdout)) == (opas.status, verdicts(opas.stdout))


def test_same_json():
    def comparable(outcome):
        def hook(fields):
            return {k: v for k, v in fields.items() if k not in ("duration", "explanation")}

        tests = json.loads(outcome.stdout, object_hook=hook)
        return sorted(tests, key=lambda test: test["location"]["row"])

    ours, opas = both("mixed -f json")
    assert comparable(ours) == comparable(opas)


@pytest.mark.parametrize(
    "line", ["mixed -r test_ok", "mixed -r refused", "mixed -r later", "saved", "plain"]
)
def test_same_coverage(line):
    ours, opas = both(f"{line} --coverage")
    assert ours[:2] == opas[:2]


def test_same_shortfall():
    ours, opas = both("mixed -r test_ok --threshold 99 -v")
    assert ours == opas


@pytest.mark.parametrize(
    ("pattern", "told"),
    [
        ("test_grade", "test_grade fails at p.grade(x) == 1"),
        ("test_grade", "x is 3; p.grade(x) is 3"),
        ("test_grade", "\n  failing\n"),
        ("test_twice", "allow fails at input.user"),
        ("test_division", "div: divide by zero"),
        ("test_clash", "mixed/p.rego:23 gives 2"),
        ("test_value$", "test_value is 3"),
        ("test_nested", 'case.v is "x"; a is "y"'),
        ("test_fixed", "n is 2"),
        ("test_manual$", "n is 2"),
        ("test_template", "n is 2"),
    ],
)
def test_a_failure_is_explained(pattern, told):
    assert told in run_regate("test", "mixed", "-r", pattern).stdout


def test_custom_builtins(workspace, monkeypatch):
    monkeypatch.syspath_prepend(workspace)
    assert run_regate("test", "custom", "--builtins", "test_extras")[:2] == (0, "PASS: 1/1\n")


def test_regopy_engine():
    arguments = "test", "simple"
    ours, opas = run_regate(*arguments, "--engine", "regopy"), run_opa(*arguments)
    assert (ours.status, verdicts(ours.stdout)) == (opas.status, verdicts(opas.stdout))
