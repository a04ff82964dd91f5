"""A record is unreliable exactly when the candidate needs what the log did not keep."""

import socket

import pytest

from tests.support.replay import record, replay_records, tally

UNCHANGED, UNRELIABLE = {"unchanged": 1}, {"unreliable": 1}
INPUT = {"user": "ada", "flags": {"a": False}, "list": ["b"], "card": "***"}


@pytest.mark.parametrize(
    ("condition", "erased", "want"),
    [
        ('input.user == "bob"', ["password"], UNCHANGED),
        ('input.user == "bob"', ["a", "b", "c", "d", "e"], UNCHANGED),
        ('object.get(input, "user", "") == "bob"', ["password"], UNCHANGED),
        ('input.user == "bob"; input.password == "x"', ["password"], UNCHANGED),
        ("not input.user", ["flags/b"], UNCHANGED),
        ('input.user == "ada"', ["password"], {"newly_allowed": 1}),
        ('input.password == "x"', ["password"], UNRELIABLE),
        ('input.card == "4111"', [], UNRELIABLE),
        ("not input.card", [], UNRELIABLE),
        ('not "card" in object.keys(input)', [], UNRELIABLE),
        ("input.admin == true", ["admin"], UNRELIABLE),
        ("input.admin == null", ["admin"], UNRELIABLE),
        ("not input.admin", ["admin"], UNRELIABLE),
        ('object.get(input, "a", 0) == true; object.get(input, "b", 0) == false', "ab", UNRELIABLE),
        ("some flag in input.flags; flag == true", ["flags/b"], UNRELIABLE),
        ('input.secret.role == "admin"', ["secret"], UNRELIABLE),
        ('input.secret[_] == "admin"', ["secret"], UNRELIABLE),
        ('input.secret in {"a", "b"}', ["secret"], UNRELIABLE),
        ('"a" in input.secret', ["secret"], UNRELIABLE),
        ("input.age > 17", ["age"], UNRELIABLE),
        ('regex.match("^a", input.secret)', ["secret"], UNRELIABLE),
        ('sprintf("%v", [input.flags]) == ""', ["flags/b"], UNRELIABLE),
        ('contains(json.marshal(input), "x")', ["secret"], UNRELIABLE),
        ('contains(yaml.marshal(input), "x")', ["secret"], UNRELIABLE),
        ('walk(input, [_, "x"])', ["secret"], UNRELIABLE),
        ('input.flags == {"a": false, "b": 1}', ["flags/b"], UNRELIABLE),
        ('input.list[0] == "a"', ["list/0"], UNRELIABLE),
        ('input["a/b"] == 1', ["a%2Fb"], UNRELIABLE),
    ],
)
def test_masked_input(tmp_path, condition, erased, want):
    pointers = [f"/input/{each}" for each in erased]
    masked = ["/input/card"] if "card" in condition else []
    logged = record("p/allow", input=INPUT, erased=pointers, masked=masked)
    assert tally(replay_records(tmp_path, f"allow if {{ {condition} }}", [logged])) == want


@pytest.mark.parametrize(
    ("condition", "is_settled"),
    [
        ('split(header, " ")[0] == "Basic"', True),
        ('startswith(header, "Basic ")', True),
        ('substring(header, 0, 5) == "Basic"', True),
        ('split(header, " ")[1] == "letmein"', False),
        ('header == "Bearer letmein"', False),
        ('startswith(header, "Bearer sk_")', False),
        ('startswith(trim_prefix(header, "Bearer "), "sk_")', False),
        ('count(split(header, ".")) == 3', False),
        ("count(substring(header, 7, -1)) > 100", False),
        ('substring(header, 7, 3) == "eyJ"', False),
        ('io.jwt.decode(substring(header, 7, -1))[1].sub == "ada"', False),
        ('io.jwt.verify_hs256(replace(header, "Bearer ", ""), "key")', False),
        ('io.jwt.decode_verify(split(header, " ")[1], {"secret": "key"})[0]', False),
    ],
)
def test_a_masked_token_tells_only_its_scheme(tmp_path, condition, is_settled):
    logged = record(
        "p/allow",
        input={"headers": {"authorization": "Bearer [masked:1]"}},
        masked=["/input/headers/authorization"],
        regate={"version": 1},
    )
    rules = f"header := input.headers.authorization\nallow if {{ {condition} }}"
    want = UNCHANGED if is_settled else UNRELIABLE
    assert tally(replay_records(tmp_path, rules, [logged])) == want


@pytest.mark.parametrize(
    ("rules", "fields", "want"),
    [
        ("x := time.now_ns()", {"result": 1709294400_500000000}, UNCHANGED),
        ("x := time.now_ns()", {"result": 1, "timestamp": None}, UNRELIABLE),
        ("x := 1", {"result": 1, "timestamp": None}, UNCHANGED),
        ('x if rand.intn("a", 9) > 9', {}, UNRELIABLE),
        ("x := opa.runtime().env.MODE", {}, UNRELIABLE),
        ('x if print("hello")', {"result": True}, UNCHANGED),
        ("x := 1", {"erased": ["/result"]}, UNRELIABLE),
        ("x if false", {"erased": ["/result"]}, UNRELIABLE),
        ("x := input.a", {"erased": ["/input"]}, UNRELIABLE),
        ('x := {"a": 1}', {"result": {"a": 1}, "erased": ["/result/b"]}, UNRELIABLE),
        ('x := {"allow": true}', {"result": {}, "erased": ["/result/allow"]}, UNRELIABLE),
        (
            'x := {"allow": true}',
            {"result": {"allow": False}, "erased": ["/result/token"]},
            {"newly_allowed": 1},
        ),
        (
            'x := uuid.rfc4122("a")',
            {
                "result": "*",
                "nd_builtin_cache": {"uuid.rfc4122": {'["a"]': "*"}},
                "masked": ["/nd_builtin_cache/uuid.rfc4122"],
            },
            UNRELIABLE,
        ),
        ("x := 1", {"error": {"code": "eval_cancel_error", "message": "late"}}, UNRELIABLE),
        ('x := to_number("a")', {"error": "p.rego:2: eval_builtin_error: to_number"}, UNCHANGED),
        ("x if data.kubernetes.ingresses[_][_]", {}, UNRELIABLE),
        ("x if data.inventory[_]", {}, UNRELIABLE),
        ("x if false\ny if data.inventory[_]", {}, UNCHANGED),
    ],
)
def test_what_else_a_log_can_lack(tmp_path, rules, fields, want):
    assert tally(replay_records(tmp_path, rules, [record("p/x", **fields)])) == want


def test_an_unrecorded_call_is_never_sent(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        rules = f'x if http.send({{"method": "get", "url": "{url}"}}).status_code == 200'
        report = replay_records(tmp_path, rules, [record("p/x")])
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert report["unreliable"][0]["reason"] == "a call of http.send is not recorded"
