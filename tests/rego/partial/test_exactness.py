"""On every input of a grid, a residual answers as the policy does. The real OPA runs both."""

import json
from itertools import product
from types import SimpleNamespace

import pytest

from regate import Policy, RegoError
from tests.differential.engines import Opa
from tests.support.corpora import comparable
from tests.support.requirements import require_program
from tests.support.residuals import Leftover

KNOWN = {"user": "ada", "n": 2}
DATA = {"levels": {"a": 1, "1": 2}, "list": ["x", "y"]}
MISSING = object()
INPUTS = [
    {name: value for name, value in {"a": a, "b": b}.items() if value is not MISSING}
    for a, b in product([MISSING, False, 1, "a", [1, 2], {"a": 2}], [MISSING, 1, 2, [2, 1]])
]

POLICIES = {
    "not covers a ref": "p if not input.a == 1",
    "not does not cover an operand": 'p if not startswith(input.a, "a")',
    "not covers all of a rule": "q if input.a > 1\np if not q",
    "the newer not": 'import future.keywords.not\np if not startswith(input.a, "a")',
    "not of a loop": "q(x) if x[_] == 2\np if not q(input.a)",
    "default": "default p := 0\np := input.a if input.b == 1",
    "else": 'p := input.a if input.b == 1\nelse := false if input.a\nelse := "last"',
    "every": "p if every x in input.a { x >= input.b }",
    "every with alternatives": "q(1)\nq(x) if x == input.b\np if every x in input.a { q(x) }",
    "two values": "p := 1 if input.a\np := input.b",
    "two values from a loop": "p := x if { some x in input.a; x >= input.b }",
    "a conflict under not": "q := 1 if input.a\nq := 2 if input.b\np if not q == 3",
    "a known conflict behind an unknown": "q := x if some x in [1, input.n]\np if { input.a; q }",
    "a loop that stops before a conflict": (
        "f(x) := 1 if x > 0\nf(x) := 2 if x == 2\np if { some x in input.b; f(x) }"
    ),
    "a set, whose order decides a conflict": (
        "s contains x if some x in input.b\nf(x) := 1\nf(2) := 2\np if { some x in s; f(x) }"
    ),
    "keys that clash": 'p[input.a] := 1\np[input.b] := 2\np["a"] := 1',
    "a member of a rule whose others clash": (
        "q[1] := input.a\nq[1] := 5\nq[2] := 0\np := q[input.b]"
    ),
    "a later key of a literal wins": "p := {input.a: 1, input.b: 2}",
    "ref heads": (
        "p[input.a].x := input.b\np[input.b].y.z := 1\np.a.x := 2\np.c[input.a] contains input.b"
    ),
    "an array keeps order and repeats": (
        "s contains x if some x in input.b\ns contains 1\n"
        "p := [[x, y] | some x in s; some y in input.a]"
    ),
    "set operations": "s := {x | some x in input.a}\np := [s - {1}, s & {input.b}, s | {3}]",
    "counts": "s contains x if some x in input.a\np := [count(s) > 0, count(s) == 1, s == set()]",
    "a known table": "p := data.levels[input.a]",
    "a known array": "p := data.list[input.b]",
    "patterns": 'p := x if [x, 2] = input.a\nelse := y if input.a = {"a": y}',
    "the whole input": "p := [input, count(input), object.keys(input)]",
    "a loop over the input": "p contains key if input[key] == 1",
    "object.get on the input": (
        'p := [object.get(input, "user", 0), object.get(input, ["a", 0], 7)]'
    ),
    "with an unknown": "q := [input.n, input.a]\np := x if { x := q with input.n as input.b }",
    "with, into an unknown": "q := input.a\np := x if { x := q with input.a.z as 1 }",
    "with data": "q := data.levels\np := x if { x := q with data.levels.a as input.a }",
    "with a rule": "q := 1\nr := q + 1\np := x if { x := r with q as input.b }",
    "with a function": (
        "f(x) := count(x) + 1\nq := count(input.a)\np := x if { x := q with count as f }"
    ),
    "walk": "p contains path if walk(input.a, [path, 2])",
    "a template string": 'p := $"{input.user} has {input.a}"',
    "types that inlining brings together": (
        'f(x) if x == 1\nf(x) if x == "a"\np if f(split(input.a, "/")[0])'
    ),
    "many rules with two values each": "\n".join(
        [
            *(f"default q{n} := false\nq{n} if input.{'ab'[n % 2]} > {n % 3}" for n in range(12)),
            f"p := [{', '.join(f'q{n}' for n in range(12))}]",
        ]
    ),
    "an index of definitions": "\n".join(
        f'p contains {n} if {{ input.user == "{user}"; input.a }}'
        for n, user in enumerate(["ada", "bob", "cy"] * 3)
    )
    + "\np contains input.b",
}
LIBRARY = "package lib\n\nk := 1\na := input.b\ninner.c contains input.a"
POLICIES["a package"] = "p := data.lib"
POLICIES["a rule chosen by an unknown"] = "p := data.lib[input.a]"
POLICIES["a loop over a package"] = "p := [[name, value] | value := data.lib[name]]"


@pytest.fixture(scope="module")
def opa():
    with Opa(require_program("opa")) as server:
        yield server


def answers(opa, sources, data, path, inputs):
    assert opa.load(SimpleNamespace(data=data, sources=lambda: sources)) is None
    return [opa.ask(path, input) for input in inputs]


def leftover_of(source, **asked):
    sources = {"lib.rego": LIBRARY, "t.rego": f"package t\n{source}"}
    policy = Policy.compile(sources, DATA, 1, lazy=True)
    unknowns = ["input.a", "input.b"]
    return sources, policy, Leftover(policy, "x = data.t.p", KNOWN, unknowns=unknowns, **asked)


@pytest.mark.parametrize("name", POLICIES)
def test_opa_gives_the_residual_the_answers_of_the_policy(opa, name):
    sources, _, leftover = leftover_of(POLICIES[name])
    expected = answers(opa, sources, DATA, "t/p", [KNOWN | input for input in INPUTS])
    rules = [f"all contains x if {{\n{query}\n}}" for query in leftover.queries]
    modules = [*leftover.modules, "\n".join(["package leftover", *rules])]
    actual = answers(opa, dict(enumerate(modules)), {}, "leftover/all", INPUTS)
    assert len(set(map(str, expected))) > 1
    for input, want, got in zip(INPUTS, expected, actual, strict=True):
        if want.kind == "error":
            assert (got.kind, got.value) == ("error", want.value), f"{input}\n{leftover}"
        else:
            values = [want.value] if want.kind == "value" else []
            assert comparable(got.value) == comparable(values), f"{input}\n{leftover}"


def solutions(query, *arguments):
    try:
        return {json.dumps(bindings["x"], sort_keys=True) for bindings in query(*arguments)}
    except RegoError as error:
        return error.code


@pytest.mark.parametrize("name", POLICIES)
def test_rules_that_are_not_inlined_give_the_same_answers(name):
    _, policy, leftover = leftover_of(POLICIES[name], shallow_inlining=True)
    for input in INPUTS:
        expected = solutions(policy.query, "x = data.t.p", KNOWN | input)
        assert solutions(leftover.query, input) == expected, f"{input}\n{leftover}"
