"""The Python interface."""

from collections import OrderedDict
from datetime import date
from types import MappingProxyType

import pytest

from regate import UNDEFINED, Options, Policy, RegoError
from regate.rego.errors import OverBudgetError
from regate.rego.runtime import sizes


def policy_of(source, **options):
    return Policy.compile({"t.rego": f"package t\n{source}"}, **options)


@pytest.mark.parametrize("path", ["data.t.p.a", "t/p/a", "/t/p/a", 'data.t["p"].a'])
def test_ways_to_write_a_path(path):
    assert policy_of('p := {"a": {2, 1}}').evaluate(path) == [1, 2]


@pytest.mark.parametrize("path", ["data.t[x]", "data.t.p; true", "data.t.", "data.t.p + 1"])
def test_what_is_no_path(path):
    with pytest.raises(RegoError) as caught:
        policy_of("p := 1").evaluate(path)
    assert caught.value.code == "rego_parse_error"


def test_undefined_is_falsy_and_is_not_null():
    policy = policy_of("p := input")
    assert policy.evaluate("t/p") is UNDEFINED
    assert not policy.evaluate("t/nothing")
    assert policy.evaluate("t/p", None) is None


def test_a_query_gives_bindings():
    policy = policy_of('roles := {"a": 1, "b": 2}')
    assert policy.query("data.t.roles[r] = x; x > input", input=1) == [{"r": "b", "x": 2}]
    assert policy.query("1 == 2") == []


def test_callers_cannot_change_the_policy():
    data = {"list": [1]}
    policy = policy_of('p := {"own": [0], "stored": data.list}', data=data)
    data["list"].append(2)
    for part in policy.evaluate("t/p").values():
        part.append(3)
    assert policy.evaluate("t/p") == {"own": [0], "stored": [1]}


@pytest.mark.parametrize(
    "body",
    [
        'input.roles[_] == "guest"',
        '"guest" in input.roles',
        'input.roles == ["guest"]',
        'input.roles[0] == "guest"',
        "count(input.roles) == 1",
        "is_array(input.roles)",
        "[_] = input.roles",
        'every role in input.roles { role == "guest" }',
    ],
)
@pytest.mark.parametrize("mapping", [dict, OrderedDict, MappingProxyType])
def test_a_tuple_in_the_input_cannot_switch_a_deny_rule_off(body, mapping):
    assert policy_of(f"deny if {{ {body} }}").evaluate("t/deny", mapping({"roles": ("guest",)}))


def test_input_that_is_not_json_is_an_error():
    with pytest.raises(RegoError, match="when") as caught:
        policy_of('deny if startswith(input.when, "2")').evaluate("t/deny", {"when": date.min})
    assert caught.value.code == "eval_input_error"


def test_input_too_deep_to_walk_is_an_error():
    deep = []
    for _ in range(100_000):
        deep = [deep]
    with pytest.raises(RegoError) as caught:
        policy_of("p := {input}").evaluate("t/p", deep)
    assert caught.value.code == "eval_limit_error"


RUNAWAYS = [
    "p if { some a in input; some b in input; some c in input; a + b + c < 0 }",
    "p if { some a in input; some b in input; q with input as b }\nq if input < 0",
    "p if { some a in input; count(sort(numbers.range(a, 200000))) < 0 }",
]


@pytest.mark.parametrize("source", RUNAWAYS)
def test_a_runaway_policy_is_stopped(source):
    policy, numbers = policy_of(source), list(range(20_000))
    with pytest.raises(RegoError) as caught:
        policy.evaluate("t/p", numbers, options=Options(timeout=0.05))
    assert caught.value.code == "eval_cancel_error"
    with pytest.raises(OverBudgetError):
        policy.evaluate("t/p", numbers, options=Options(inline_budget=0.001))


@pytest.mark.parametrize(
    "source",
    [
        "p := [x | some x in input]",
        "p := {x | some x in input}",
        "p[x] := 1 if some x in input",
        "p contains x if some x in input",
        "p := numbers.range(1, count(input))",
    ],
)
@pytest.mark.parametrize("limit", [10, 1000])
def test_collections_are_limited(source, limit):
    policy, options = policy_of(source), Options(max_items=limit)
    assert len(policy.evaluate("t/p", list(range(limit)), options=options)) == limit
    with pytest.raises(RegoError) as caught:
        policy.evaluate("t/p", list(range(limit + 1)), options=options)
    assert caught.value.code == "eval_limit_error"


def test_print_shows_undefined_operands_and_always_holds():
    lines = []
    options = Options(on_print=lambda place, text: lines.append((place.row, text)))
    policy = policy_of('p if print("a", input.no, 1 / 0, {"k": [1]})')
    assert policy.evaluate("t/p", {}, options=options) is True
    assert lines == [(2, 'a <undefined> <undefined> {"k": [1]}')]


def steps(first, step, last, times=40):
    return "\n".join([first, *(step.format(n=n + 1, m=n) for n in range(times)), last])


VAST = [
    steps("a0 := [input]", "a{n} := [a{m}, a{m}]", "p := a40"),
    steps("a0 := [input]", "a{n} := [a{m}, a{m}]", "p := count({a25})", times=25),
    steps("p if { a0 := 1", 'a{n} := {{"l": a{m}, "r": a{m}}}', "json.marshal(a40) }"),
    steps("a0 := 1\nb0 := 1", "a{n} := [a{m}, b{m}]\nb{n} := [a{m}, b{m}]", "p if a40 == b40"),
    steps("a0 := [input]", "a{n} := [a{m} | some _ in [1, 2, 3, 4]]", "p := a40"),
    steps("a0 := [input]", "a{n}[k] := a{m} if some k in [1, 2]", "p := a40"),
    steps("a0 := [input]", "a{n} := array.concat([a{m}], [a{m}])", "p := a40"),
    steps("f(x) := [x, x]\na0 := input", "a{n} := f(a{m})", "p := a40"),
    steps("f0(x) := count({x})", "f{n}(x) := f{m}([x, x])", "p := f40(input)"),
    steps(
        "a0 := count({input})", "a{n} := x if x := a{m} with input as [input, input]", "p := a40"
    ),
]


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("source", VAST, ids=range(len(VAST)))
def test_a_value_of_shared_parts_is_limited(source, optimize):
    with pytest.raises(RegoError) as caught:
        policy_of(source, optimize=optimize).evaluate("t/p", 1)
    assert caught.value.code == "eval_limit_error"


def test_each_argument_that_a_loop_passes_is_limited():
    source = steps("f0(x) := count({x})", "f{n}(x) := f{m}([x, x])", "", times=14)
    policy = policy_of(source + "p := [f14([item]) | some item in input]")
    options = Options(max_items=5000)
    assert policy.evaluate("t/p", [1, 2], options=options) == [1, 1]
    with pytest.raises(RegoError) as caught:
        policy.evaluate("t/p", [1, list(range(1000))], options=options)
    assert caught.value.code == "eval_limit_error"


def test_an_argument_that_a_loop_does_not_change_is_measured_once(monkeypatch):
    measured = []
    monkeypatch.setattr(sizes, "check_size", lambda _, value: measured.append(value))
    source = steps("f0(x, y) := count({x, y})", "f{n}(x, y) := f{m}([x, [x]], y)", "", times=9)
    rule = "p := [f9(pair, item) | pair := [input.a, input.b, [input.a]]; some item in input.b]"
    assert policy_of(source + rule).evaluate("t/p", {"a": 0, "b": [1, 2, 3]}) == [2, 2, 2]
    assert measured.count([0, [1, 2, 3], [0]]) == 1


def test_a_value_of_shared_parts_within_the_limit_is_an_answer():
    want = 1
    for _ in range(12):
        want = [want, want]
    source = steps("a0 := input", "a{n} := [a{m}, a{m}]", "", times=12)
    assert policy_of(source).evaluate("t/a12", 1) == want


@pytest.mark.parametrize("optimize", [True, False])
def test_calls_that_fan_out_are_stopped(optimize):
    source = steps("f0(_)", "f{n}(x) if {{ f{m}([x]); f{m}([x]) }}", "p if f40(input)")
    with pytest.raises(RegoError) as caught:
        policy_of(source, optimize=optimize).evaluate("t/p", 1, options=Options(timeout=0.05))
    assert caught.value.code == "eval_cancel_error"


def test_a_short_loop_over_large_sets_is_stopped():
    policy = policy_of("p if { some n in numbers.range(1, 200); (data.large | {n}) == {n} }")
    large = policy.with_data({"large": frozenset(range(500_000))})
    with pytest.raises(RegoError) as caught:
        large.evaluate("t/p", options=Options(timeout=0.05))
    assert caught.value.code == "eval_cancel_error"
