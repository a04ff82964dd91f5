"""The formatter at the corners of the grammar, and where `opa fmt` would damage a policy."""

import pytest

from regate import Policy
from regate.rego.errors import RegoError
from regate.rego.syntax.printer import format_source
from tests.rego.syntax.printer.judging import MODES, by_opa, content, judge, parsed

# In both tables, ¶ is a line break.
LIKE_OPA = r"""
p := [1,¶2]¶q := [¶1, 2]¶r := {"a": 1,¶"b": 2, "a": 3}¶s := {2, 1, 2}
p := [ # a¶1,¶¶# b¶2, # c¶# d¶]
p := [¶# only¶1]¶q := [¶# none¶]
p := [¶# c¶1] if { # d¶x }
p if {¶x := [ # a¶1 # b¶] # c  ¶y¶}
p := {"a": "}",¶"b": 1¶# after a brace in a string¶}
p if { x[{¶# c¶"a": 1}] }
p if {¶x¶with a as 1¶with b as 2 with c as 3¶f(1,¶2) with a as 1¶}
p if {¶some a,¶b, c¶¶¶every k, v in xs { k; v }¶every v in xs {¶v }¶every v in xs { v }¶# end¶}
p := 1 if { a } else := 2 if {¶b¶} else := 3¶q if a¶# why¶else := false
p := 1 if {¶a¶} # note¶else if b¶else := `raw` if x == {2, 1}
p := [x |¶x := 1]¶q := {¶¶k: v | k := 1¶v := 2¶# c¶}¶r := {x | a; b}
p := 1 + 2 * 3 - 4¶q := (a, b in c)¶r := -x¶s := .5 + 1E3¶t := f((a | b), a | b)
p if { plus(1, 2, x); eq(a, b); internal.member_2(a, b); gt(a, 1) }
p.a := 1¶q[x.if] := ("\u00e9")¶r[{"b": 1, "a": x + 1}] := 1
p.a.b := a["if"].not["x-y"].z¶q.r contains 1¶f(x) if { true }¶g(1)¶h() := 1
p := $"a{1}{"x"}{ x+1 }\{\u00e9\t{null}"¶q := $`a¶{x}\{`¶r := $"{¶# c¶x}"
import input.b¶import data.z as a # why¶¶¶import data.y¶import future.keywords¶p := 1¶import data.x
import rego.v1¶import future.keywords.if¶p := 1
import future.keywords.not¶p if {¶not {x}¶not {x; y}¶not {¶x¶}¶not x¶}
# METADATA¶# title: a¶# METADATA¶# title: b¶# scope: document¶p := 1¶¶¶# last   ¶¶# of all
p := [__local0__,¶1]
p { a } { b }¶q[x] { x := 1 }¶r[x] = true { x := 1 }¶s.a¶t.a.b
default u = 1¶f(x) = y { y := x } { y := 2 }
import future.keywords.if¶p[x] { x := 1 }¶q { x }¶r = 1 { x } else = 2 { y }
p { internal.member_2(1, x); input.in; input["default"] }
"""
_NOT = "import future.keywords.not¶¶"
DAMAGED_BY_OPA = {
    "p if (a + b) * c": "p if (a + b) * c",
    "p := (a in b) == false": "p := (a in b) == false",
    "p := a in (b in c)": "p := a in (b in c)",
    "p if { every x in (a in b) { x } }": "p if every x in (a in b) { x }",
    "p := [or(a, b)]": "p := [(a | b)]",
    "p := [plus(a, 1) | a := 1]": "p := [(a + 1) | a := 1]",
    'p := {"key": "value" | true}': 'p := {"key": "value" | true}',
    "p if { {x} }": "p if {¶\t{x}¶}",
    "p if {¶(a | b) == c¶}": "p if {¶\t(a | b) == c¶}",
    "p if { x; -1 < y }": "p if {¶\tx¶\t(-1) < y¶}",
    "p if not div(1, x, y)": "p if not div(1, x, y)",
    "p[x] if { true }": "p[x] := true",
    'p := 1 if a else := 2 if "b" == "c"': 'p := 1 if a¶¶else := 2 if "b" == "c"',
    'p := a["\\u0000"]': 'p := a["\\u0000"]',
    "p if {¶[¶# c¶1] == x¶}": "p if {¶\t[¶# c¶1] == x¶}",
    "p if {¶x with a as [¶# c¶1] with b as 2¶}": "p if {¶\tx with a as [¶# c¶1]¶\t\twith b as 2¶}",
    "p if {¶x == # a¶y # b¶}": "p if {¶\tx == # a¶\ty # b¶}",
    _NOT + "p if not ({1} == x)": _NOT + "p if not ({1}) == x",
}


def module(text):
    return "package t\n\n" + text.replace("¶", "\n") + "\n"


@pytest.mark.parametrize("mode", MODES)
def test_odd_layouts_are_those_of_opa(mode, tmp_path):
    texts = [module(line) for line in LIKE_OPA.strip().split("\n")]
    assert [text for text in texts if not (parsed(text, 0) or parsed(text, 1))] == []
    texts = [text for text in texts if (parsed(text, 1) is not None) == (mode == "v1")]
    texts += [text.replace("\n", "\r\n") for text in texts]
    outcomes, wrong = judge(texts, mode, tmp_path)
    assert (wrong, outcomes["equal"]) == ([], len(texts))


def test_opa_damages_each_of_these(tmp_path):
    texts = list(map(module, DAMAGED_BY_OPA))
    for text, theirs in zip(texts, by_opa(texts, "v1", tmp_path), strict=True):
        assert content(theirs, 1) != content(text, 1), text


@pytest.mark.parametrize(("text", "want"), DAMAGED_BY_OPA.items())
def test_regate_keeps_their_meaning(text, want):
    assert format_source("t.rego", module(text)) == module(want)
    assert content(module(want), 1) == content(module(text), 1)
    assert format_source("t.rego", module(want)) == module(want)


def test_a_chained_body_keeps_the_value_that_makes_it_an_object():
    formatted = format_source("t.rego", module("p[x] = true { x := 1 } { x := 2 }"), 0)
    assert formatted.count("p[x] = true {") == 2


def test_an_added_import_stays_above_the_rules():
    text = "package t\nimport future.keywords.not\np if not x\n"
    want = module("import future.keywords.not¶import rego.v1¶¶p if not x")
    assert format_source("t.rego", text, 0, "v0-v1") == want


@pytest.mark.parametrize(
    ("text", "mode", "complaint"),
    [
        ("import data.b.x¶import data.a.x¶p = x", "v0", "its imports would change"),
        ("  # METADATA¶  # title: a¶p := 1", "v1", "its annotations would change"),
        ("p { in := 1; in }", "v0-v1", "the result would not parse"),
        ("p { any([true]) }", "v0-v1", "deprecated built-in function calls in expression: any"),
        ("p { input := 1 }", "v0-v1", "variables must not shadow input"),
        ("and(_, _, _) := true¶p if and(1, 2, 3)", "v1", "taken for the operator `&`"),
        ("p := plus(1)", "v1", "plus: arity mismatch"),
        ("p := " + " + ".join(["1"] * 20_000), "v1", "nested too deeply"),
    ],
    ids=lambda value: value[:40],
)
def test_it_refuses_what_it_cannot_keep(text, mode, complaint):
    with pytest.raises(RegoError, match=complaint):
        format_source("t.rego", module(text), *MODES[mode][:2])


def test_a_function_without_arguments_can_still_be_called():
    text = format_source("t.rego", module("f() := input.x¶p := [f()]¶q if not f()"))
    assert "f := input.x" in text
    policy = Policy.compile({"t.rego": text})
    assert policy.evaluate("data.t", {"x": 1}) == {"f": 1, "p": [1]}
    assert policy.evaluate("data.t", {"x": False}) == {"f": False, "p": [False], "q": True}
