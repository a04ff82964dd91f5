"""The everyday built-ins give OPA's results, to the spelling of a number, and its error codes."""

import random

import pytest

from regate.rego.errors import BuiltinError
from regate.rego.values import UNDEFINED, make_set, parse_number, rego_text
from tests.support.builtin_operands import EVERYDAY_BUILTINS, Operands, call
from tests.support.opa import call_text, evaluate_expressions, literal

CALLS_EACH = 60
# OPA rounds a quotient to 64 bits, and has a negative zero. These compare as floats.
ROUNDED = {"div", "mul", "product"}

CHOSEN_CALLS = [
    ("rem", 2**128 + 1, 10),
    ("rem", -(2**64) - 3, 10),
    ("min", make_set([None, 1])),
    ("min", [None, 1]),
    ("max", [1, 1.0]),
    ("object.subset", [1, 1], make_set([1, 2])),
    ("object.subset", [], make_set([])),
    ("object.get", {"a": [5]}, ["a", 0.0], "default"),
    ("glob.match", "a/**/b", ["/"], "a/b"),
    ("glob.match", "a*a", None, "a"),
    ("glob.match", "a*a", [], "a"),
    ("glob.match", "?", [], ""),
    ("glob.match", "[a-z0-9]", [], "a"),
    ("glob.match", "*", None, "a\nb"),
    ("regex.match", r"^\pL{1000}$", "é" * 1000),
    ("regex.match", "^[a-z]+$", "a" * 5000 + "\n"),
    ("regex.match", "^(a+)+$", "a" * 100 + "b"),
    ("regex.globs_match", ".+.", ".+"),
    ("regex.globs_match", "a*b*", "a"),
    ("units.parse", "1000m"),
    ("units.parse", "0.00000000005"),
    ("to_number", "1e400"),
    ("to_number", "٣"),
    ("to_number", " 1"),
    ("to_number", "0x10"),
    ("replace", "é", "", "-"),
    ("sprintf", "%*d|%-*d|%.*f", [parse_number("-0"), 1, -3, 2, 1, 2.25]),
    ("sprintf", "%99999999d tail", [1]),
    ("net.cidr_merge", ["192.0.2.7", "10.0.0.0/9", "10.128.0.0/9"]),
    ("net.cidr_contains", "::ffff:10.0.0.0/104", "10.1.2.3"),
    ("net.cidr_contains", "::/0", "10.1.2.3"),
    ("net.cidr_is_valid", 1),
    ("graph.reachable_paths", {"a": ["a", "b"], "b": ["c"]}, ["a"]),
    ("json.marshal", {1: "number", "1": "string", 1.5: [make_set([])]}),
    ("json.unmarshal", "[-0, -0.0, 1E400]"),
    ("yaml.unmarshal", "[12345678901234567890, 123456789012345678901234, -9223372036854775809]"),
    ("yaml.unmarshal", "{a: 1, <<: [{a: 2, b: 3}, {b: 4, c: 5}], c: 6}"),
    ("yaml.unmarshal", "[&x [&x 1], *x]"),
    ("yaml.unmarshal", "&x [*x]"),
    ("yaml.unmarshal", "{0.123456789012: a, 1e10: b, .inf: c}"),
    ("uri.parse", "mongodb://a:1,b:2/db"),
]
BINARY_CHAINS = [
    ["base64.encode"],
    ["hex.encode"],
    ["urlquery.encode"],
    ["json.marshal"],
    ["count"],
    ["upper"],
    ["base64url.encode_no_pad", "base64url.decode"],
]


def outcome(name, operands):
    try:
        result = call(name, *operands)
    except BuiltinError as error:
        return error.code
    if name in ROUNDED:
        return float(result)
    return None if result is UNDEFINED else rego_text([result])


def opa_outcome(name, answer):
    return answer.error_code or (float(answer.value) if name in ROUNDED else answer.text)


def differences(calls):
    answers = evaluate_expressions([call_text(name, operands) for name, *operands in calls])
    outcomes = [
        (f"{name}{rego_text(operands)}", outcome(name, operands), opa_outcome(name, answer))
        for (name, *operands), answer in zip(calls, answers, strict=True)
    ]
    return [(text, ours, theirs) for text, ours, theirs in outcomes if ours != theirs]


def seeded_calls(name, count):
    operands = Operands(random.Random(name))
    return [(name, *operands.for_builtin(name)) for _ in range(count)]


def test_every_builtin_on_awkward_operands():
    names = [name for name in EVERYDAY_BUILTINS if name != "walk"]
    assert differences([each for name in names for each in seeded_calls(name, CALLS_EACH)]) == []


@pytest.mark.parametrize("name", ["sprintf", "regex.match", "regex.replace", "json.patch"])
def test_builtins_with_a_language_of_their_own(name):
    assert differences(seeded_calls(name, 1000)) == []


def test_chosen_calls():
    assert differences(CHOSEN_CALLS) == []


def test_walk_order():
    operands = Operands(random.Random("walk"))
    documents = [operands.value(4) for _ in range(CALLS_EACH)]
    answers = evaluate_expressions([f"[pair | walk({literal(d)}, pair)]" for d in documents])
    assert [rego_text([call("walk", d)]) for d in documents] == [each.text for each in answers]


def test_strings_that_are_not_utf8():
    expressions, results = [], []
    for chain in BINARY_CHAINS:
        expression, result = 'hex.decode("61ff80c3a9c3")', call("hex.decode", "61ff80c3a9c3")
        for name in chain:
            expression, result = f"{name}({expression})", call(name, result)
        expressions.append(expression)
        results.append(rego_text([result]))
    assert results == [answer.text for answer in evaluate_expressions(expressions)]
