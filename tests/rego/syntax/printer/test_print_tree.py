"""Trees that have no source."""

import pytest

from regate.rego.location import NOWHERE
from regate.rego.syntax import nodes, parse_module, parse_query
from regate.rego.syntax.printer import print_tree
from regate.rego.values import make_set


@pytest.mark.parametrize(
    ("value", "want"),
    [
        ({"b": [1, None], "a": make_set(["x", True, 2])}, '{"a": {true, 2, "x"}, "b": [1, null]}'),
        (frozenset(), "set()"),
        ('"\\a\n\0\a\x7f\U000e0001é', r'"\"\\a\n\u0000\u0007\u007f\udb40\udc01é"'),
    ],
)
def test_a_constant_may_hold_any_value(value, want):
    assert print_tree(nodes.Constant(value, NOWHERE)) == want


@pytest.mark.parametrize(
    ("query", "want"),
    [
        ("gt(input.x,\n1)", "input.x > 1\n"),
        ("mul(plus(a, b), c, d); not lt(a, b)", "d = (a + b) * c\nnot a < b\n"),
        ("x = {z, `b`, 1} with input as\n[\n1]", 'x = {1, "b", z} with input as [1]\n'),
        ("every x in xs {\na\nb\n}", "every x in xs { a; b}\n"),
        ("input.if", 'input["if"]\n'),
    ],
)
def test_positions_are_ignored(query, want):
    assert print_tree(parse_query(query)) == want


def test_a_module_in_each_version():
    module = parse_module("t.rego", "package t\np contains x if x in xs # why\nq if {\na\nb\n}")
    body = "{\n\ta\n\tb\n}\n"
    assert print_tree(module) == f"package t\n\np contains x if x in xs\n\nq if {body}"
    assert print_tree(module, version=0) == (
        f"package t\n\nimport future.keywords.in\n\np[x] {{\n\tx in xs\n}}\n\nq {body}"
    )
    assert print_tree(module.rules[1]) == f"q if {body}"
