"""Policies that each pass rewrites give OPA's answers, with the passes on and off."""

import json
import warnings
from enum import StrEnum
from functools import partial
from random import Random

import pytest

from regate import UNDEFINED, Options, Policy, RegoError, builtin
from regate.rego.syntax import parse_module
from regate.replay.errors import UnreliableError
from regate.replay.masked_values import Masked
from tests.support.corpora import comparable
from tests.support.opa import answers_for_inputs

VALUES = ["a", 'é"\n', "", 0, 1, 1.5, True, False, None, [], ["a"], [1], [True], {}, {"a": 1}]
INPUTS = [
    *VALUES,
    *({"x": value} for value in VALUES),
    *({"x": value, "a": {"b": {"c": value, "d": other}}} for value in VALUES for other in ("a", 1)),
    *({"a": {"b": value}} for value in VALUES),
]
CALLS = """
same(x) := x
head(x) := x[0]
head(x) := x if is_number(x)
has_c(x) if x.a.b.c
holds(xs, x) if xs[_] == x
label(x) := "text" if is_string(x) else := "none" if x == null
default fallback(_) := "default"
fallback(x) := x if x != 1
from_input(_) := input.x

chained := [z | y := same(same(input.x)); some _ in [1]; z := same(same(y))]
constants := [head(1), head(["a"]), same(false), label("a"), fallback(1)]
negated if not has_c(input)
negated_constant if not same(false)
held if same(input.x)
searched := [v | some v in ["a", 1, true]; holds(input.x, v)]
labels := [label(input.x), fallback(input.x)]
replaced := x if x := from_input(0) with input.x as "other"
"""
PREFIXES = """
found contains ["c", input.a.b.c]
found contains ["d", input.a.b.d]
found contains ["deep", input.a.b.c.a]
found contains ["none"] if not input.a.b.e
found contains ["with", x] if x := input.a.b.c with input.a as {"b": {"c": "other"}}
"""
FORMATS = """
plain := sprintf("%v|%s|%d|%q|100%%", [input.x, input.x, input.x, input.x])
braces := sprintf("{x} {%v} %%v", [{input.x}])
missing := sprintf("%v %v", [input.x])
extra := sprintf("%v", [input.x, 1])
shared := [sprintf("%v", xs), xs] if xs := [input.x]
"""
COMPARISONS = """
empty if input.x == []
letters if input.x == ["a"]
ones if input.x == [1]
nested if input.x == {"a": 1}
no_letters if not startswith(input.x, "a")
members := {[k, v] | s := {input.x, "b"}; v := s[k]}
entries := {[k, v] | o := {input.x: 1, "b": 2}; v := o[k]}
ordered contains {"k": v} if some v in [input.x, "b", 2, [0], {"a": 0}, input.x]
"""
GROUPS = """
keys := array.concat([input.x, 1, input.x], split("ababababababababa", ""))
rows := [{"k": k, "n": n} | some n, k in keys]
sums := {k: sum(ns) | k := rows[_].k; ns := [r.n | some r in rows; r.k == k]}
sizes contains [k, count(ns)] if { k := rows[_].k; ns := [r.n | some r in rows; r.k == k] }
own contains [u.n, ns] if { some u in rows; k := u.k; ns := [r.n | some r in rows; r.k == k] }
listed := [count(ns) | k := rows[_].k; ns := [r.n | some r in rows; r.k == k]]
many contains {"n": n % 40} if some n in numbers.range(1, 90)
among_many if { some each in many; each.n == input.x }
"""
PATHS = """
deeper := [b, c] if { b := input.a.b; c := input.a.b.c }
apart contains 1 if { not input.a.b.e; input.a.b.c == "a" }
inner := [[b, c] | b := input.a.b; c := [d | d := input.a.b.d]]
replaced := [b, c] if { b := input.a.b; c := input.a.b.c with input.a.b.c as "other" }
"""
STRINGS = """
texts := [input.x, "İǅß /a/", concat("", ["A/" | some _ in numbers.range(1, 600)])]
cases := [[lower(t), upper(t)] | some t in texts]
parts := [[split(t, "/"), trim(t, "/A")] | some t in texts]
changed := [[replace(t, "/", ""), replace(t, "A", "bb")] | some t in texts]
empty := [[split(t, ""), trim(t, ""), replace(t, "", "")] | some t in texts]
kinds := [is_string(input.x), is_number(input.x), is_null(input.x), is_set({input.x})]
written := sprintf("%v %v %v", [{"a b": [input.x], "k": 1}, {"k": input.x, "é": 1}, {input.x}])
fractions := [sprintf("%v", [n]) | some n in [1.16, 0.0001, 0.00009, 999999.5, 1000000.5, -0.5]]
"""
MEMBERS = [
    ['{"msg": t, "details": {}}', '{"details": {}, "msg": upper(t)}'],
    ['{"z": t, "a": lower(t)}', '{"a": "b", "z": t}'],
    ['{"msg": t, "details": {}}', '{"msg": t, "details": []}', '{"msg": t}'],
    ['{"msg": "constant", "details": {}}', '{"msg": t, "details": {"n": [count(t)]}}'],
    ['{"details": {}}', '{"details": []}'],
    ['{"a": shared, "msg": t}'],
    ['{"a": own, "b": own}'],
    ['{"msg": t, "from": input}', '{"msg": t, "set": {t}}', "{1: t}", "[[[t]], [[1]]]"],
    ["t", "count(t)", "true", "null", "[t]"],
]


def assert_agreement(tmp_path, rules, inputs):
    source = f"package t\n{rules}"
    want = comparable(answers_for_inputs(tmp_path, source, {}, inputs))
    for optimize in (True, False):
        with warnings.catch_warnings(action="error"):
            policy = Policy.compile({"t.rego": source}, optimize=optimize)
        assert comparable([policy.evaluate("t", each) for each in inputs]) == want


@pytest.mark.parametrize(
    "rules",
    [CALLS, PREFIXES, FORMATS, COMPARISONS, GROUPS, PATHS, STRINGS],
    ids=["calls", "prefixes", "formats", "comparisons", "groups", "paths", "strings"],
)
def test_answers_are_those_of_opa(rules, tmp_path):
    assert_agreement(tmp_path, rules, INPUTS)


def collections_in(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from collections_in(item)


@pytest.mark.parametrize("heads", MEMBERS, ids=lambda heads: heads[0])
def test_a_set_as_an_answer_is_in_order_and_is_the_caller_s_own(heads, tmp_path):
    body = '{ shared := [count(input)]; some x in input; t := sprintf("%v", [x]); own := [t] }'
    source = "package t\n" + "".join(f"p contains {head} if {body}\n" for head in heads)
    inputs = [[], ["a"], ["b", "B", "a", "é", "b", "Z"]]
    wanted = [answer["p"] for answer in answers_for_inputs(tmp_path, source, {}, inputs)]
    policy = Policy.compile({"t.rego": source})
    answers = [policy.evaluate("t/p", each) for each in inputs * 2]
    assert json.dumps(answers, sort_keys=True) == json.dumps(wanted * 2, sort_keys=True)
    places = [id(each) for each in collections_in([answers, inputs])]
    assert len(set(places)) == len(places)


@pytest.mark.parametrize("delimiters", [["/"], [], ["/", "."], None], ids=str)
def test_indexed_globs_agree_with_opa(delimiters, tmp_path):
    random = Random(0)

    def path(parts):
        return random.choice("//.").join(random.choices(parts, k=random.randint(1, 4)))

    patterns = [path(["a", "b", "ab", "*", "*", "a*", ""]) for _ in range(120)]
    patterns += [f"{pattern}/**" for pattern in patterns[:20]]
    rules = "\n".join(
        f"p contains {n} if glob.match(`{each}`, {json.dumps(delimiters)}, input.x)"
        for n, each in enumerate(patterns)
    )
    texts = [path(["a", "b", "ab", "c", ""]) for _ in range(150)]
    assert_agreement(tmp_path, rules, [{"x": each} for each in [*texts, 1, None, ["a"]]])


def test_definitions_that_ask_too_many_different_questions_are_still_found(tmp_path):
    rules = "\n".join(f"p contains {n} if input.k{n % 150} == {n}" for n in range(600))
    assert_agreement(tmp_path, rules, [{f"k{n % 150}": n} for n in range(0, 600, 7)])


ALIKE = [
    'p contains "v{n}" if input.x == "s{n}"',
    "p contains {n} if input.x == {n}",
    "p contains {n} if input.x == [{n}]",
    "p contains {n} if input.x == {boolean}",
    'p contains {n} if input.x in {{"s{n}", {n}}}',
    "p contains input.x[{small}] if input.x",
    'p contains {n} if {{ k := "s{small}"; input.x[k] == k }}',
    'p contains {n} if {{ k := "s{n}"; [k, "s{small}"] == [input.x, k] }}',
    'p contains sprintf("%v{small} %v", [input.x, {n}]) if regex.match("{n}$", input.x)',
    'q["k{n}"] := {n} if startswith(input.x, "s{n}")',
    'r := "v{n}" if input.x == "s{n}"',
    "f({n}) := {n}.5",
]


def test_definitions_that_share_code_keep_their_own_constants(tmp_path):
    rules = [
        form.format(n=n, small=n % 3, boolean=json.dumps(n % 2 == 0))
        for n in range(35)
        for form in ALIKE
    ]
    values = [*VALUES, "s1", "s2", "s34", 34, [34], [0, 1, 2], {"s1": "s1", "s2": "s1"}]
    assert_agreement(tmp_path, "\n".join([*rules, "g := f(input.x)"]), [{"x": x} for x in values])


@pytest.mark.parametrize(
    ("rule", "input"),
    [
        ('p if {{ input.k == "k{n}"; lower(input.v) == "{n}" }}', {"k": "k17", "v": 1}),
        ('p := v if {{ input.k == "k{n}"; some v in input.v }}', {"k": "k17", "v": [1, 2]}),
    ],
    ids=["built-in", "conflict"],
)
def test_an_error_names_the_line_of_its_own_definition(rule, input):
    source = "package t\n" + "\n".join(rule.format(n=n) for n in range(40))
    policy = Policy.compile({"t.rego": source})
    with pytest.raises(RegoError) as caught:
        policy.evaluate("t/p", input, options=Options(strict_builtin_errors=True))
    assert caught.value.location.row == 19


def test_a_group_that_acts_runs_for_every_row():
    seen = []

    @builtin("note")
    def note(value: str) -> bool:
        seen.append(value)
        return True

    body = "k := input[_].k; ns := [r | some r in input; r.k == k]; note(k)"
    policy = Policy.compile(
        {"t.rego": f"package t\np := {{k: count(ns) | {body}}}"}, builtins=[note]
    )
    assert policy.evaluate("t/p", [{"k": "a"}] * 20) == {"a": 20}
    assert len(seen) == 20


def test_a_group_reports_the_errors_of_every_row():
    body = "k := input[_].k; ns := [r | some r in input; r.k == k]; n := to_number(k)"
    policy, errors = (
        Policy.compile({"t.rego": f"package t\np contains [n, ns] if {{ {body} }}"}),
        [],
    )
    policy.evaluate("t/p", [{"k": "a"}] * 20, options=Options(on_builtin_error=errors.append))
    assert len(errors) == 20


def test_a_search_calls_no_builtin_for_a_repeated_member():
    source = """package t
sizes contains size if some size in input
p if { some size in sizes; numbers.range(0, size) == [] }
"""
    policy = Policy.compile({"t.rego": source})
    assert policy.evaluate("t/p", [1_000_000] * 900) is UNDEFINED


def test_an_index_reads_a_rule_only_behind_the_tests_before_it(tmp_path):
    rules = "\n".join(
        f'p contains {n} if {{ input.a == {n % 7}; size == {n % 5}; kind[0] == "k{n % 4}" }}'
        for n in range(700)
    )
    rules = f"size := count(numbers.range(1, input.n))\nkind := [input.k]\n{rules}"
    inputs = [{"a": a, "n": n, "k": "k1"} for a in (0, 6, 7) for n in (1, 4, 9)]
    assert_agreement(tmp_path, rules, inputs)
    policy = Policy.compile({"t.rego": f"package t\n{rules}"})
    assert policy.evaluate("t/p", {"a": 7, "n": 10**9}) == []


@pytest.mark.parametrize(
    "bodies",
    [
        pytest.param(['input.m == "A"; input.a.b.c', 'input.m == "B"; input.a.b.d'], id="prefix"),
        pytest.param(
            [f'input.m == "{m}"; input.a.b == {b}' for m in "ABDEFG" for b in range(5)], id="index"
        ),
    ],
)
def test_replay_needs_no_masked_field_that_no_body_reaches(bodies):
    source = "package t\ndefault p := false\n" + "".join(f"p if {{ {body} }}\n" for body in bodies)
    decide = partial(Policy.compile({"t.rego": source}).evaluate, "t/p")

    def replayed(m):
        record = {"input": {"m": m}, "erased": ["/input/a"]}
        return Masked(record, "input", [("a",)]).settle(decide)

    assert replayed("C") is False
    with pytest.raises(UnreliableError, match="/input/a"):
        replayed("A")


class Method(StrEnum):
    GET = "GET"


@pytest.mark.parametrize("test", ['input[0] == "GET"', 'startswith(input[0], "GE")'])
def test_an_index_reads_input_that_is_not_plain_json(test):
    rules = "".join(f"p contains {n} if {{ {test}; input[1] == {n} }}\n" for n in range(30))
    policy = Policy.compile({"t.rego": f"package t\n{rules}"})
    assert policy.evaluate("t/p", [Method.GET, 7]) == policy.evaluate("t/p", ("GET", 7)) == [7]


def test_an_inlined_function_still_raises_its_conflict():
    policy = Policy.compile({"t.rego": "package t\nf(xs) := xs[_]\np if not f(input)"})
    assert policy.evaluate("t/p", [1, 1]) is UNDEFINED
    with pytest.raises(RegoError, match=r"t.rego:2.*functions must not produce multiple outputs"):
        policy.evaluate("t/p", [1, 2])


def test_a_change_reaches_every_function_that_it_was_inlined_into():
    texts = ["package t\nallow if data.outer.f(input)", "package outer\nf(x) if data.inner.f(x)"]
    unchanged = [parse_module(f"{n}.rego", text) for n, text in enumerate(texts)]
    policy = None
    for name in ("ada", "bob", "ada"):
        inner = parse_module("inner.rego", f'package inner\nf(x) if x == "{name}"')
        policy = Policy.from_modules([*unchanged, inner], previous=policy)
        assert [each for each in ("ada", "bob") if policy.evaluate("t/allow", each)] == [name]


def test_an_inlined_format_keeps_the_limit_on_strings():
    policy = Policy.compile({"t.rego": 'package t\np := sprintf("%s%s", [input, input])'})
    with pytest.raises(RegoError, match="a string passed the limit"):
        policy.evaluate("t/p", "x" * 50_000_001)
