import random

import pytest

from regate.rego.errors import PARSE_ERROR, RegoError
from regate.rego.syntax import parse_import, parse_module, parse_query
from regate.rego.syntax.cursor import MAX_NESTING
from regate.rego.syntax.json_tree import json_tree
from regate.rego.syntax.nodes import NotBody
from regate.rego.syntax.tree import walk
from tests.rego.syntax import fuzz
from tests.support.corpora import read_corpus


def parse(rules, version=None):
    return parse_module("t.rego", f"package t\n{rules}", version)


def refusal(rules, version=None):
    with pytest.raises(RegoError) as caught:
        parse(rules, version)
    assert caught.value.code == PARSE_ERROR
    return caught.value


@pytest.mark.parametrize(
    ("rules", "version"),
    [
        ("p := 1", 1),
        ("p if input.x", 1),
        ("import rego.v1\np if input.x", 1),
        ("p { input.x }", 0),
        ("p[1]", 0),
        ("p { contains(input.a, input.b) }", 0),
        ("import future.keywords\np if input.x\nq { input.y }", 0),
        ('p := re_match("a", "a")', 0),
        ('p := [x | x := net.cidr_overlap("a", "b")]', 0),
        ("import data.a\nimport data.b.a\np := 1", 0),
        ("input := 1", 0),
        ("f(data) := 1", 0),
        ("p := [input | input := 1]", 0),
        ("p := [in | in := 1]", 0),
        ('p if re_match("a", "a")', 1),  # no valid v0 either: the compiler refuses the call
    ],
)
def test_version_is_told_from_the_text(rules, version):
    assert parse(rules).version == version


def test_rego_v1_import_makes_a_v0_module_v1():
    assert parse("import rego.v1\np if input.x", 0).version == 1


@pytest.mark.parametrize(
    ("rules", "row", "message", "hint"),
    [
        ("p := true if { a }\nq { b }", 3, "`if` keyword is required before rule", "write `if`"),
        ("p if { a }\nq { b }", 3, "`if` keyword is required before rule", "write `if`"),
        ("f(x) if { a }\ng(x) { b }", 3, "`if` keyword is required before function", "`if`"),
        ("p := 1 if { a }\nelse := 2 { b }", 3, "`if` keyword is required", "write `if`"),
        ('p := $"{a}" { b }', 2, "`if` keyword is required", "write `if`"),
        ("p if a\nq[x]", 3, "`contains` keyword is required", "q contains x"),
        ("contains(a, b) { a[_] = b }", 2, "conflicts with built-in", "rego_version"),
        ('p if a\n\tstartswith(b, "c")', 3, "conflicts with built-in", "outside any rule"),
        ("p == 1", 2, "conflicts with built-in", ":="),
        ("p if f(a = 1)", 2, "unexpected eq token", "`==`"),
        ("p if {\n\ta\n\nq if { b }", 5, "unexpected if keyword", "`{` on line 2"),
        ("p := [1,\n2", 3, "unexpected eof token", "`[` on line 2"),
        ("p if { f(a }", 2, "unexpected } token", "`)` missing"),
        ("p if { a }}", 2, "unexpected } token", "nothing is open"),
        ('p := "a', 2, "non-terminated string", "close the string"),
        ("p := 'a'", 2, "illegal token", "double quotes"),
        (r'p := "\d"', 2, "illegal escape sequence", "backticks"),
        ("p if { a && b }", 2, "unexpected and token", "line of its own"),
        ("p if { a or b }", 2, "unexpected identifier token", "each alternative"),
        ("p if { !a }", 2, "illegal ! character", "`not`"),
        ("p if { a not in b }", 2, "unexpected not keyword", "not x in xs"),
        ("p if { not every x in a { x } }", 2, "illegal negation of 'every'", "some x in xs"),
        ("p := 1\u200b", 2, "illegal token", "U+200B"),
        ("default p := input.x", 2, "value cannot contain ref", "constant"),
        ("import lib.users", 2, "unexpected import path", "data.lib.users"),
        ("p { if := 1 }\nq { [1 2] }", 3, "unexpected number token", ""),  # v0 gets further
    ],
)
def test_error_says_where_what_and_what_to_try(rules, row, message, hint):
    error = refusal(rules)
    assert (error.location.file, error.location.row) == ("t.rego", row)
    assert message in error.message
    assert hint in (error.hint or "")


@pytest.mark.parametrize(
    "rules", ["p { a in b }", "p { some a in b }", "p { every a in b { a } }", "p if a"]
)
def test_v0_error_names_the_missing_import(rules):
    assert "import future.keywords." in refusal(rules, 0).hint


def test_every_forgotten_if_is_reported():
    assert [error.location.row for error in refusal("p { a }\nq { b }", 1).errors] == [2, 3]


def test_locations_span_their_text():
    [rule] = parse('f(x) := -1 if {\n\t(a + b) * c.d[0] == $"{e}" with g as [] # why\n}\n').rules
    assert rule.head_location.text == "f(x) := -1"
    assert [node.location.text for node in walk([rule])][1:] == [
        *("x", "-1", '(a + b) * c.d[0] == $"{e}" with g as []', '(a + b) * c.d[0] == $"{e}"'),
        *("(a + b) * c.d[0]", "a + b", "a", "b", "c.d[0]", "c", "d", "0"),
        *('$"{e}"', "e", "e", "g", "[]"),
    ]


def test_crlf_and_a_byte_order_mark_change_nothing():
    text = 'package t\n# METADATA\n# title: é\np if {\n\ta # why\n\t[b] = "c"\n}\n'
    clean = parse_module("t.rego", text)
    saved = parse_module("t.rego", "\ufeff" + text.replace("\n", "\r\n"))
    assert json_tree(saved) == json_tree(clean)
    assert saved.rules[0].annotations[0].fields == {"scope": "rule", "title": "é"}


def test_number_without_a_whole_part_can_be_written_as_json():
    assert [repr(expr.form.value) for expr in parse_query(".5; -.25")] == ["0.5", "-0.25"]


def test_query_takes_keywords_from_its_imports():
    [plain] = parse_query("not a")
    [covering] = parse_query("not a", imports=[parse_import("future.keywords.not")])
    assert plain.negated
    assert isinstance(covering.form, NotBody)
    assert len(parse_query("a in b", 0, [parse_import("future.keywords.in")])) == 1


def test_import_with_an_alias():
    statement = parse_import('data.lib["a-b"] as ab')
    assert (statement.path, statement.alias) == (("data", "lib", "a-b"), "ab")


@pytest.mark.parametrize(
    ("read", "text"),
    [(parse_query, text) for text in ["", "a;", "package a", "p if a", "a["]]
    + [(parse_import, text) for text in ["", "lib", "data.a b", "data.a as"]],
)
def test_bad_query_or_import(read, text):
    with pytest.raises(RegoError):
        read(text)


NESTINGS = [
    *[("[", "]"), ("{", "}"), ("(", ")"), ("f(", ")"), ("a[", "]"), ("{1: ", "}"), ("{", ": 1}")],
    *[("[a | ", "]"), ("[a | ", ", b]"), ("{a: b | ", ", c: d}"), ("{", " + 1}"), ('$"{', '}"')],
    *[("every x in y { ", " }"), ("[a | some x in ", "]"), ("(1, ", " in a)")],
]


@pytest.mark.parametrize(("opener", "closer"), NESTINGS)
def test_nesting_is_bounded_and_never_backtracks_exponentially(opener, closer):
    depth = MAX_NESTING - 2
    assert parse(f"p if {{ {opener * depth}x{closer * depth} }}").rules
    assert "levels" not in refusal(f"p if {{ {opener * depth}* {closer * depth} }}").message
    assert "256 levels" in refusal(f"p if {{ {opener * 5000}x{closer * 5000} }}").message


def test_large_modules():
    [rule] = parse(f"p := [{'1, ' * 100_000}]").rules
    assert len(rule.branches[0].value.items) == 100_000
    assert len(parse("p if { input.a == 1 }\n" * 10_000).rules) == 10_000
    assert sum(1 for _ in walk(parse(f"p := 1{' + 1' * 20_000}").rules)) == 40_002
    assert len(parse(f"p := 0 if a{' else := 1 if a' * 5_000}").rules[0].branches) == 5_001


@pytest.mark.parametrize("corpus", ["gatekeeper.jsonl.gz", "edge-cases.jsonl"])
def test_corpus_parses_with_and_without_its_version(corpus):
    for group in read_corpus(corpus):
        for file, text in group["modules"].items():
            told, guessed = (
                parse_module(file, text, group["rego_version"]),
                parse_module(file, text),
            )
            assert len(told.rules) == len(guessed.rules)
        assert all(parse_query(case["query"]) for case in group["cases"])


def test_mutated_sources_load_or_are_refused():
    rng, sources = random.Random(1), fuzz.seed_sources()
    assert {fuzz.load(fuzz.mutate(rng, sources)) for _ in range(1500)} == {True, False}
