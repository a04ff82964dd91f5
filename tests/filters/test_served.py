"""Filters from a server: over REST beside the real OPA, over gRPC, and in the decision log."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import grpc
import httpx
import psycopg
import pytest

from regate import LivePolicy, Policy, RegoError
from regate.client import AsyncClient, Client, EvaluationError, InvalidRequestError
from regate.v1.policy_pb2 import FilterRequest
from tests.support.databases import DOCUMENTS, Doc
from tests.support.filter_policies import random_case
from tests.support.opa_server import opa_server
from tests.support.replay import groups, replay, tally
from tests.support.requirements import require_program
from tests.support.server import Server, wait_until, write_bundle

POLICY = """# METADATA
# compile:
#   unknowns: [input.docs, input.users]
package docs

# METADATA
# scope: document
# compile:
#   mask_rule: masks
visible if input.user == "root"

visible if input.docs.owner == input.user

visible if {
	input.user
	input.docs.status in {"live", "shared"}
	not input.docs.title == "secret"
}

masks.docs.salary.replace.value := "hidden" if input.user != "root"

lowered if lower(input.docs.owner) == input.user

nulls if {
	input.docs.owner != null
	input.docs.title == null
	input.docs.status != "gone"
}

joined if input.docs.owner == input.users.name

prefixed if startswith(input.docs.title, "a_%")

present if input.docs.owner = _

short if input.owner == "ada"

mirrored if 2 > input.docs.level

related if not input.docs.owner.rank == input.rank

clash := input.first

clash := input.second

either if input.docs.title == "a"

either if not input.docs.title == "a"
"""
ADA = {"input": {"user": "ada"}}
RENAMED = {"docs": {"$self": "files", "owner": "author"}}
TARGETS = [
    "sql.postgresql",
    "sql.mysql",
    "sql.sqlserver",
    "sql.sqlite",
    "ucast.all",
    "ucast.prisma",
]
CASES = {
    seed: random_case(seed, relations=False, like_opa=True)
    for seed in range(int(os.environ.get("REGATE_FILTER_CASES", 60)))
}


def with_options(**options):
    return ADA | {"options": options}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    random = {
        f"random{seed}.rego": case.source.replace("package docs", f"package random{seed}")
        for seed, case in CASES.items()
    }
    return write_bundle(tmp_path_factory.mktemp("bundle"), {"docs.rego": POLICY, **random})


@pytest.fixture(scope="module")
def regate(bundle):
    with Server(bundle) as server:
        yield server


@pytest.fixture(scope="module")
def opa(bundle):
    with opa_server("--bundle", bundle) as url, httpx.Client(base_url=url, trust_env=False) as http:
        yield http


def ask(http, path, target, body, method="POST"):
    headers = {"accept": f"application/vnd.opa.{target}+json"}
    return http.request(method, f"/v1/compile/{path}", json=body, headers=headers)


@pytest.mark.parametrize(
    ("path", "target", "body"),
    [
        *(("docs/visible", target, ADA) for target in TARGETS),
        *(("docs/nulls", each, {}) for each in (*TARGETS, "ucast.linq", "ucast.minimal")),
        *(("docs/visible", each, {"input": {"user": "root"}}) for each in TARGETS[3:5]),
        *(("docs/visible", each, {}) for each in TARGETS[3:5]),
        ("docs/joined", "sql.postgresql", None),
        ("docs/joined", "ucast.all", {}),
        (
            "docs/joined",
            "sql.mysql",
            {"unknowns": ["input.docs"], "input": {"users": {"name": "a"}}},
        ),
        ("docs/joined", "sql.mysql", {"unknowns": ["input"]}),
        ("docs/prefixed", "sql.postgresql", {}),
        ("docs/prefixed", "ucast.all", {}),
        ("docs/present", "sql.postgresql", {}),
        ("docs/missing", "sql.postgresql", {}),
        ("docs/nulls", "sql.mysql", with_options(maskRule="masks")),
        ("docs/nulls", "sql.mysql", with_options(maskRule="data.docs.masks")),
        ("docs/visible", "sql.mysql", with_options(targetSQLTableMappings=RENAMED)),
        ("docs/visible", "sql.mysql", with_options(targetSQLTableMappings={"mysql": RENAMED})),
        ("docs/visible", "sql.mysql", with_options(targetSQLTableMappings={"sqlite": RENAMED})),
        ("docs/visible", "ucast.all", with_options(targetSQLTableMappings={"ucast": RENAMED})),
        (
            "docs/short",
            "sql.postgresql",
            {"unknowns": ["input.owner"]}
            | with_options(targetSQLTableMappings={"sql": RENAMED | {"owner": {"$table": "docs"}}}),
        ),
        *(
            ("docs/visible", "multitarget", {"input": input, "options": {"targetDialects": wanted}})
            for input in ({"user": "ada"}, {"user": "root"}, {})
            for wanted in (["sql+mysql", "ucast+prisma", "sql+sqlserver"], [])
        ),
    ],
)
def test_the_answer_is_opas(regate, opa, path, target, body):
    ours, theirs = (ask(http, path, target, body) for http in (regate.http, opa))
    assert theirs.status_code == 200
    wanted = {name: value for name, value in theirs.json().items() if name != "hints"}
    found = {name: value for name, value in ours.json().items() if name != "warning"}
    assert (ours.status_code, found) == (200, wanted)
    assert ours.headers["content-type"] == theirs.headers["content-type"]


def test_what_may_show_too_much_has_a_warning(regate):
    def warning(path, target, body):
        return ask(regate.http, path, target, body).json().get("warning", {}).get("message")

    assert "mysql selects too many rows if" in warning("docs/visible", "sql.mysql", ADA)
    several = with_options(targetDialects=["sql+sqlite", "sql+sqlserver", "ucast+all"])
    assert "for sqlserver selects" in warning("docs/visible", "multitarget", several)
    assert not warning("docs/visible", "sql.postgresql", ADA)
    assert not warning("docs/mirrored", "sql.sqlserver", ADA)
    misspelled = with_options(mask_rule="masks", disableInlining=[])
    assert warning("docs/nulls", "sql.sqlite", misspelled).endswith("not act on options.mask_rule")


@pytest.mark.parametrize(
    ("path", "target", "body"),
    [
        ("docs/lowered", "sql.postgresql", ADA),
        ("docs/related", "sql.postgresql", {"input": {"rank": 1}}),
        ("docs/joined", "ucast.prisma", {}),
        ("docs/prefixed", "ucast.linq", {}),
        ("docs/short", "sql.mysql", {"unknowns": ["input.owner"]}),
        ("docs/visible", "sql.oracle", ADA),
        ("docs/visible", "sql.mysql", {"unknowns": "input.docs"}),
        ("docs/visible", "sql.mysql", {"options": {"targetSQLTableMappings": []}}),
        ("docs/visible", "sql.mysql", []),
    ],
)
def test_so_is_a_refusal(regate, opa, path, target, body):
    def outline(response):
        errors = response.json().get("errors", [])
        places = {(each["code"], each["location"]["row"]) for each in errors}
        return response.status_code, response.json()["code"], places

    ours, theirs = (outline(ask(http, path, target, body)) for http in (regate.http, opa))
    assert ours == theirs
    assert ours[0] == 400


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"unknowns": ["docs"]}, 400, "must be prefixed with `input` or `data`"),
        ({"unknowns": ["input.a"] * 101}, 400, "at most 100"),
        (with_options(maskRule="mask"), 400, "did you mean `masks`"),
        (with_options(targetSQLTableMappings={"docs": {"$self": 1}}), 400, "an object of names"),
        ({"input": {"first": 1, "second": 2}}, 500, "eval_conflict_error"),
    ],
)
def test_other_faults(regate, body, status, message):
    response = ask(regate.http, "docs/clash", "sql.mysql", body)
    assert response.status_code == status
    assert message in response.text


def test_the_boundary_is_right_with_the_column_on_the_right(regate):
    response = ask(regate.http, "docs/mirrored?pretty&metrics", "sql.postgresql", None, "GET")
    assert response.json()["result"] == {"query": "WHERE docs.level < 2"}
    assert response.json()["metrics"]


def test_a_test_or_its_negation_leaves_out_null_as_in_opa(regate, opa, sqlite):
    answers = (ask(http, "docs/either", "sql.sqlite", {}).json() for http in (regate.http, opa))
    ours, theirs = (sqlite.where(each["result"]["query"]) for each in answers)
    assert ours == theirs == {doc["id"] for doc in DOCUMENTS if doc["title"] is not None}


def test_the_same_nulls_are_selected_as_by_opa(regate, opa, postgres):
    def rows(http, seed, user):
        body = {"input": {"user": user}, "unknowns": ["input.docs"]}
        if http is opa:  # or it would compile every module again, to look for one
            body["options"] = {"maskRule": "none"}
        response = ask(http, f"random{seed}/visible", "sql.postgresql", body).raise_for_status()
        result = response.json().get("result")
        return postgres.where(result["query"]) if result else set()

    telling = 0
    for seed, case in CASES.items():
        ours = rows(regate.http, seed, case.user)
        try:
            theirs = rows(opa, seed, case.user)
        except (httpx.HTTPStatusError, psycopg.Error):
            continue
        lists = [value for value in case.user.values() if type(value) is list]
        if any(None in each for each in lists):  # OPA's NOT IN then selects no row at all
            continue
        for doc in DOCUMENTS:
            nulls = {name for name in case.columns if doc[name] is None}
            if nulls and case.ordered <= nulls:  # OPA has faults of its own in ordering values
                assert doc["id"] in theirs or doc["id"] not in ours, (seed, case, doc["id"])
                # `not x in []` selects NULL in OPA alone, unlike `not x in [1]`.
                assert doc["id"] in ours or doc["id"] not in theirs or [] in lists, (seed, case)
                telling += 1
    assert telling > 5 * len(CASES)


def test_opas_typescript_sdk(regate, opa):
    modules = Path(require_program("opa")).parents[1] / "opa-sdk/node_modules"
    if not modules.exists():
        pytest.skip(f"OPA's SDK is not in {modules}: run `make tools`")

    def answers(url):
        command = [require_program("node"), Path(__file__).with_name("opa_sdk.cjs"), str(url)]
        done = subprocess.run(command, env={"NODE_PATH": modules}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    ours = answers(regate.url)
    assert ours == answers(opa.base_url)
    assert ours["prisma"]["OR"][0] == {"owner": {"equals": "ada"}}
    assert ours["masked"] == {"owner": "ada", "salary": "hidden"}
    assert ours["refused"] == "evaluation_error"


def test_the_client_gives_the_filter_that_a_policy_gives(regate, bundle):
    policy = Policy.load(bundle)
    with Client(regate.grpc_address, timeout=60) as client:
        for seed, case in list(CASES.items())[:20]:
            asked = f"random{seed}/visible", {"user": case.user}
            remote, local = (it.filter(*asked, unknowns=["input.docs"]) for it in (client, policy))
            assert remote.sql("sqlite") == local.sql("sqlite")
        allowed = client.filter("docs/visible", {"user": "ada"})
        assert allowed.masks == {"docs": {"salary": {"replace": {"value": "hidden"}}}}
        assert allowed.decision_id
        assert allowed.revision == regate.status().revision
        with pytest.raises(RegoError, match=r"docs\.rego:12:12: .* no column `owner`"):
            client.filter("docs/visible", {"user": "ada"}, unknowns=["input.docs"]).sqlalchemy(
                docs=Doc
            )
        assert client.filter("docs/visible").allows_nothing
        with pytest.raises(EvaluationError, match=r"docs\.rego:22:12: .* on the known side"):
            client.filter("docs/lowered", {"user": "ada"})
        with pytest.raises(InvalidRequestError, match="must be prefixed"):
            client.filter("docs/visible", unknowns=["docs"])


def test_so_does_the_async_client(regate, sqlite):
    async def related():
        async with AsyncClient(regate.grpc_address, timeout=60) as client:
            return await client.filter("docs/related", {"rank": 1}, unknowns=["input.docs"])

    wanted = {doc["id"] for doc in DOCUMENTS if not doc["owner"] or doc["owner"]["rank"] != 1}
    assert sqlite.django(asyncio.run(related())) == wanted


def test_other_languages_get_sql_or_ucast(regate):
    def call(**fields):
        return regate.stub.Filter(FilterRequest(**fields), timeout=60)

    found = call(path="docs/mirrored", target="sql+postgresql", placeholder="$n")
    assert (found.sql, found.parameters_json) == ('"docs"."level" < $1::bigint', "[2]")
    found = call(path="docs/visible", target="sql+mysql")
    assert (found.sql, found.allows_nothing, found.allows_everything) == ("1 = 0", True, False)
    assert json.loads(call(path="docs/mirrored", target="ucast+linq").ucast_json)["value"] == 2
    for fields, status in [
        ({"path": "docs/prefixed", "target": "ucast+linq"}, grpc.StatusCode.FAILED_PRECONDITION),
        ({"path": "docs/visible", "target": "sql"}, grpc.StatusCode.INVALID_ARGUMENT),
        ({}, grpc.StatusCode.INVALID_ARGUMENT),
    ]:
        with pytest.raises(grpc.RpcError) as raised:
            call(**fields)
        assert raised.value.code() == status


def test_what_the_log_masks_in_the_input_is_not_left_in_the_filter(tmp_path):
    mask = 'package system.log\nmask contains "/input/user" if input.input.user == "o\'hara"'
    bundle = write_bundle(tmp_path / "bundle", {"docs.rego": POLICY, "mask.rego": mask})
    log = tmp_path / "decisions.jsonl"
    with LivePolicy(bundle, decision_log=str(log), quiet_period=0) as live:
        for user in ("o'hara", "ada"):
            assert user in live.filter("docs/visible", {"user": user}).sql("sqlite")[1]
    masked, plain = log.read_text().splitlines()
    assert "hara" not in masked
    assert json.loads(masked)["erased"] == ["/input/user", "/result"]
    assert "ada" in str(json.loads(plain)["result"])


def test_filters_are_logged_shadowed_and_replayed(tmp_path):
    live = write_bundle(tmp_path / "live", {"docs.rego": POLICY})
    changed = "\n" + POLICY.replace('input.user == "root"', 'input.user in {"root", "ada"}')
    candidate = write_bundle(tmp_path / "candidate", {"docs.rego": changed})
    log = tmp_path / "decisions.jsonl"
    with Server(live, "--decision-log", log, "--shadow", candidate) as server:
        server.wait_for_log("shadow candidate loaded")
        body = with_options(targetSQLTableMappings=RENAMED)
        answer = ask(server.http, "docs/visible", "sql.mysql", body).json()
        ask(server.http, "docs/lowered", "sql.mysql", ADA)
        with Client(server.grpc_address, timeout=60) as client:
            allowed = client.filter("docs/visible", {"user": "bob"})
        unchanged = 'regate_shadow_decisions_total{outcome="unchanged"} 2'
        wait_until(lambda: unchanged in server.http.get("/metrics").text, "the shadow")
        assert server.wait_for_log("shadow difference")["direction"] == "newly_allowed"
        server.stop()
    first, failed, last = map(json.loads, log.read_text().splitlines())
    assert (first["decision_id"], first["result"]) == (answer["decision_id"], answer["result"])
    assert (first["path"], first["input"]) == ("docs/visible", {"user": "ada"})
    assert first["custom"] == {
        "type": "open-policy-agent/compile",
        "unknowns": ["input.docs", "input.users"],
        "mask_rule": "data.docs.masks",
        "options": {"targetSQLTableMappings": RENAMED},
        "target": "sql+mysql",
    }
    assert failed["error"]["code"] == "pe_fragment_error"
    assert last["decision_id"] == allowed.decision_id
    assert tally(replay(log, live)) == {"unchanged": 3}
    assert groups(replay(log, candidate)) == [("newly_allowed", "docs/visible", 1)]
