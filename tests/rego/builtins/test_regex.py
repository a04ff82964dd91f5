"""Where Go's `regexp` and RE2 differ."""

from base64 import b64encode

from regate.rego.values import bytes_string, string_bytes
from tests.support.judged_calls import assert_same_as_opa, call
from tests.support.opa import evaluate_expressions


def test_unicode_classes():
    names = ["ASCII", "Assigned", "Cn", "Unassigned", "LC", "Cased_Letter", "C", "Greek", ""]
    forms = [r"\p{N}", r"\P{N}", r"\p{^N}", r"\P{^N}", r"[1\p{N}-]", r"[^]\P{N}]", r"\[\p{N}"]
    forms += [r"[[:digit:]\p{N}]", r"\Q[\E|\p{N}", r"(?i)\p{N}", r"(?i)[^\p{N}]"]
    text = "[akK1-]éǅʰ中λ\u212a\u0378\x01\ue000\U0010ffff"
    patterns = [form.replace("N", name) for name in names for form in forms]
    assert_same_as_opa([("regex.find_n", pattern, text, -1) for pattern in patterns])


def test_group_names():
    patterns = ["(?P<é>a)", "(?<é>a)", "(?P<e>a)", r"\(?P<é>a", "[(?P<é>a)]"]
    assert_same_as_opa([("regex.is_valid", pattern) for pattern in patterns])


def test_bytes_that_are_not_utf8():
    raw = b"a\xff\xc3\xa9\x80\xe2\x82b\xef\xbf\xbd\xed\xa0\x80"
    text, source = bytes_string(raw), f'base64.decode("{b64encode(raw).decode()}")'
    patterns = [".", "", "[^a-z]+", "a.*b", r"(\x{fffd})(b)?", r"\b"]
    ours, expressions = [], []
    for pattern in patterns:
        ours += [call("regex.find_n", pattern, text, -1), call("regex.split", pattern, text)]
        ours += [[call("regex.replace", text, pattern, "<$0|$2>")]]
        expressions += [f"regex.find_n(`{pattern}`, {source}, -1)"]
        expressions += [f"regex.split(`{pattern}`, {source})"]
        expressions += [f'[regex.replace({source}, `{pattern}`, "<$0|$2>")]']
    answers = evaluate_expressions([f"[hex.encode(x) | x := {each}[_]]" for each in expressions])
    assert [[string_bytes(x).hex() for x in each] for each in ours] == [a.value for a in answers]
