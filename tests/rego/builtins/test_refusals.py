"""Where OPA has an answer and Regate has none, the call is never merely undefined."""

import pytest

from regate import Policy
from regate.rego.errors import RegoError
from tests.support.opa import evaluate_expressions

CALLS = [
    'json.unmarshal("[1e999999]")',
    'json.is_valid("1e-999999")',
    'json.match_schema("[1e999999]", {})',
    'io.jwt.decode(concat(".", ["e30", base64url.encode_no_pad(`{"a": 1e999999}`), ""]))',
    r'yaml.unmarshal("a: .nan\na: 1")',
    r'yaml.unmarshal("a: {~: 1}\na: 1")',
    'yaml.unmarshal("[!a,b c]")',
    'yaml.unmarshal("a: !b[c] d")',
    r'yaml.unmarshal("a: 1\n\ufeffb: 2")',
    'yaml.unmarshal("{}: a")',
    'yaml.unmarshal(sprintf("[%s]", [concat(",", ["a:" | some _ in numbers.range(1, 9000)])]))',
    'to_number("1e-999999")',
    'units.parse("1e100001")',
    'units.parse_bytes("1e100001")',
    'strings.render_template("{{1i}}", {})',
    'strings.render_template("{{1+2i}}", {})',
    'strings.render_template("{{if false}}{{18446744073709551615}}{{end}}", {})',
    r'regex.is_valid(concat("", [`\pL{1000}` | some _ in numbers.range(1, 30)]))',
]


@pytest.mark.parametrize("call", CALLS)
def test_the_decision_ends(call):
    assert evaluate_expressions([f"count([{call}])"])[0].value == 1
    policy = Policy.compile({"t.rego": f"package t\ndeny if {call}"})
    with pytest.raises(RegoError):
        policy.evaluate("data.t.deny", {})
