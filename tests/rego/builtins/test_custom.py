"""Built-ins that users write in Python."""

from typing import Any

import pytest

from regate import UNDEFINED, BuiltinError, Options, Policy, RegoError, builtin, load_builtins
from regate.rego.errors import OverBudgetError


@builtin("acme.repeat")
def repeat(text: str, times: int) -> str:
    return text * times


@builtin("acme.half")
def half(number: float) -> float:
    return number / 2


@builtin("acme.names")
def names(users: list[str] | None) -> int:
    return len(users or ())


def echo(value: Any) -> Any:
    return value


def grow(items: list) -> list:
    items.append(0)
    return items


def act(how: str) -> Any:
    if how == "refuse":
        raise BuiltinError("no such user")
    return {"undefined": UNDEFINED, "object": object(), "nan": float("nan"), "tuple": (1,)}[how]


def policy_of(expr, functions=(repeat, half, names, echo, grow, act)):
    return Policy.compile({"t.rego": f"package t\nx := {expr}"}, builtins=functions)


@pytest.mark.parametrize(
    ("expr", "input", "want"),
    [
        ("acme.repeat(input, 2)", "ab", "abab"),
        pytest.param('acme.repeat("a", input)', 2.0, "aa", id="a-whole-float-is-an-int"),
        pytest.param('acme.repeat("a", input)', 2.5, UNDEFINED, id="a-fraction-is-no-int"),
        pytest.param('acme.repeat("a", input)', True, UNDEFINED, id="true-is-no-int"),
        pytest.param("acme.repeat(input, 2)", 7, UNDEFINED, id="wrong-type"),
        pytest.param("acme.half(input)", 3, 1.5, id="an-int-is-a-float"),
        ("acme.half(1.50)", None, 0.75),
        ("acme.names(input)", None, 0),
        ("acme.names(input)", ["a", "b"], 2),
        pytest.param("echo({2, 1})", None, [1, 2], id="a-set-arrives-as-a-list"),
        pytest.param("[grow(input), input]", [1], [[1, 0], [1]], id="operands-are-copies"),
        ("act(input)", "undefined", UNDEFINED),
        ("act(input)", "refuse", UNDEFINED),
        ("act(input) == [1]", "tuple", True),
        ("y if y := echo(1) with echo as 5", None, 5),
    ],
)
def test_calls(expr, input, want):
    assert policy_of(expr).evaluate("t/x", input) == want


@pytest.mark.parametrize(
    ("how", "message"),
    [("bug", "act raised KeyError"), ("object", "returned no JSON"), ("nan", "returned no JSON")],
)
def test_a_faulty_function_fails_the_decision(how, message):
    with pytest.raises(RegoError, match=message) as raised:
        policy_of("true if not act(input)").evaluate("t/x", how)
    assert raised.value.code == "custom_builtin_error"


def test_a_refusal_shows_when_errors_are_strict():
    options = Options(strict_builtin_errors=True)
    with pytest.raises(RegoError, match="eval_builtin_error: act: no such user"):
        policy_of("act(input)").evaluate("t/x", "refuse", options=options)


@pytest.mark.parametrize("expr", ['acme.repeat("a")', "acme.repeat(1, 2)", "acme.other(1)"])
def test_bad_calls_are_refused_at_load(expr):
    with pytest.raises(RegoError, match="rego_type_error"):
        policy_of(expr)


def test_other_policies_do_not_see_it():
    policy_of("echo(1)")
    with pytest.raises(RegoError, match="undefined function echo"):
        policy_of("echo(1)", ())


def test_it_is_called_anew_for_each_decision():
    counter = iter(range(10))
    policy = policy_of("ticket()", [builtin("ticket")(lambda: next(counter))])
    assert [policy.evaluate("t/x"), policy.evaluate("t/x")] == [0, 1]


def test_a_blocking_function_is_not_called_inline():
    calls = []
    policy = policy_of("wait()", [builtin("wait", blocking=True)(lambda: calls.append(1))])
    with pytest.raises(OverBudgetError):
        policy.evaluate("t/x", options=Options(inline_budget=10))
    assert calls == []
    assert policy.evaluate("t/x") is None


def takes_bytes(raw: bytes): ...


@pytest.mark.parametrize(
    ("name", "function", "message"),
    [
        ("count", lambda x: 0, "already is a built-in count"),
        ("data.f", lambda x: 0, "cannot name a built-in"),
        ("a-b", lambda x: 0, "cannot name a built-in"),
        ("f", lambda *many: 0, "no positional parameter"),
        ("f", takes_bytes, "no positional parameter of a JSON type"),
    ],
)
def test_bad_declarations(name, function, message):
    with pytest.raises(RegoError, match=message):
        policy_of("1", [builtin(name)(function)])


def test_loading_from_modules(tmp_path, monkeypatch):
    source = "from regate import builtin\n@builtin('acme.one')\ndef one(): return 1\n"
    (tmp_path / "acme_marked.py").write_text(source)
    (tmp_path / "acme_unmarked.py").write_text("def one(): return 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert policy_of("acme.one()", load_builtins(["acme_marked"])).evaluate("t/x") == 1
    with pytest.raises(RegoError, match="no function marked"):
        load_builtins(["acme_unmarked"])
    with pytest.raises(RegoError, match="cannot import acme_absent"):
        load_builtins(["acme_absent"])
