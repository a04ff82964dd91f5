"""The form of what is left, its options and its limits."""

from enum import StrEnum

import pytest

from regate import UNDEFINED, Policy, RegoError
from regate.rego.errors import OverBudgetError
from regate.rego.partial.lowering import PartialRego
from regate.rego.partial.residual import FALSE, TRUE, And, Equal, Exists, ForAll, Not
from regate.rego.runtime.context import Options
from tests.support.residuals import Leftover

ASKED = {"unknowns": ["input.doc"]}
USER = {"user": "ada", "teams": ["a", "b"]}


def policy_of(rules, data=None, **options):
    return Policy.compile({"t.rego": f"package t\n{rules}"}, data, 1, **options)


def queries(rules, query="data.t.p", data=None, input=USER, **asked):
    leftover = Leftover(policy_of(rules, data), query, input, **ASKED | asked)
    return [text.replace("\n", "; ") for text in leftover.queries + leftover.modules]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ('p if input.user == "ada"\np if input.doc.open', [""]),
        ('p if { input.doc.open; input.user == "bob" }', []),
        ("default p := false\np if input.doc.owner == input.user", ['input.doc.owner = "ada"']),
        ("p if input.doc.team == input.teams[_]", ['input.doc.team = "a"', 'input.doc.team = "b"']),
        ("p if input.doc.team in input.teams", ['input.doc.team in ["a", "b"]']),
        ("p if input.doc.team in []", []),
        ("p if { input.doc.n == 1; input.doc.n == 2 }", []),
        (
            "p if { some t in input.doc.tags; t.name == input.user }",
            ['input.doc.tags[_].name = "ada"'],
        ),
        ("q if { input.doc.a; input.doc.b }\np if not q", ["not input.doc.a", "not input.doc.b"]),
        ("deny contains t if input.doc.tags[t]\np if count(deny) > 0", ["input.doc.tags[_]"]),
        (
            "limit := 9 if input.doc.paid\nelse := 1\np if input.doc.size < limit",
            ["input.doc.paid; input.doc.size < 9", "not input.doc.paid; input.doc.size < 1"],
        ),
        (  # `not input.doc.n > 1` would fail without the field
            "q if input.doc.n > 1\np if not q",
            ["not data.partial.__not1__", "package partial; ; __not1__ if input.doc.n > 1; "],
        ),
    ],
)
def test_queries(rules, expected):
    assert queries(rules) == expected


def test_a_large_set_is_one_test():
    (query,) = queries("ids contains n if some n in numbers.range(1, 99)\np if ids[input.doc.id]")
    assert query.startswith("input.doc.id in {1, 2, 3, ")


def test_unknown_data():
    rules = "p if { some post in data.posts; post.author == data.names[input.user] }"
    data = {"names": {"ada": "Ada"}, "posts": [{"author": "Ada"}]}
    assert queries(rules, data=data, unknowns=["data.posts"]) == ['data.posts[_].author = "Ada"']
    assert queries(rules, data=data, unknowns=[]) == [""]


def test_an_unknown_rule():
    assert queries("q := 1\np if q > 0", unknowns=["data.t.q"]) == ["data.t.q > 0"]


def test_an_unknown_ends_before_a_step_that_is_no_name():
    asked = {"input": {"xs": [{"a": 1, "b": 2}], "n": 2}, "unknowns": ["input.xs[_].a"]}
    assert queries("p if input.xs[0].b == input.n", **asked) == ["input.xs[0].b = 2"]


def test_an_index_is_written_as_an_integer():
    leftover = Leftover(policy_of('p := ["x", "y"][input.i]'), "v = data.t.p")
    assert [leftover.query({"i": i}) for i in (1, 1.0, True)] == [[{"v": "y"}], [], []]


def test_the_formula_has_the_lines_of_its_parts():
    rules = "p if {\nevery t in input.doc.tags { t == 1 }\nsome c in input.doc.cs\nnot c == 2\n}"
    condition = policy_of(rules).partial("data.t.p", **ASKED).condition
    match condition:
        case And([ForAll(body=Equal() as first) as every, Exists(body=Not(second)) as some]):
            assert (first.left, second.left) == (every.value, some.value)
            assert [each.location.row for each in (every, some, second)] == [3, 4, 5]
        case _:
            pytest.fail(str(condition))


@pytest.mark.parametrize(
    "rules",
    [
        'r := 1 if input.doc.kind == "a"\nr := 2 if input.doc.kind in {"b", "c"}',
        "r := 1 if input.doc.n > 5\nr := 2 if input.doc.n <= 5",
        "q if input.doc.tags[_] == 1\nr := 1 if q\nr := 2 if not q",
        "r := 1 if input.doc.a\nr := 1.0 if input.doc.b",
        "\n".join(f"r := {n} if input.doc.n == {n}" for n in range(100)),
    ],
)
def test_values_that_cannot_disagree_leave_no_conflict(rules):
    assert policy_of(f"{rules}\np if r > 0").partial("data.t.p", **ASKED).conflicts == ()


def test_the_condition_leaves_out_conflicts():
    policy = policy_of("r := 1\nr := 2 if input.doc.b\np if r == 1")
    residual = policy.partial("data.t.p", **ASKED)
    (conflict,) = residual.conflicts
    assert residual.holds is TRUE
    assert (type(residual.condition), residual.condition.part) == (Not, conflict.condition)


def test_a_certain_conflict_is_raised():
    with pytest.raises(RegoError, match="eval_conflict_error"):
        policy_of("r := 1\nr := 2\np if { r; not input.doc.a }").partial("data.t.p", **ASKED)


def test_nondeterministic_calls_stay_unless_asked_for():
    rules, options = "now := time.now_ns()\np if input.doc.until > now", Options(now_ns=7)
    assert queries(rules, options=options) == ["input.doc.until > time.now_ns()"]
    assert queries(rules, options=options, nondeterministic=True) == ["input.doc.until > 7"]


def test_rules_can_be_kept():
    rules = "s contains x if some x in input.doc.tags\nf(x) if x > 1\np if { s[1]; f(input.doc.n) }"
    query, module = queries(rules, disable_inlining=["data.t.s", "data.t.f"])
    assert query == "data.partial.t.s[1]; data.partial.t.f(input.doc.n)"
    assert "s contains input.doc.tags[__local0__1] if" in module
    assert "f(__local0__1) if __local0__1 > 1" in module


def test_known_parts_print_and_report_errors():
    lines, errors = [], []
    options = Options(on_print=lambda _, text: lines.append(text), on_builtin_error=errors.append)
    policy = policy_of("p if { print(input.user, input.doc.n); input.doc.n > 1 / 0 }")
    assert policy.partial("data.t.p", USER, options=options, **ASKED).condition is FALSE
    assert (lines, [error.code for error in errors]) == (["ada <unknown>"], ["eval_builtin_error"])


def test_python_objects_in_the_input_are_read_as_json():
    role = StrEnum("Role", ["admin"]).admin
    rules = "\n".join(
        f'p if {{ input.role == "{r}"; input.doc.id in input.ids }}' for r in "abcdefg"
    )
    rules += '\np if { input.role == "admin"; input.doc.id in input.ids }'
    for ids in ((1, 2), [(n,) for n in range(40)]):
        (query,) = queries(rules, input={"role": role, "ids": ids})
        assert query.startswith(("input.doc.id in [1, 2]", "input.doc.id in [[0], [1], "))


def test_new_data_needs_no_new_preparation():
    policy, inline = policy_of("p if input.doc.n > data.n", {"n": 1}), Options(inline_budget=5)
    with pytest.raises(OverBudgetError):
        policy.partial("data.t.p", options=inline)
    policy.partial("data.t.p")
    condition = policy.with_data({"n": 2}).partial("data.t.p", options=inline).condition
    assert condition.term.args[1].value == 2


@pytest.mark.parametrize("unknown", ["docs", "1", "input.", "input.a; input.b", "f(input)"])
def test_a_wrong_unknown(unknown):
    with pytest.raises(RegoError, match="an unknown must be a ref into input or data"):
        policy_of("p := 1").partial("data.t.p", unknowns=[unknown])


def test_the_deadline():
    loops = "some a in data.xs; some b in data.xs; some c in data.xs"
    policy = policy_of(f"p if {{ input.doc.a; {loops}; a + b + c < 0 }}", {"xs": [*range(999)]})
    with pytest.raises(RegoError, match="eval_cancel_error"):
        policy.partial("data.t.p", options=Options(timeout=0.05), **ASKED)


DOUBLING = "f0(x) := x\n" + "".join(
    f'f{n + 1}(x) := concat("", [y, y]) if y := f{n}(x)\n' for n in range(24)
)


def test_the_limit_on_size():
    with pytest.raises(RegoError, match="eval_limit_error: the residual passed its limit"):
        policy_of(DOUBLING).partial('data.t.f24(input.s) == ""')


def test_rego_keeps_the_rules_where_inlining_passes_the_limit():
    query = 'data.t.f24(input.s) == ""'
    (text,), (module,) = policy_of(DOUBLING).partial_rego(query, UNDEFINED, PartialRego.as_text)
    assert text == 'data.partial.t.f24(input.s) = ""\n'
    assert len(module) < 10_000


def test_known_values_are_held_to_the_limit_on_items():
    steps = "; ".join(f"a{n + 1} := [a{n}, a{n}]" for n in range(40))
    policy = policy_of(f"p if {{ a0 := input.user; {steps}; input.doc.x == a40 }}")
    with pytest.raises(RegoError, match="eval_limit_error"):
        policy.partial("data.t.p", USER, **ASKED)
