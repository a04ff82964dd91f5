"""Masking and recording, on decisions that a real `Decider` makes."""

import copy
import json
from base64 import b64encode

import pytest

from regate import UNDEFINED, builtin
from regate.rego.runtime.context import Options
from regate.telemetry.log.entries import capture
from regate.telemetry.log.formatting import Formatter
from regate.telemetry.log.records import NotRecordedError, RecordError, call_key, read_record
from tests.support.deciding import Question, decide, decider_of

SECRET = "correct-horse-battery"
ENCODED = b64encode(SECRET.encode()).decode()
TOKEN = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhZGEifQ." + "s" * 43
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@builtin("test.look_up")
def look_up(key: str) -> object:
    return {"set": frozenset({1, 2}), "absent": UNDEFINED}.get(key, len(key))


def logged(input, rules="x := true", log_rules=None, *, path="p/x", masks_by_default=True):
    """The line of one decision, and the policy that made it."""
    modules = {"p.rego": f"package p\n{rules}"}
    if log_rules:
        modules["log.rego"] = f"package system.log\n{log_rules}"
    decider = decider_of(modules, [look_up], records_builtins=True)
    decision = decide(decider, Question(path, input))
    before = copy.deepcopy((decision.input, decision.result, decision.builtin_calls))
    formatter = Formatter(
        options=decider.scheduler.options,
        labels={},
        mask_rule="system/log/mask",
        drop_rule="system/log/drop",
        masks_by_default=masks_by_default,
        has_live_inventory=False,
    )
    line = formatter.format(capture(decision))
    assert (decision.input, decision.result, decision.builtin_calls) == before
    return line and line.decode(), decision.snapshot.policy


def record_of(*arguments, **options):
    return json.loads(logged(*arguments, **options)[0])


def replayed(line, policy):
    record = read_record(line)
    options = Options(around_nondeterministic=lambda name, args, _: record.call_result(name, args))
    return policy.evaluate(record.fields["path"], record.fields["input"], options=options)


def secret(**fields):
    return {"apiVersion": "v1", "kind": "Secret", **fields}


@pytest.mark.parametrize(
    ("headers", "want"),
    [
        ({"authorization": "Bearer abc"}, {"authorization": "Bearer [masked:1]"}),
        ({"Authorization": ["basic !"]}, {"Authorization": ["basic [masked:1]"]}),
        ({"PROXY-AUTHORIZATION": "abc"}, {"PROXY-AUTHORIZATION": "[masked:1]"}),
        ({"authorization": "open sesame"}, {"authorization": "[masked:1] [masked:2]"}),
        ({"authorization": "Bearer  a b"}, {"authorization": "Bearer  [masked:1] [masked:2]"}),
        ({"cookie": "a=x; b=y=z; c=x"}, {"cookie": "a=[masked:1]; b=[masked:2]; c=[masked:1]"}),
        ({"cookies": {"session": "x"}}, {"cookies": {"session": "[masked:1]"}}),
        ([{"name": "Cookie", "value": "x"}], [{"name": "Cookie", "value": "[masked:1]"}]),
    ],
)
def test_a_credential_keeps_its_shape(headers, want):
    record = record_of({"headers": headers})
    assert record["input"] == {"headers": want}
    assert [path for path in record["masked"] if path.startswith("/input/headers/")]


@pytest.mark.parametrize(
    "input",
    [
        {"headers": [{"key": "authorization", "rawValue": ENCODED}]},
        secret(data={"a": ENCODED}),
        secret(stringData={"a": SECRET}),
        secret(data=SECRET),
        secret(metadata={"annotations": {LAST_APPLIED: json.dumps({"data": {"a": ENCODED}})}}),
        secret(metadata={"annotations": {LAST_APPLIED: f"not JSON {SECRET}"}}),
        secret(data={"a": ENCODED}, metadata={"annotations": {"note": f"is {SECRET}"}}),
        {"kind": "SecretList", "items": [{"data": {"a": ENCODED}}]},
        {"request": {"kind": {"kind": "Secret"}, "oldObject": {"data": {"a": ENCODED}}}},
        {"body": json.dumps(secret(data={"a": ENCODED})), "parsed": secret(data={"a": ENCODED})},
    ],
)
@pytest.mark.parametrize("rules", ["x := input", 'x := sprintf("refused %v", [input])'])
def test_a_secret_is_in_neither_input_nor_result(input, rules):
    assert SECRET in str(input) or ENCODED in str(input)
    line, _ = logged(input, rules)
    assert SECRET not in line
    assert ENCODED not in line


def test_a_message_that_quotes_a_short_secret_goes_whole():
    record = record_of(secret(stringData={"a": "admin"}), 'x := ["ask an admin", "too short"]')
    assert record["result"] == ["[masked:2]", "too short"]


def test_a_token_is_masked_wherever_it_recurs():
    input = {"headers": {"authorization": f"Bearer {TOKEN}"}, "url": f"/?token={TOKEN}"}
    record = record_of(input, 'x := {"x-token": input.headers.authorization}')
    assert record["input"]["url"] == "/?token=[masked:1]"
    assert record["result"] == {"x-token": "Bearer [masked:1]"}


def test_a_client_cannot_hide_its_request_by_repeating_it_in_a_cookie():
    path = "/tenants/acme/members/delete"
    record = record_of({"cookie": f"a={path}; b=ada", "path": path}, 'x := "ada"')
    assert (record["input"]["path"], record["result"]) == (path, "ada")


def test_default_masks_can_be_turned_off():
    assert record_of({"cookie": "a=b"}, masks_by_default=False)["input"] == {"cookie": "a=b"}


@pytest.mark.parametrize(
    ("masks", "input", "want"),
    [
        ('"/input/a/0", "/input/a/1"', {"a": [1, 2, 3]}, {"a": [3]}),
        ('"/input/a b", "/input/c~1d", "/input/e%2Ff"', {"a b": 1, "c/d": 2, "e/f": 3}, {}),
        ('{"op": "upsert", "path": "/input/cookie", "value": 0}', {"cookie": "a"}, {"cookie": 0}),
    ],
)
def test_a_mask_hits_what_its_author_meant(masks, input, want):
    assert record_of(input, log_rules=f"mask := {{{masks}}}")["input"] == want


def test_the_mask_rule_sees_the_real_input_and_cannot_copy_a_secret_back():
    rule = """mask contains {"op": "upsert", "path": "/input/seen", "value": [count(c), c]} if {
        c := input.input.cookie
    }"""
    assert record_of({"cookie": SECRET}, log_rules=rule)["input"]["seen"] == [21, "[masked:1]"]


@pytest.mark.parametrize(
    "rule",
    [
        'mask := ["/input/a"]\nmask := ["/input/b"]',
        'mask := "/input/a"',
        'mask contains "input/a"',
        'mask contains "/labels"',
        "mask contains input.input.a",
        'mask contains {"path": "/input/a"}',
        'mask contains {"op": "erase", "path": "/input/a"}',
    ],
)
def test_a_mask_rule_that_fails_leaks_nothing(rule, capsys):
    line, _ = logged({"a": SECRET}, "x := [input.a, test.look_up(input.a)]", rule)
    assert SECRET not in line + "".join(capsys.readouterr())
    record = json.loads(line)
    assert record["erased"] == ["/input", "/result", "/nd_builtin_cache"]
    assert record["regate"] == {"version": 1, "mask_failed": True}


def test_a_drop_rule_that_fails_keeps_the_record():
    assert record_of(1, log_rules="drop := true\ndrop := false")["input"] == 1


@pytest.mark.parametrize(
    ("path", "want"),
    [("data.p.x", "p/x"), ("/p/x", "p/x"), ('data.p["a/b"]', 'data.p["a/b"]'), ("data", "")],
)
def test_the_path_is_written_as_opa_writes_it(path, want):
    assert record_of(1, path=path)["path"] == want


@pytest.mark.parametrize(
    ("rules", "want"),
    [
        ('x := test.look_up(split(input.authorization, " ")[1])', len(SECRET)),
        ("x := test.look_up(input.authorization)", len(SECRET) + 7),
        ('x := test.look_up(concat("", ["t=", input.authorization]))', len(SECRET) + 9),
        ('x := test.look_up(split(input.cookie, "=")[1])', 3),
        ('x := test.look_up("set") & {2}', [2]),
        ('x if not test.look_up("absent")', True),
    ],
)
def test_a_masked_record_replays(rules, want):
    line, policy = logged({"authorization": f"Bearer {SECRET}", "cookie": "id=abc"}, rules)
    assert SECRET not in line
    assert replayed(line, policy) == want


@pytest.mark.parametrize(
    ("input", "operand", "text", "log_rules"),
    [
        (
            {"authorization": f"Basic {b64encode(b'ada:pw').decode()}"},
            'upper(base64.decode(split(input.authorization, " ")[1]))',
            "ADA:PW",
            None,
        ),
        ({"password": "pw"}, "input.password", "pw", 'mask contains "/input/password"'),
    ],
)
def test_no_hash_lets_a_reader_test_guesses(input, operand, text, log_rules):
    rules = f'x contains test.look_up("public")\nx contains test.look_up({operand})'
    key = call_key("test.look_up", [text])
    assert key in logged(input, rules, masks_by_default=False)[0]
    line, _ = logged(input, rules, log_rules)
    assert key not in line
    assert read_record(line).call_result("test.look_up", ["public"]) == 6
    with pytest.raises(NotRecordedError):
        read_record(line).call_result("test.look_up", [text])


def test_a_mask_on_the_recorded_calls_leaves_none_of_their_keys():
    rules = 'x := [test.look_up("set"), [y | y := test.look_up("absent")]]'
    for key in (call_key("test.look_up", [text]) for text in ("set", "absent")):
        assert key in logged(1, rules)[0]
        assert key not in logged(1, rules, 'mask contains "/nd_builtin_cache"')[0]


def test_a_token_that_the_policy_signs_is_not_logged():
    key = {"kty": "oct", "k": ENCODED.rstrip("=")}
    line, policy = logged(key, 'x := io.jwt.encode_sign({"alg": "HS256"}, {}, input)')
    assert policy.evaluate("p/x", key).startswith("eyJ")
    assert "eyJ" not in line


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"decision_id": "a", "lab', "invalid JSON"),
        ('{"decision_id": "a", "labels": {}, "regate": {"version": 2}}', "format version 1"),
        ('{"decision_id": "a", "labels": {}, "erased": [1]}', "`erased`"),
    ],
)
def test_a_line_that_is_no_record_is_refused(line, complaint):
    with pytest.raises(RecordError, match=complaint):
        read_record(line)
