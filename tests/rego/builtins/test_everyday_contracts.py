"""What generated code relies on: true result types, no stray exceptions, and quick refusals."""

import random
from fractions import Fraction

import pytest

from regate.compat.regex import compile_regex
from regate.compat.regex.shortcut import shortcut
from regate.rego.builtins import BUILTINS
from regate.rego.builtins.registry import python_types
from regate.rego.errors import (
    EVAL_CANCEL_ERROR,
    EVAL_LIMIT_ERROR,
    BuiltinError,
    ForeignValueError,
    RegoError,
)
from regate.rego.values import UNDEFINED, parse_number, rego_text, to_plain, to_ratio
from regate.rego.values.json_codec import encode_json
from tests.support.builtin_operands import (
    EVERYDAY_BUILTINS,
    REGEX_PIECES,
    WIDE_NUMBERS,
    Operands,
    call,
)

ODD_NUMBERS = [*WIDE_NUMBERS, 10**5000, parse_number("1e-5000")]
ODD_TEXTS = ["\udcff", "\ud800", "\x00", "٣", "²", "9" * 5000, "e99999999", "(" * 1500, "{" * 1500]
MEGABYTE = "a" * 1_000_000


def roughen(value, pick):
    """The value, now and then with a part that is hard on Python."""
    if type(value) is str:
        cut = pick(range(len(value) + 1))
        return pick([value, value, value[:cut] + pick(ODD_TEXTS) + value[cut:]])
    if type(value) is list:
        return [roughen(item, pick) for item in value]
    if type(value) is dict:
        return {key: roughen(item, pick) for key, item in value.items()}
    return pick([value, pick(ODD_NUMBERS)]) if type(value) in (int, float) else value


@pytest.mark.parametrize("name", EVERYDAY_BUILTINS)
def test_any_operands_give_the_declared_type_or_a_rego_error(name):
    source = Operands(random.Random(name))
    declared = python_types(BUILTINS[name].result_annotation)
    for _ in range(100):
        operands = roughen(source.for_builtin(name), source.pick)
        before = rego_text(operands)
        try:
            result = call(name, *operands, max_items=10_000)
        except (BuiltinError, RegoError):
            continue
        assert declared is None or type(result) in declared, before
        assert result is UNDEFINED or encode_json(to_plain(result)).decode()
        assert rego_text(operands) == before


@pytest.mark.parametrize(
    ("name", "operands"),
    [
        ("numbers.range", [1, 10**12]),
        ("numbers.range", [10**90_000, 10**90_000 + 1_000_000]),
        ("numbers.range_step", [10**30, 0, 7]),
        ("net.cidr_expand", ["2001:db8::/32"]),
        ("bits.lsh", [1, 10**12]),
        ("mul", [10**90_000, 10**90_000]),
        ("product", [[10**1000] * 100_000]),
        ("concat", ["", [MEGABYTE] * 100_000]),
        ("concat", [MEGABYTE, [""] * 100_000]),
        ("replace", [MEGABYTE, "a", MEGABYTE]),
        ("strings.replace_n", [{"a": MEGABYTE}, MEGABYTE]),
        ("regex.replace", [MEGABYTE, "a", MEGABYTE]),
        ("sprintf", ["%1000000[1]d%[1]s" * 1000, [MEGABYTE]]),
        ("array.flatten", [[[0] * 100_000] * 100_000]),
        ("json.marshal_with_options", [[0] * 100_000, {"indent": MEGABYTE}]),
        ("json.unmarshal", ["[" * 300 + "]" * 300]),
        ("json.is_valid", ["[" * 100_000 + "]" * 100_000]),
        ("yaml.unmarshal", ["[" * 100_000]),
        ("walk", [[[[0] * 1000] * 1000] * 1000]),
        ("graph.reachable_paths", [{node: list(range(30)) for node in range(30)}, [0]]),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_huge_result_ends_the_decision(name, operands):
    with pytest.raises(RegoError) as refusal:
        call(
            name, *operands, max_items=2_000_000 if name == "numbers.range" else 50_000, timeout=60
        )
    assert refusal.value.code == EVAL_LIMIT_ERROR


@pytest.mark.parametrize(
    ("name", "operands"),
    [
        ("walk", [[[0] * 1000] * 1000]),
        ("net.cidr_expand", ["10.0.0.0/12"]),
        ("regex.globs_match", [".*a" * 2000, "a" * 4000 + "b"]),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_long_work_watches_the_clock(name, operands):
    with pytest.raises(RegoError) as refusal:
        call(name, *operands, timeout=0.001)
    assert refusal.value.code == EVAL_CANCEL_ERROR


@pytest.mark.parametrize(
    ("name", "operands"),
    [
        ("is_array", [(1,)]),
        ("count", [(1,)]),
        ("internal.member_2", ["a", ("a",)]),
        ("object.get", [{"a": ("b",)}, ["a", 0], None]),
        ("object.subset", [{"a": (1,)}, {"a": [1]}]),
        ("walk", [{"a": (1,)}]),
        ("sprintf", ["%v", [float("nan")]]),
        ("plus", [float("inf"), 1]),
    ],
)
def test_a_python_object_that_is_no_value_gets_no_answer(name, operands):
    with pytest.raises(ForeignValueError):
        call(name, *operands)


@pytest.mark.parametrize(
    ("name", "left", "right", "want"),
    [
        ("plus", "0.1", "0.2", "3/10"),
        ("plus", "18446744073709551617", "0", "18446744073709551617"),
        ("minus", "1e400", "0.5", f"{2 * 10**400 - 1}/2"),
        ("mul", "999999.9999", "1", "9999999999/10000"),
        ("div", "1", "3", "1/3"),
        ("div", "1", "16", "1/16"),
    ],
)
def test_arithmetic_is_exact(name, left, right, want):
    assert to_ratio(call(name, parse_number(left), parse_number(right))) == Fraction(want)


@pytest.mark.filterwarnings("error")
def test_the_regex_shortcut_agrees_with_re2():
    source = Operands(random.Random("shortcut"))
    pieces = [*REGEX_PIECES, *"[[]]^^--ab&|~$", "(?:", "\\]", "\\\\"]
    compared = 0
    for _ in range(8000):
        pattern = source.joined(pieces, 6)
        if not call("regex.is_valid", pattern) or not (found := shortcut(pattern)):
            continue
        compared += 1
        for _ in range(10):
            text = source.joined(source.pick(["ab", "ab0._-^]&\\\né٣\udcff"]), 4)
            assert bool(found[0](text)) == compile_regex(pattern).matches(text), (pattern, text)
    assert compared > 500


def test_an_invalid_pattern_logs_nothing(capfd):
    assert call("regex.is_valid", "(unclosed") is False
    assert capfd.readouterr().err == ""
