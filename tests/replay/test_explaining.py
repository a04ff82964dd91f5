"""`regate explain --log`, on the logs of a real server and on written ones."""

import json
import re

import pytest

from regate.replay.reading import read_log
from regate.telemetry.log.records import Record
from tests.support.admission_bundle import (
    NEEDS_LABEL,
    config_map,
    needs_label,
    review_of,
    write_objects,
)
from tests.support.commands import run_regate
from tests.support.gateways import copy_example, mint_token
from tests.support.replay import as_lines, record
from tests.support.requirements import ROOT
from tests.support.server import Server, write_bundle

RELEASE = ROOT / "tests/release/0.1.0"
BEARER = {"input": {"method": "GET", "headers": {"authorization": "Bearer [masked:1]"}}}
BEARER |= {"masked": ["/input/headers/authorization"], "regate": {"version": 1}}
ERASED = {"input": {"method": "GET"}, "erased": ["/input/login"]}
TOKEN = 'split(input.headers.authorization, " ")[1]'


def explain(log, id, *arguments):
    outcome = run_regate("explain", "--log", str(log), "--id", id, *map(str, arguments))
    assert outcome.status == 0, outcome.stderr
    return re.sub(r"\n +", " ", outcome.stdout)  # wherever the lines are wrapped


def explain_written(folder, rules, *flags, **fields):
    files = {"p.rego": f"package p\n{rules}", ".manifest": {"revision": "r1"}}
    logged = record("p/allow", **{"bundles": {"b": {"revision": "r1"}}} | fields)
    (folder / "log").write_text(as_lines([logged]))
    return explain(folder / "log", "d", "-d", write_bundle(folder / "b", files), *flags)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Explains a request to a real server, by name."""
    folder = tmp_path_factory.mktemp("served")
    example, log = copy_example(folder), folder / "log"
    token = mint_token(example, "ada", "acme", "viewer")
    elsewhere = needs_label("team", match={"namespaces": ["bank"]})
    objects = write_objects(folder / "objects", NEEDS_LABEL, needs_label("owner"), elsewhere)
    asked = {"tenant": (token, "globex/orders"), "role": (token, "acme/members")}
    asked["forged"] = token[:-8] + "A" * 8, "acme/orders"
    bundles = example / "policy", objects
    with Server(*bundles, "--decision-log", log, "--decision-log-builtins") as server:
        for text, target in asked.values():
            headers = {"authorization": f"Bearer {text}", "x-forwarded-method": "GET"}
            headers |= {"x-forwarded-uri": f"/tenants/{target}", "x-forwarded-host": "api"}
            server.http.get("/v1/authorize/traefik", headers=headers)
        for labels in ([], ["owner"]):
            server.http.post("/v1/admit", json=review_of(config_map(*labels)))
        assert server.stop() == 0
    ids = [json.loads(line)["decision_id"] for line in log.read_text().splitlines()]
    ids = dict(zip([*asked, "denied", "admitted"], ids, strict=True))
    return lambda name, *flags: explain(log, ids[name], "-d", bundles[0], "-d", objects, *flags)


def test_a_gateways_denial_is_put_down_to_the_tenant_and_not_to_the_mask(served):
    text = served("tenant")
    assert (
        'Cause: input.parsed_path[1] == claims.tenant fails: input.parsed_path[1] is "glo' in text
    )
    assert 'claims.tenant is "acme"' in text
    assert "Note:" not in text
    assert "Likely cause" not in text


def test_of_an_else_chain_the_last_branch_that_failed_is_the_cause(served):
    assert "Cause: data.roles.viewer.members is undefined" in served("role")


def test_a_token_that_did_not_verify_is_not_called_malformed(served):
    report = json.loads(served("forged", "-f", "json"))
    assert report["logged"]["result"]["http_status"] == 401
    assert report["caveats"][0].startswith("A token did not verify")
    assert report["causes"][0]["text"] == "valid == true fails: valid is false"


def test_an_admission_is_explained_by_its_constraints(served):
    denied, admitted = served("denied"), served("admitted")
    assert "CREATE ConfigMap shop/settings is denied by needs-owner" in denied
    assert "NeedsLabel needs-owner denies: add the label owner" in denied
    assert "not input.review.object.metadata.labels[label]" in denied
    assert "NeedsLabel needs-owner finds nothing" in admitted
    assert "NeedsLabel needs-team does not apply" in admitted


@pytest.mark.parametrize(
    ("rules", "fields", "told"),
    [
        (
            f'allow if io.jwt.decode({TOKEN})[1].sub == "ada"',
            BEARER,
            "can be given: the policy needs /input/headers/authorization, which is masked",
        ),
        ('allow if input.login.password == "x"', ERASED, "/input/login, which is masked"),
        (
            f'allow if io.jwt.decode_verify({TOKEN}, {{"secret": "s"}})[0]',
            BEARER,
            "with --decision-log-builtins",
        ),
        (
            'allow if http.send({"method": "GET", "url": "nowhere"}).body',
            {},
            "a call of http.send is not recorded",
        ),
        ("allow if time.date(time.now_ns())[0] > 2025", {}, "time.date(time.now_ns())[0] is 2024"),
        ("allow := true", {"result": False}, "decides otherwise than the log says"),
        ("allow := 1", {"bundles": {"b": {"revision": "r0"}}}, "That was r0, and this is r1"),
        ("allow := 1", {"bundles": {}}, "The log names no revision"),
        ("allow := 1", {"error": {"code": "eval_cancel_error"}}, "The decision was cut off"),
        (
            "allow := input.a\nallow := 2",
            {"input": {"a": 1}, "error": {"code": "eval_conflict_error"}},
            "p.rego:3 gives 2",
        ),
    ],
)
def test_says_what_the_log_leaves_open(tmp_path, rules, fields, told):
    assert told in explain_written(tmp_path, rules, **fields)


@pytest.mark.parametrize(
    ("condition", "fields"),
    [
        (f'io.jwt.decode_verify({TOKEN}, {{"secret": "s"}})[0]', BEARER),
        ("claims.admin", BEARER),
        ("size > 40", BEARER),
        ("is_root", ERASED),
        ('http.send({"method": "GET", "url": "nowhere"}).body', BEARER),
    ],
)
def test_a_definition_that_the_index_skipped_does_not_blame_the_mask(tmp_path, condition, fields):
    rules = f"""
        allow if {{ input.method; {condition}; input.method == "DELETE" }}
        allow if input.method == "HEAD"
        claims := io.jwt.decode({TOKEN})[1]
        is_root if input.login.user == "root"
        size := count({TOKEN})
    """
    report = json.loads(explain_written(tmp_path, rules, "-f", "json", **fields))
    assert [each["text"] for each in report["causes"]] == [
        'input.method == "HEAD" fails: input.method is "GET"'
    ]
    assert report["remarks"] == report["caveats"] == []
    assert report["reasons"][-1]["notes"][0]["kind"] == "masked"


@pytest.mark.parametrize(
    ("condition", "fields"),
    [
        ("data.p.users[input.login]", ERASED),
        (f"users[{TOKEN}].admin", BEARER),
        ("not input.login", ERASED),
        ("some user in input.login", ERASED),
        ('startswith(input.login, "root")', ERASED),
        ('split(input.login, ":")[1]', ERASED),
        ('startswith(input.headers.authorization, "Bearer root")', BEARER),
        (f'split({TOKEN}, ".")[2]', BEARER),
        ('input.headers == {"authorization": "Bearer root"}', BEARER),
        ('"Bearer root" in input.headers', BEARER),
        ("is_admin(input.login)", ERASED),
    ],
)
def test_nor_does_a_rule_that_such_a_definition_uses(tmp_path, condition, fields):
    rules = f"""
        allow if {{ input.method; holds; input.method == "DELETE" }}
        allow if input.method == "HEAD"
        holds if {{ {condition} }}
        users := {{"root": {{"admin": true}}}}
        is_admin("root")
    """
    report = json.loads(explain_written(tmp_path, rules, "-f", "json", **fields))
    assert [each["text"] for each in report["causes"]] == [
        'input.method == "HEAD" fails: input.method is "GET"'
    ]


@pytest.mark.parametrize(
    "condition",
    [
        'startswith(input.headers.authorization, "Basic ")',
        "not input.headers.authorization",
        'object.get(input.headers, "tenant", "") == "acme"',
        "input.headers == null",
        '{ input.headers != {}; input.method == "HEAD" }',
        '{ input.headers["x-api-key"]; input.method == "HEAD" }',
    ],
)
def test_what_the_mask_leaves_of_a_header_can_be_the_cause(tmp_path, condition):
    fields = BEARER | {"erased": ["/input/headers/x-api-key"]} if "key" in condition else BEARER
    text = explain_written(tmp_path, f"allow if {condition}", "-f", "json", **fields)
    assert json.loads(text)["causes"]
    assert "not kept" not in text


def test_a_path_that_is_named_like_the_queries_is_a_path(tmp_path):
    (tmp_path / "log").write_text(as_lines([record("(ad hoc queries)", regate={"version": 1})]))
    bundle = write_bundle(tmp_path / "b", {"p.rego": "package p"})
    assert "is undefined" in explain(tmp_path / "log", "d", "-d", bundle)


@pytest.mark.parametrize(
    ("count", "status", "told"),
    [(0, 2, "it has 0 decisions"), (1, 0, "input.n is 0"), (2, 2, "choose one with --id")],
)
def test_a_log_of_one_decision_needs_no_id(tmp_path, count, status, told):
    bundle = write_bundle(tmp_path, {"p.rego": "package p\nallow if input.n == 7"})
    log = as_lines(record("p/allow", input={"n": n}) for n in range(count))
    outcome = run_regate("explain", "-d", str(bundle), "--log", "-", stdin=log)
    assert outcome.status == status
    assert told in outcome.stdout + outcome.stderr


def test_every_decision_of_a_version_1_log_is_explained():
    log = RELEASE / "decisions.jsonl"
    with log.open("rb") as file:
        records = [found.fields for _, found in read_log(file) if isinstance(found, Record)]
    assert len(records) > 10
    for logged in records:
        text = explain(log, logged["decision_id"], "-d", RELEASE / "policy.tar.gz", "-f", "json")
        report = json.loads(text)
        if "summary" in report:
            assert report.get("result") == logged.get("result") or logged.get("masked")
            assert not any("revision" in each or "otherwise" in each for each in report["caveats"])
        else:
            assert "which is masked" in report["caveats"][0]


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("--log log --id other", "not among its 1 decision, and 1 record cannot be read"),
        ("--log missing --id d", "missing: No such file"),
        ("--log log", "it has 1 decision, and 1 record cannot be read"),
        ("--id d", "with --log"),
        ("--log log --id d p/allow", "its own path"),
        ("", "name a decision's PATH"),
    ],
)
def test_refusals(tmp_path, monkeypatch, line, told):
    monkeypatch.chdir(write_bundle(tmp_path, {"b/p.rego": "package p"}))
    (tmp_path / "log").write_text(as_lines([record("p/allow")]) + '{"decision_id": "cut\n')
    outcome = run_regate("explain", "-d", "b", *line.split())
    assert outcome.status == 2
    assert told in outcome.stderr
