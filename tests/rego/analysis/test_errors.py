"""Compile errors. The real `opa` judges each row too."""

import json
import subprocess

import pytest

from regate import Policy, RegoError
from tests.support.requirements import require_program

COMPILE, TYPE = "rego_compile_error", "rego_type_error"
UNSAFE, RECURSION = "rego_unsafe_var_error", "rego_recursion_error"

REFUSED = [
    ("p if x == 1", UNSAFE, "var x is unsafe"),
    ("p if not input.a[_]", UNSAFE, "var _ is unsafe"),
    ("p contains x if input.a", UNSAFE, "var x is unsafe"),
    ("p if { y := x + 1; z := y }", UNSAFE, "var x is unsafe"),
    ("p if x = [y | y = x]", UNSAFE, "var x is unsafe"),
    ("p := [x | input.a]", UNSAFE, "var x is unsafe"),
    ("p if input.a with input as x", UNSAFE, "var x is unsafe"),
    ("p if { x := 1; x := 2 }", COMPILE, "var x assigned above"),
    ("p if { x == 1; x := 1 }", COMPILE, "var x referenced above"),
    ("p if { some x; some x; input[x] }", COMPILE, "var x declared above"),
    ("f(x) if x := 1", COMPILE, "arg x redeclared"),
    ("p if { some x; true }", COMPILE, "declared var x unused"),
    ("p if every k, v in input { v }", COMPILE, "declared var k unused"),
    ("p if input.a := 1", COMPILE, "cannot assign to ref"),
    ("p if not x := 1", COMPILE, "cannot assign vars inside negated expression"),
    ('p := $"{[1, 2][_]}"', COMPILE, "var _ is undeclared"),
    ("p if { input := 1; input }", COMPILE, "variables must not shadow input"),
    ("import data.a\nimport input.a\np := a", COMPILE, "import must not shadow import data.a"),
    ("p := any([])", TYPE, "deprecated built-in function calls in expression: any"),
    ("p := startwith(input, 1)", TYPE, "undefined function startwith"),
    ("p := count(1, 2, 3)", TYPE, "count: arity mismatch"),
    ("f(x) := x\np := f(1, 2)", TYPE, "data.t.f: arity mismatch"),
    ("f(x) := x\np := f", TYPE, "function data.t.f used as reference, not called"),
    ("p if x := print(1)", TYPE, "print(1) used as value"),
    ("p := 1\np contains 1", TYPE, "conflicting rules data.t.p found"),
    ("f(x) := 1\nf(x, y) := 1", TYPE, "conflicting rules data.t.f found"),
    ("default p := 1\ndefault p := 2", TYPE, "multiple default rules data.t.p found"),
    ("p.q := 1\np.q.r := 2", TYPE, "rule data.t.p.q conflicts with [data.t.p.q.r]"),
    ("p if q\nq if p", RECURSION, "is recursive"),
    ("f(x) := f(x)", RECURSION, "rule data.t.f is recursive"),
    ("p if data[input.s]", RECURSION, "rule data.t.p is recursive"),
    ("q := {}\np if q with data.t.q.a as 1", COMPILE, "cannot partially replace"),
    ("p if true with nothing as 1", TYPE, "with keyword target must reference"),
    ("p if walk([], _) with walk as 1", COMPILE, 'replacement of "walk" invalid'),
    ("f(_) := 1\ng(_, _) := 1\np if f(1) with f as g", TYPE, "data.t.f: arity mismatch"),
]
REFUSED_IF_STRICT = [
    ("p if x := 1", COMPILE, "assigned var x unused"),
    ("f(x) := 1", COMPILE, "unused argument x"),
    ("import data.lib\np := 1", COMPILE, "import data.lib unused"),
]
ACCEPTED_IF_STRICT = [
    "p if { y = x + 1; x = 1; y }",
    "p if { ys = [y | y = x]; x = 1; ys }",
    "p if some x in [1]",
    "f(x) := 1 if false\nelse := x",
    "f(x, x) := 1",
    "count(x) := x\np := count(1)",
    "p if { x := 1; [y | x := 2; y := x]; x }",
    "p.a := 1\np.b := p.a",
]


def compile_error(source, **options):
    with pytest.raises(RegoError) as caught:
        Policy.compile({"t.rego": f"package t\n{source}"}, rego_version=1, **options)
    return caught.value


def opa_codes(tmp_path, source, *flags):
    (tmp_path / "t.rego").write_text(f"package t\n{source}")
    command = [require_program("opa"), "check", "--format=json", *flags, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return {error["code"] for error in json.loads(done.stderr or "{}").get("errors", [])}


@pytest.mark.parametrize(("source", "code", "message"), REFUSED)
def test_refused(source, code, message):
    error = compile_error(source)
    assert (error.code, error.location.file) == (code, "t.rego")
    assert message in error.message


@pytest.mark.parametrize(("source", "code", "message"), REFUSED_IF_STRICT)
def test_refused_only_if_strict(source, code, message):
    Policy.compile({"t.rego": f"package t\n{source}"})
    error = compile_error(source, strict=True)
    assert (error.code, error.message) == (code, message)


@pytest.mark.parametrize("source", ACCEPTED_IF_STRICT)
def test_accepted_by_both(source, tmp_path):
    assert Policy.compile({"t.rego": f"package t\n{source}"}, strict=True).warnings() == []
    assert opa_codes(tmp_path, source, "--strict") == set()


def test_opa_refuses_the_same(tmp_path):
    for rows, flags in [(REFUSED, []), (REFUSED_IF_STRICT, ["--strict"])]:
        assert [row for row in rows if row[1] not in opa_codes(tmp_path, row[0], *flags)] == []


def test_an_error_shows_its_place_and_a_hint():
    assert str(compile_error('p if {\n\tstartwith(input.a, "x")\n}')).splitlines() == [
        "t.rego:3:2: rego_type_error: undefined function startwith",
        '    \tstartwith(input.a, "x")',
        "    \t^",
        "    hint: did you mean `startswith`?",
    ]


def test_the_errors_of_all_rules_come_at_once_in_source_order():
    error = compile_error("b if y > 1\na if nothing(1)\nc if z > 1")
    assert [each.location.row for each in error.errors] == [2, 3, 4]


@pytest.mark.parametrize(
    ("body", "warned"),
    [
        ('not startswith(input.image, "a")', ["input.image"]),
        ("not count(input.items) == 0", ["input.items"]),
        ("not input.user in {1}", ["input.user"]),
        ("some c in input.all; not is_string(c.name)", ["c.name"]),
        ("not input.a == 1", []),
        ("not input.a", []),
        ('input.image; not startswith(input.image, "a")', []),
    ],
)
def test_warns_of_operands_that_not_does_not_cover(body, warned):
    policy = Policy.compile({"t.rego": f"package t\ndeny if {{ {body} }}"})
    assert [warning.location.text for warning in policy.warnings()] == warned
