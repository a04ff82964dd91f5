"""The same requests, good and bad, to real OPA and to Regate."""

import gzip

import httpx
import pytest

from tests.support.corpora import comparable
from tests.support.opa_server import opa_server
from tests.support.server import Server, write_bundle

POLICY = """package app

default allow := false

allow if input.user in data.app.admins

echo := input

names contains user.name if some user in input.users

clash := 1

clash := 2 if input.clash

quotient := 1 / input

double(x) := 2 * x

keyed := {"a/b": 1, "a b": 2}

numbered := {42: "locked", -1: "none", 7: ["a", "b"]}

suspended contains id if some id in [7, 42]

spelled["42"] := 1
"""
JSON_PATCH = {"content-type": "application/json-patch+json"}

# In order: later requests read what earlier ones wrote.
REQUESTS = [
    ("POST", "/v1/data/app/allow", '{"input": {"user": "ada"}}'),
    ("POST", "/v1/data/app/allow", '{"input": {"user": "bob"}}'),
    ("POST", "/v1/data/app/allow", '{"Input": {"user": "ada"}, "other": 1}'),
    ("POST", "/v1/data/app/allow", '{"user": "ada"}'),
    ("POST", "/v1/data/app/allow", ""),
    ("POST", "/v1/data/app/allow", "null"),
    ("POST", "/v1/data/app/echo", '{"input": null}'),
    ("POST", "/v1/data/app/echo", '{"input": false}'),
    ("POST", "/v1/data/app/echo", '{"input": [1.50, 1e3, 123456789012345678901234567890, "é<"]}'),
    ("POST", "/v1/data/app/echo", "input: {on: 12:30}", {"content-type": "application/x-yaml"}),
    ("POST", "/v1/data/app/echo", gzip.compress(b'{"input": 7}'), {"content-encoding": "gzip"}),
    ("POST", "/v1/data/app/echo", '{"input": '),
    ("POST", "/v1/data/app/echo", "[1]"),
    ("POST", "/v1/data/app/echo", '{"input": NaN}'),
    ("POST", "/v1/data/app/names", '{"input": {"users": [{"name": "b"}, {"name": "a"}]}}'),
    ("POST", "/v1/data/app/clash", '{"input": {"clash": true}}'),
    ("POST", "/v1/data/app/nothing", '{"input": {}}'),
    ("POST", "/v1/data/app/quotient", '{"input": 0}'),
    ("POST", "/v1/data/app/quotient?strict-builtin-errors", '{"input": 0}'),
    ("POST", "/v1/data/app?pretty=true", '{"input": 4}'),
    ("GET", "/v1/data"),
    ("GET", "/v1/data/app/admins"),
    ("GET", "/v1/data/app/admins/0"),
    ("GET", "/v1/data/app/admins/7"),
    ("GET", "/v1/data/app/keyed/a%2Fb"),
    ("GET", "/v1/data/app/keyed/a%20b"),
    *(("GET", f"/v1/data/app/numbered/{key}") for key in ("42", "-1", "007", "+7/1", "%342")),
    *(("GET", f"/v1/data/app/suspended/{key}") for key in ("42", "8")),
    ("GET", "/v1/data/app/spelled/42"),
    ("POST", "/v0/data/app/suspended/7", "{}"),
    ("POST", "//v1/data/app/allow", "{}"),
    ("GET", "//health"),
    ("GET", "/health/"),
    ("GET", "/v1/data/app/double"),
    ("GET", "/v1/data/app/echo"),
    ("GET", "/v1/data/app/echo?input=%7B%22a%22:1%7D"),
    ("GET", "/v1/data/app/echo?input=%7B"),
    ("GET", "/v1/data/app/allow/"),
    ("GET", "/v1/data//app/allow?pretty"),
    ("POST", "/v0/data/app/allow", '{"user": "ada"}'),
    ("POST", "/v0/data/app/echo", ""),
    ("POST", "/v0/data/app/nothing", "{}"),
    ("POST", "/v0/data/app/clash", '{"clash": true}'),
    ("POST", "/v0/data/app/allow", "{"),
    ("GET", "/v0/data/app/allow"),
    ("POST", "/", "{}"),
    ("GET", "/health"),
    ("GET", "/health?bundles"),
    ("GET", "/v1/nothing"),
    ("GET", "/v1/query?q=data.app.admins[i]%3Dname"),
    ("GET", "/v1/query?q=data.app.admins[_]%3D1"),
    ("GET", "/v1/query?q=1%3D%3D1"),
    ("GET", "/v1/query"),
    ("DELETE", "/v1/query"),
    ("POST", "/v1/query", '{"query": "x := input.a + 1", "input": {"a": 1}}'),
    ("POST", "/v1/query", '{"query": "x := nothing(1)"}'),
    ("POST", "/v1/query", '{"query": "x := )"}'),
    ("POST", "/v1/query", '{"query": "x := data.app.clash", "input": {"clash": true}}'),
    ("POST", "/v1/query", '{"query": "http.send({})"}'),
    ("POST", "/v1/query", "{}"),
    ("POST", "/v1/query", "{"),
    *(
        ("POST", "/v1/compile", body)
        for body in (
            '{"query": "data.app.allow == true"}',
            '{"query": "data.app.allow == true", "input": {"user": "ada"}, "unknowns": []}',
            '{"query": "data.app.allow == true", "input": {"user": "bob"}, "unknowns": []}',
            '{"query": "input.a > input.b", "input": {"a": 1.50}, "Unknowns": ["input.b"]}',
            '{"query": "not input.a; input.b == null", "input": {"a": 1}, "unknowns": null}',
            '{"query": "data.x.y == data.app.admins[0]", "unknowns": ["data.x"]}',
            '{"query": "time.now_ns() > 1"}',
            '{"query": "time.now_ns() > 1", "options": {"nondeterministicBuiltins": true}}',
            '{"query": "x := data.app.clash", "input": {"clash": true}, "unknowns": []}',
            '{"query": "x > 1"}',
            '{"query": "x := )"}',
            '{"query": "http.send({})"}',
            '{"query": 1}',
            '{"query": "input.x", "unknowns": "input"}',
            '{"query": "input.x", "unknowns": [1]}',
            '{"query": "input.x", "unknowns": ["a b"]}',
            '{"query": "input.x", "options": {"disableInlining": 1}}',
            "{}",
            "{",
            "",
        )
    ),
    ("PUT", "/v1/data/app/admins", "[]"),
    ("PUT", "/v1/data", "{}"),
    ("PATCH", "/v1/data", '[{"op": "remove", "path": "/app/admins"}]', JSON_PATCH),
    ("DELETE", "/v1/data/app"),
    ("PUT", "/v1/data/teams/a/b", "1"),
    ("PUT", "/v1/data/teams/a/b/c", "1"),
    ("PUT", "/v1/data/teams/a/b", "2", {"if-none-match": "*"}),
    ("PUT", "/v1/data/teams/list", "[1]", {"if-none-match": "*"}),
    ("PUT", "/v1/data/teams/list/5", "2"),
    ("PUT", "/v1/data/teams/empty", ""),
    ("PUT", "/v1/data/teams/broken", "{"),
    ("PATCH", "/v1/data/teams", '[{"op": "add", "path": "/list/-", "value": 3}]', JSON_PATCH),
    ("PATCH", "/v1/data/teams/a", '[{"op": "replace", "path": "b", "value": {"x~": 1}}]'),
    ("PATCH", "/v1/data/teams", '[{"op": "add", "path": "/a~1b", "value": null}]'),
    ("PATCH", "/v1/data/teams", '[{"op": "remove", "path": "/a"}, {"op": "remove", "path": "/z"}]'),
    ("PATCH", "/v1/data/teams", '[{"op": "move", "from": "/a", "path": "/b"}]'),
    ("PATCH", "/v1/data/teams", "{}"),
    ("PATCH", "/v1/data/teams", '[{"op": "add", "Path": "/upper", "VALUE": 1}]'),
    ("GET", "/v1/data/teams"),
    ("GET", "/v1/data/teams"),
    ("DELETE", "/v1/data/teams/a"),
    ("DELETE", "/v1/data/teams/a"),
    ("PUT", "/v1/policies/own/p.rego", "package own\n\nsize := count(data.teams.list)"),
    ("GET", "/v1/data/own/size"),
    ("PUT", "/v1/data/own/size", "1"),
    ("PUT", "/v1/policies/other", "package teams\n\nlist := 1"),
    ("PUT", "/v1/policies/other", "package app.more"),
    ("PUT", "/v1/policies/other", "package other\n\np if y"),
    ("PUT", "/v1/policies/other", "package other\n\np := )"),
    ("PUT", "/v1/policies/main", "package system\n\nmain := input"),
    ("POST", "/", '"hello"'),
    ("PUT", "/v1/data/system/note", "1"),
    ("GET", "/v1/data"),
    ("GET", "/v1/data/system/note"),
    ("PUT", "/v1/data/owners", "{}"),
    *(
        ("PATCH", "/v1/data/owners", f'[{{"op": "add", "path": "{path}", "value": 1}}]')
        for path in ("/team%2Fweb", "/a%7E1b", "/a+b%20c", "/%25", "/%zz")
    ),
    ("PATCH", "/v1/data/owners/x~1y", '[{"op": "add", "path": "", "value": 1}]'),
    ("GET", "/v1/data/owners"),
    ("PUT", "/v1/policies/lib", "package lib\n\nf(x) := x"),
    ("PUT", "/v1/policies/user", "package user\n\ny := data.lib.f(1)"),
    ("DELETE", "/v1/policies/lib"),
    ("PUT", "/v1/policies/plain", "package plain\n\nsize := 2"),
    ("GET", "/v1/policies/plain"),
    ("GET", "/v1/policies/other"),
    ("GET", "/v1/policies/"),
    ("DELETE", "/v1/policies/other"),
    ("DELETE", "/v1/policies/own/p.rego"),
    ("GET", "/v1/data/own"),
]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    files = {
        ".manifest": {"roots": ["app"]},
        "app/p.rego": POLICY,
        "app/data.json": {"admins": ["ada"]},
    }
    return write_bundle(tmp_path_factory.mktemp("bundle"), files)


def without_wording(document):
    """Of an error's place, only the row: the two name files and count columns in their own ways."""
    if not isinstance(document, dict):
        return document
    if "errors" in document:
        errors = {
            (each["code"], each["location"]["row"], *sorted(each)) for each in document["errors"]
        }
        document = {**document, "errors": errors}
    return {key: type(value) if key == "message" else value for key, value in document.items()}


def outcome(client, method, path, body=None, headers=None):
    response = client.request(method, f"{client.base_url}{path}", content=body, headers=headers)
    if response.is_redirect and response.status_code != 304:
        return response.status_code, response.headers["location"]
    is_json = response.content and "json" in response.headers.get("content-type", "")
    return response.status_code, comparable(without_wording(response.json())) if is_json else None


def test_statuses_and_bodies_agree(bundle):
    with (
        opa_server("--bundle", bundle) as url,
        httpx.Client(base_url=url, timeout=60, trust_env=False) as opa,
        Server("--allow-writes", bundle) as regate,
    ):
        pairs = [(each, outcome(regate.http, *each), outcome(opa, *each)) for each in REQUESTS]
        listed = [client.get("/v1/policies").json()["result"] for client in (regate.http, opa)]
    assert [pair for pair in pairs if pair[1] != pair[2]] == []
    ours, theirs = (sorted(policy["raw"] for policy in policies) for policies in listed)
    assert ours == theirs


def test_compile_keeps_rules_and_names_what_it_does_not_act_on(bundle):
    options = {"disableInlining": ["data.app.allow"], "other": 1}
    with Server(bundle) as regate:
        body = {"query": "data.app.allow", "options": options}
        answer = regate.http.post("/v1/compile?explain=full&metrics", json=body).json()
    module = answer["result"]["support"][-1]
    assert [step["value"] for step in module["package"]["path"]] == ["data", "partial", "app"]
    assert {rule["head"]["name"] for rule in module["rules"]} == {"allow"}
    assert answer["warning"]["message"].endswith("options.other, ?explain")
    assert answer["metrics"]["timer_rego_partial_eval_ns"] > 0


def test_a_bad_gzip_body_is_refused(bundle):
    whole = gzip.compress(b'{"input": 1}')
    bodies = {
        "could not decompress": b"\x1f\x8b broken",  # OPA drops the connection
        "cut short": whole[:-6],
        "unpacks to more than": gzip.compress(b" " * 2**25),
    }
    with Server(bundle) as regate:
        for complaint, body in bodies.items():
            headers = {"content-encoding": "gzip"}
            response = regate.http.post("/v1/data/app/echo", content=body, headers=headers)
            assert response.status_code == 400
            assert complaint in response.json()["message"]


def test_a_long_yaml_body_is_refused(bundle):
    body, headers = "input:\n" + "- a\n" * 20_000, {"content-type": "application/yaml"}
    with Server(bundle) as regate:
        response = regate.http.post("/v1/data/app/echo", content=body, headers=headers)
    assert (response.status_code, "send JSON" in response.text) == (400, True)


def test_a_second_yaml_document_is_refused(bundle):
    body, headers = "input: 1\n---\ninput: 2\n", {"content-type": "application/yaml"}
    with Server(bundle) as regate:
        response = regate.http.post("/v1/data/app/echo", content=body, headers=headers)
    assert (response.status_code, "one YAML document" in response.text) == (400, True)
