"""What the console of a real server gives, and to whom."""

import json
import socket

import httpx
import pytest

from tests.support.admission_bundle import (
    config_map,
    constraint,
    review_of,
    template,
    write_objects,
)
from tests.support.cluster import manifest
from tests.support.commands import run_regate
from tests.support.console import CONSOLE, call, console_url, rows, tried, view
from tests.support.server import Server, wait_until, write_bundle
from tests.support.workers import connections, two_workers

POLICY = """package p
allow if input.user == "ada"
login if input.password == "hunter2-hunter2"
key := {"user": input.user, "key": concat("-", ["made", "up"])}
fetched := http.send({"method": "GET", "url": input.url, "timeout": "50ms"}).status_code
deny contains "root" if input.user == "root"
visible if input.docs.owner == input.user
clash := input.n
clash := 2
year := time.date(time.now_ns())[0]
"""
MASKS = """package system.log
mask contains "/input/password"
mask contains "/result/key"
drop if input.input.user == "probe"
"""
FETCH = 'violation contains {"msg": "x"} if http.send({"method": "GET", "url": input.review.name})'
CLASH = 'violation contains {"msg": x} if true\nx := 1\nx := count(input.review)'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write_bundle(folder / "b", {"p.rego": POLICY, "log.rego": MASKS})
    lenient = constraint("Clashes", "lenient", ["Secret"], failurePolicy="Ignore")
    templates = template("Fetches", FETCH), template("Clashes", CLASH)
    write_objects(folder / "objects", *templates, constraint("Fetches", "fetches"), lenient)
    return folder


@pytest.fixture(scope="module")
def server(folder):
    flags = "--console-host", "Regate.Example", "--decision-log", folder / "log"
    with Server(folder / "b", folder / "objects", *CONSOLE, *flags) as server:
        yield server


def decided(server, path, input):
    """What the console shows of a new decision."""
    answer = server.http.post(f"/v1/data/{path}", json={"input": input}).json()
    return view(server, "decision", id=answer.get("decision_id") or rows(server)[0]["id"])


@pytest.mark.parametrize(
    ("path", "input", "outcome"),
    [
        ("p/allow", {"user": "ada"}, "allowed"),
        ("p/allow", {"user": "bo"}, "denied"),
        ("p/deny", {"user": "root"}, "denied"),
        ("p/deny", {"user": "bo"}, "allowed"),
        ("p/year", {}, "value"),
        ("p/nothing", {}, "undefined"),
        ("p/clash", {"n": 1}, "error"),
        ("p/key", {"user": "bo"}, "masked"),
    ],
)
def test_outcomes(server, path, input, outcome):
    shown = decided(server, path, input)["decision"]
    assert shown["outcome"] == outcome
    assert rows(server, outcome=outcome, path=path)[0]["id"] == shown["id"]


def test_only_what_the_masks_leave_is_shown_or_can_be_searched_for(server):
    secrets = {"password": "swordfish-1", "headers": {"Authorization": "Bearer swordfish-2"}}
    secret = manifest("v1", "Secret", "s", stringData={"key": "swordfish-3"})
    server.http.post("/v1/admit", json=review_of(secret))
    shown = [view(server, "decision", id=rows(server, outcome="failed open")[0]["id"])]
    shown += [decided(server, x, secrets | {"user": "cy"}) for x in ("p/allow", "p/login", "p/key")]
    review, allow, login, key = (each["live"] for each in shown)
    assert "swordfish" not in json.dumps([shown, rows(server)])
    assert rows(server, text="swordfish") == []
    assert len(rows(server, text='"CY"')) == 3

    assert review["explanation"]["reasons"][0]["detail"].startswith("fails open: ")
    assert allow["explanation"]["reasons"][0]["values"] == {"input.user": '"cy"'}
    assert login["caveats"] == [
        "No reasons can be given: the policy needs /input/password, which is masked."
    ]
    for withheld in (key, tried(server, "p/key", {"user": "cy"})):
        assert withheld.keys() == {"revision", "caveats"}
        assert "masks this result" in withheld["caveats"][0]


def test_what_the_log_drops_is_not_shown(server):
    answer = server.http.post("/v1/data/p/allow", json={"input": {"user": "probe"}}).json()
    assert rows(server, text="probe") == []
    assert call(server, "decision", id=answer["decision_id"]).status_code == 404


def test_a_masked_value_stays_unknown_in_try_until_it_is_typed(server):
    id = decided(server, "p/login", {"password": "x"})["decision"]["id"]
    assert "/input/password, which is masked" in tried(server, "p/login", {}, id)["caveats"][0]
    assert tried(server, "p/login", {"password": "hunter2-hunter2"}, id)["result"] == "true"


def test_try_makes_no_network_call_and_records_nothing(server):
    before = rows(server), server.http.get("/v1/data/p/allow").json()["decision_id"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        review = review_of(config_map())
        review["request"]["name"] = url
        for path, input in (("p/fetched", {"url": url}), ("admission:admit", review)):
            assert "a call of http.send is not recorded" in tried(server, path, input)["caveats"][0]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert [each["id"] for each in rows(server)] == [before[1], *(x["id"] for x in before[0])]


def test_a_recorded_call_is_reused_and_stays_out_of_the_log(server, folder):
    input = {"url": f"{server.url}/health"}
    id = decided(server, "p/fetched", input)["decision"]["id"]
    assert tried(server, "p/fetched", input, id)["result"] == "200"
    wait_until(lambda: id in (folder / "log").read_text())
    assert "nd_builtin_cache" not in (folder / "log").read_text()


def test_a_filter_is_shown_as_one_in_the_console_and_by_explain(server, folder):
    body = {"input": {"user": "eve"}, "unknowns": ["input.docs"]}
    accept = {"accept": "application/vnd.opa.sql.postgresql+json"}
    server.http.post("/v1/compile/p/visible", json=body, headers=accept).raise_for_status()
    (row,) = rows(server, outcome="filter")
    assert row["subject"] == 'rows of input.docs for {"user":"eve"}'
    shown = view(server, "decision", id=row["id"])
    assert "docs.owner = E'eve'" in shown["decision"]["result"]
    assert not shown["decision"]["can_try"]
    assert (shown["live"]["outcome"], shown["live"]["caveats"]) == ("filter", [])

    wait_until(lambda: row["id"] in (folder / "log").read_text())
    flags = "-d", folder / "b", "-d", folder / "objects", "--log", folder / "log", "--id", row["id"]
    text = run_regate("explain", *map(str, flags)).stdout
    assert "the filter allows some rows of input.docs" in text
    assert "Note:" not in text


def test_numbers_are_not_rounded(server):
    shown = decided(server, "p/allow", {"n": 2**70 + 1})
    assert str(2**70 + 1) in shown["decision"]["input"]


@pytest.mark.parametrize(
    ("name", "body", "told"),
    [
        ("try", {"path": "p/allow", "input": "{"}, "the input is not JSON"),
        ("try", {"path": "p/allow", "input": "[" * 300 + "]" * 300}, "the input is not JSON"),
        ("try", {"path": "admission:admit", "input": "{}"}, "not an AdmissionReview"),
        ("try", {"path": 1}, "the request is malformed"),
        ("try", {"path": "p/allow", "decision": "gone"}, "no longer among the recent ones"),
    ],
)
def test_bad_requests(server, name, body, told):
    response = call(server, name, body)
    assert response.status_code in (400, 404)
    assert told in response.json()["message"]
    assert call(server, "decisions", limit="²").status_code == 400


def test_a_bad_path_is_an_error_of_the_trial(server):
    assert "is not a decision path" in tried(server, "data.p[x]", {})["result"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:9000"}, 200),
        ({"host": "[::1]:9000", "origin": "http://[::1]:9000"}, 200),
        ({"host": "regate.example", "origin": "https://regate.example"}, 200),
        ({"host": "rebound.example"}, 403),
        ({"host": "localhost.rebound.example"}, 403),
        ({"host": "localhost@rebound.example"}, 403),
        ({"host": ""}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
    ],
)
def test_host_and_origin(server, headers, status):
    response = call(server, "decisions", headers=headers)
    assert response.status_code == status
    assert response.headers["content-security-policy"].startswith("default-src 'none'; ")


def test_the_console_and_the_api_keep_to_their_own_ports(server):
    assert server.http.get("/console/api/decisions").status_code == 404
    with httpx.Client(base_url=console_url(server), trust_env=False) as client:
        for path in ("v1/data/p/allow", "v1/policies", "metrics", "console/%2e%2e/console.py"):
            assert client.get(path).status_code == 404
        assert client.put("console/api/try").status_code == 405
        assert "unsafe" not in client.get("").headers["content-security-policy"]


def test_a_decision_keeps_the_masks_of_its_revision(server, folder):
    server.decide("p/allow", {"user": "dee", "password": "swordfish"})
    revision = server.status().revision
    (folder / "b/log.rego").unlink()
    wait_until(lambda: server.status().revision != revision)
    shown = view(server, "decision", id=rows(server, text="dee")[0]["id"])
    write_bundle(folder / "b", {"log.rego": MASKS})
    wait_until(lambda: server.status().revision == revision)
    assert shown["decision"]["masked"] == ["/input/password"]
    assert shown["live"]["caveats"][0].startswith("This is not the revision that decided")


def test_every_worker_is_covered_and_guarded_by_the_authorization_policy(tmp_path):
    rules = """package system.authz
    default allow := false
    allow if input.path[0] != "console"
    allow if input.identity == "operator"
    """
    bundle = write_bundle(tmp_path / "b", {"a.rego": rules, ".manifest": {"roots": ["system"]}})
    flags = "--authentication=token", "--authorization=basic"
    with two_workers(tmp_path, bundle, *CONSOLE, *flags) as server, connections(server) as each:
        pids = {str(connection.decide("who/pid")) for connection in each}
        assert httpx.get(console_url(server), trust_env=False).status_code == 200
        for name in ("about", "overview", "cluster", "decisions", "decision", "paths", "try"):
            for headers in ({}, {"authorization": "Bearer application"}):
                body = {"path": "who"} if name == "try" else None
                assert call(server, name, body, headers).status_code == 401

        operator = {"headers": {"authorization": "Bearer operator"}}
        found = rows(server, **operator)[:2]
        results = {
            view(server, "decision", id=x["id"], **operator)["decision"]["result"] for x in found
        }
        assert len(pids) == 2
        assert results == pids
        total = len(rows(server, limit=1000, **operator))
        wait_until(
            lambda: view(server, "overview", **operator)["traffic"]["total"]["decisions"] == total
        )


def test_a_server_without_one_loads_none_of_it(folder):
    with Server(folder / "b", env={"PYTHONVERBOSE": "1"}) as server:
        assert server.decide("p/allow", {"user": "ada"}) is True
        assert "console" not in server.addresses
    imported = "".join(server.lines)
    assert "regate.fronts.rest" in imported
    assert "regate.fronts.console" not in imported
