"""Compiling: policies of extreme shapes, and reuse between revisions."""

from contextlib import nullcontext

import pytest

from benchmarks import large_policies
from regate import UNDEFINED, Policy, RegoError
from regate.rego.syntax import parse_module
from tests.support.opa import evaluate_expressions


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    ("make", "size"),
    [
        (large_policies.nested_iterations, 100),
        (large_policies.nested_comprehensions, 100),
        (large_policies.chained_rules, 1_200),
        (large_policies.definitions_of_one_rule, 300),
        (large_policies.else_chain, 300),
        (large_policies.long_body, 1_200),
        (large_policies.backwards_body, 1_200),
        (large_policies.constant_literal, 100_000),
        (large_policies.computed_literal, 10_000),
    ],
)
def test_extreme_shapes(make, size, optimize):
    source, input, want = make(size)
    assert Policy.compile({"t.rego": source}, optimize=optimize).evaluate("t/p", input) == want


def test_text_in_a_policy_stays_text():
    text = '"); __import__("os").abort() #\\n'
    source = f"package t\nNone := `{text}`\n__class__[`{text}`] := None"
    assert Policy.compile({"t.rego": source}).evaluate("t/__class__") == {text: text}


USER = parse_module("user.rego", "package user\np := [data.lib.x, count([1]), data.lib.f(1)]")
BYSTANDER = parse_module("other.rego", "package other\nq := input")


def revise(previous, *sources):
    modules = [parse_module(f"{n}.rego", source) for n, source in enumerate(sources)]
    data = {"lib": {"stored": 0}}
    return Policy.from_modules([USER, BYSTANDER, *modules], data=data, previous=previous)


@pytest.mark.parametrize(
    ("sources", "want"),
    [
        (["package lib\nx := 2\nf(n) := n"], [2, 1, 1]),
        (["package lib\nx := input\nf(n) := n"], ["in", 1, 1]),
        (["package lib\nx contains 1\nf(n) := n + 1"], [[1], 1, 2]),
        (["package lib\nx.y := 1\nf(n) := n"], [{"y": 1}, 1, 1]),
        (["package lib\nf(n) := n"], UNDEFINED),
        (["package lib\nx := 1\nf(n) := n", "package user\ncount(_) := 7"], [1, 7, 1]),
    ],
)
def test_an_unchanged_module_follows_changes_to_what_it_uses(sources, want):
    first = revise(None, "package lib\nx := 1\nf(n) := n")
    assert first.evaluate("user/p") == [1, 1, 1]
    second = revise(first, *sources)
    second.evaluate("user/p", "earlier")
    assert second.evaluate("user/p", "in") == want
    assert first.evaluate("user/p") == [1, 1, 1]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x := 1", "undefined function"),
        ("x := 1\nf(a, b) := a + b", "arity mismatch"),
        ('x := 1\nf("a") := 1', "invalid argument"),
        ("x := data.user.p\nf(n) := n", "recursive"),
    ],
)
def test_an_unchanged_module_is_checked_again(source, message):
    first = revise(None, "package lib\nx := 1\nf(n) := n")
    with pytest.raises(RegoError, match=message):
        revise(first, f"package lib\n{source}")


def test_a_new_mock_reaches_unchanged_modules():
    library = "package lib\nx := 1\nf(n) := n"
    second = revise(
        revise(None, library), library, "package m\np := x if x := data.user.p with count as 9"
    )
    assert second.evaluate("m/p") == [1, 9, 1]


def test_unchanged_rules_are_not_compiled_again():
    def code_of(policy):
        return policy.engine._program().root.children["other"].children["q"].evaluate.__code__

    first = revise(None, "package lib\nx := 1\nf(n) := n")
    assert code_of(revise(first, "package lib\nx := 2\ny := 3\nf(n) := n")) is code_of(first)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    ("body", "skipped"),
    [
        ('f(0); input.k == "x"', True),
        ('f(0); input.k in {"x", "z"}', True),
        ("f(0); count(input.missing) == 0", True),
        ('f(0); input.k != "y"', False),
        ("data.missing[_].k == f(0)", False),
    ],
)
def test_a_conflict_is_not_met_in_a_body_that_opas_index_skips(body, skipped, optimize):
    source = f"package t\nf(_) := 1\nf(_) := 2\np if {{ {body} }}"
    policy = Policy.compile({"t.rego": source}, optimize=optimize)
    with nullcontext() if skipped else pytest.raises(RegoError, match="eval_conflict_error"):
        assert policy.evaluate("t/p", {"k": "y"}) is UNDEFINED


def test_floor_and_ceil_keep_opas_slip_between_minus_one_and_zero():
    assert Policy.compile({}).query("x := [floor(-0.5), ceil(-0.5), floor(-1.5), ceil(-1.5)]") == [
        {"x": [0, 1, -2, -1]}
    ]


@pytest.mark.parametrize(
    ("rules", "want"),
    [
        ("q = input.a\np = [x, input] { input := 2; x := q with input.a as 3 }", [3, 2]),
        ('p = x { data := {"a": 2}; x := data.a with data.a as 3 }', 2),
    ],
)
def test_with_means_the_document_where_a_local_has_its_name(rules, want):
    policy = Policy.compile({"t.rego": f"package t\n{rules}"}, rego_version=0)
    assert policy.evaluate("t/p") == want


def test_of_equal_keys_in_a_literal_the_same_one_wins_as_in_opa():
    pairs = [('"k"', key) for key in ("u", "m", 'lower("K")', "o.a")] + [("m", "z"), ("u", "m")]
    bindings = 'u := "k"; z = "k"; m = "k"; o := {"a": "k"}'
    texts = [
        f"[[y, y.k] | {bindings}; y := {{{first}: 1, {second}: 2}}]"
        if '"k"' in pair
        else f"[y | {bindings}; y := {{{first}: 1, {second}: 2}}]"
        for pair in pairs
        for first, second in (pair, pair[::-1])
    ]
    got = [Policy.compile({}).query(f"x := {text}")[0]["x"] for text in texts]
    assert got == [answer.value for answer in evaluate_expressions(texts)]
