"""Regate refuses the type errors that OPA does, and never a program that OPA accepts."""

import random

import pytest

from regate.rego.analysis.pipeline import analyse, analyse_query
from regate.rego.builtins import BUILTINS
from regate.rego.errors import TYPE_ERROR, RegoError
from regate.rego.syntax import parse_module, parse_query
from tests.rego.typecheck.generator import Generator
from tests.rego.typecheck.judge import opa_errors, our_errors

_NOT = "import future.keywords.not\n"
_RECORD = 'q := {"a": 1}\n'

REFUSED = [
    "p := upper(1)",
    'p if 1 == "a"',
    'p if not 1 == "a"',
    "p if [1] == [1, 2]",
    'p if {1} == {"a"}',
    'p if {"a": 1} == {"b": 1}',
    'p if count(input.x) == "1"',
    'p := input.x + "a"',
    'p := concat(",", "a")',
    'p := split(input.x, ",")[0] + 1',
    'p if { x := $"{input.x}"; x + 1 }',
    "p if { x := 1; x[_] }",
    "p if { x := [1]; x[1] }",
    "p if { x := [1]; x[-1] }",
    "p if { some x in [1]; upper(x) }",
    'p if { some k, _ in {"a": 1}; k + 1 }',
    'p if { [x, _] := [1, "a"]; upper(x) }',
    "p if { xs := [x | x := 1]; upper(xs[0]) }",
    "p if { x := 1; [y | y := upper(x)] }",
    "p := 1 if false else := upper(1)",
    "p[upper(1)] := 1",
    "p if input.x with input as upper(1)",
    f"{_RECORD}p := q.b",
    f"{_RECORD}p := q.a.b",
    f"{_RECORD}p if every x in input.x {{ x == q.b }}",
    f"{_NOT}{_RECORD}p if not q.b",
    "q contains 1\np if q.a",
    'q[k] := 1 if some k in ["a"]\np if q[1]',
    'q[x][y] := 1 if { x := "a"; y := "b" }\np if startswith(q.a.b, "x")',
    'q[x].b := 1 if x := "a"\np if upper(q.a)',
    'q[x] contains 1 if x := "a"\np if upper(q.a[_])',
    "p if { o := {input.k: 1}; upper(o.a) }",
    "q.a := 1\np if upper(q)",
    'q[k] := 1 if k := "a"\np if q == {"a": "b"}',
    "q if input.x\np if count(q)",
    "f(x) if upper(x)\np if f(1)",
    'f(1) := 1\nf(2) := 2\np := f("a")',
    "f([x]) := x\np := f([1, 2])",
    "f(x) := count(x)\np := upper(f(input.x))",
    "f(x) if { upper(x); x + 1 }",
]
ACCEPTED = [
    'p := 1 == "a"',
    'p if 1 != "a"',
    "p if 1 in 1",
    "p if [] == [1]",
    "p := upper(input.x[1].y)",
    "p := upper(data.elsewhere.x)",
    "p := upper(object.union(input.x, input.y))",
    "p if { x := 1; count([x]); upper(x) }",
    "p if { x := 1; [x, _] = input.x; upper(x) }",
    'p if {1: 1} == {"a": 1 | true}',
    'p if {1: "b"} == {"a": 1 | true}',
    'q := {{"a": "b"}}\np if { k := "a"; q[{k: 1}] }',
    'p if { o := {input.k: 1, "a": "b"}; upper(o.a) }',
    "p if every x in [1] { upper(x) }",
    "p if every x in input.x { some y in 1; x == y }",
    f"{_NOT}p if not upper(1)",
    'default q := "a"\nq := 1 if input.x\np := upper(q)',
    'q := 1 if input.x else := "a"\np := upper(q)',
    'q := {"a": 1} if input.x\nq := {"b": 1} if input.y\np := q.b',
    "q.a := 1\np := q.b",
    'q[k] := 1 if some k in ["a"]\nq.b := "x"\np := upper(q.b)',
    'q[k] := 1 if some k in ["a"]\nq[k] := "x" if some k in [0]\np := upper(q.a)',
    'f(1) := 1\nf("a") := 2\np := f("b")',
    "f(x) := x\np := upper(f(1))",
    "f(x) := 1 if upper(x) else := 2\np := f(1)",
    "f(x) if [1 | upper(x)]\np if f(1)",
]


@pytest.fixture(scope="module")
def opas(tmp_path_factory):
    programs = REFUSED + ACCEPTED
    return dict(zip(programs, opa_errors(programs, tmp_path_factory.mktemp("types")), strict=True))


@pytest.mark.parametrize("program", REFUSED)
def test_refused_in_opas_words(program, opas):
    [error] = our_errors(program)
    assert (error.code, error.message) == (TYPE_ERROR, opas[program][0])


@pytest.mark.parametrize("program", ACCEPTED)
def test_accepted(program, opas):
    assert opas[program] == []
    assert our_errors(program) == ()


@pytest.mark.parametrize(
    ("program", "text", "hint"),
    [
        ("p := upper(1)", "upper(1)", "have: (number); want: (string)"),
        ('p if [1] == {"a"}', '[1] == {"a"}', "left: array<number>; right: set[string]"),
        (f"{_RECORD}p := q.b", "q.b", 'have: "b"; want (one of): ["a"]'),
    ],
)
def test_error_shows_what_it_has_and_wants(program, text, hint):
    [error] = our_errors(program)
    assert (error.location.text, error.hint) == (text, hint)


def test_query_is_checked_against_the_rules():
    analysis = analyse([parse_module("t.rego", f"package t\n{_RECORD}")], BUILTINS)
    assert analyse_query(analysis, parse_query("data.t.q.a + 1"), (), ())
    with pytest.raises(RegoError, match=r"undefined ref: data\.t\.q\.b"):
        analyse_query(analysis, parse_query("data.t.q.b"), (), ())


@pytest.mark.parametrize("shape", ["[r{0}]", "[r{0}, r{0}]", '{{r{0}, {{"a": r{0}}}}}'])
def test_types_stay_small_along_a_chain_of_rules(shape):
    chain = [f"r{index + 1} := {shape.format(index)}" for index in range(400)]
    rules = "\n".join(["r0 := 1", *chain, "p if { r400 == r400; upper(r400) }"])
    assert [error.message for error in our_errors(rules)] == ["upper: invalid argument(s)"]


def test_random_programs(tmp_path):
    rng = random.Random(1)
    programs = [text for _ in range(2000) if len(text := Generator(rng).program()) < 160]
    verdicts = list(zip(programs, opa_errors(programs, tmp_path), strict=True))
    accepted = [program for program, errors in verdicts if errors == []]
    refused = [program for program, errors in verdicts if errors]
    assert min(len(accepted), len(refused)) > 100
    assert [program for program in accepted if our_errors(program)] == []
    assert sum(bool(our_errors(program)) for program in refused) > 0.9 * len(refused)
