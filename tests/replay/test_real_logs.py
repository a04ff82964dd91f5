"""Logs written by the real OPA, and by a real Regate."""

import json
import shutil

import httpx
import pytest

from tests.support.admission_bundle import (
    NEEDS_LABEL,
    STAMP,
    config_map,
    constraint,
    needs_label,
    review_of,
    template,
    write_objects,
)
from tests.support.cluster import manifest
from tests.support.control_plane import free_port
from tests.support.gateways import copy_example, listening, mint_token
from tests.support.replay import as_lines, groups, replay, tally
from tests.support.requirements import require_program
from tests.support.server import PATIENCE, Server, write_bundle

SHOP = """package shop

default allow := false
allow if input.role == "admin"
allow if { input.role == "clerk"; input.amount < 100 }

deny contains "too much" if input.amount > 1000

receipt := {
    "at": time.now_ns(),
    "id": uuid.rfc4122("<é>"),
    "draw": rand.intn("a", 1000000),
    "health": http.send({"method": "get", "url": input.url}).status_code,
    "is_local": net.lookup_ip_addr("127.0.0.1") == {"127.0.0.1"},
    "price": 1.50,
}

clash := 1 if input.role
clash := 2 if input.role
"""
MASK = 'package system.log\nmask contains "/input/password"\n'
ORDERS = [(role, amount) for role in ("admin", "clerk", "guest") for amount in (50, 150, 5000)]


@pytest.fixture(scope="module")
def opa_log(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("opa"), free_port()
    bundle = write_bundle(folder / "bundle", {"shop.rego": SHOP, "mask.rego": MASK})
    url = f"http://127.0.0.1:{port}"
    settings = ["--set=decision_logs.console=true", "--set=nd_builtin_cache=true"]
    opa = [require_program("opa"), "run", "-s", f"--addr=127.0.0.1:{port}", "-b", bundle]
    command = ["sh", "-c", 'exec "$@" 2>"$0"', folder / "log", *opa, "--skip-version-check"]
    client = httpx.Client(base_url=url, trust_env=False, timeout=PATIENCE)
    with listening([*command, *settings], port), client:
        for role, amount in ORDERS:
            input = {"role": role, "amount": amount, "password": "hunter2"}
            for rule in ("allow", "deny"):
                client.post(f"/v1/data/shop/{rule}", json={"input": input})
        answer = client.post("/v1/data/shop/receipt", json={"input": {"url": f"{url}/health"}})
        assert answer.json()["result"]["health"] == 200
        client.post("/v1/data/shop/clash", json={"input": {"role": "guest"}})
        client.get("/v1/data/shop/absent")
        client.post("/v0/data/shop/absent", json={})
        client.post("/v1/query", json={"query": "x := data.shop.allow", "input": {}})
        client.post("/v1/query", json={"query": "data.shop.allow == true; x := 1", "input": {}})
    return folder / "log"


def test_opas_log_replays_with_no_difference(opa_log):
    report = replay(opa_log, opa_log.with_name("bundle"))
    assert tally(report) == {"unchanged": 2 * len(ORDERS) + 6}
    assert report["status"] == 0


def test_opas_log_shows_exactly_what_a_change_does(opa_log, tmp_path):
    source = SHOP.replace("< 100", "< 200").replace("> 1000", "> 100")
    report = replay(opa_log, write_bundle(tmp_path, {"shop.rego": source}))
    assert groups(report) == [("newly_allowed", "shop/allow", 1), ("newly_denied", "shop/deny", 3)]
    assert tally(report).keys() == {"newly_allowed", "newly_denied", "unchanged"}
    example = report["changes"][0]["example"]
    assert example["input"] == {"role": "clerk", "amount": 150}
    assert "input.amount < 200" in json.dumps(example["explanation"])
    assert report["status"] == 1


@pytest.fixture(scope="module")
def gateway_log(tmp_path_factory):
    example = copy_example(tmp_path_factory.mktemp("gateway"))
    viewer = mint_token(example, "bob", "acme", "viewer")
    editor = mint_token(example, "ada", "acme", "editor")
    requests = [
        ("GET", "/tenants/acme/orders", viewer, 200),
        ("POST", "/tenants/acme/orders", viewer, 403),
        ("POST", "/tenants/acme/orders", editor, 200),
        ("GET", "/tenants/globex/orders", editor, 403),
        ("GET", "/tenants/acme/orders", viewer[:-8] + "A" * 8, 401),
        ("GET", "/tenants/acme/orders", "junk", 401),
        ("GET", "/tenants/acme/orders", None, 401),
        ("GET", "/health", None, 200),
    ]
    log = example / "decisions.jsonl"
    with Server(example / "policy", "--decision-log", log, "--decision-log-builtins") as server:
        for method, target, token, status in requests:
            headers = {"x-original-method": method, "x-original-uri": target, "cookie": "id=s3cret"}
            headers |= {"authorization": f"Bearer {token}"} if token else {}
            assert server.http.get("/v1/authorize/nginx", headers=headers).status_code == status
        server.stop()
    assert not any(part in log.read_text() for part in f"{viewer}.{editor}".split("."))
    return log


@pytest.mark.parametrize(
    ("old", "new", "want"),
    [
        ("demo-api", "demo-api", {"unchanged": 8}),
        ("[GET, HEAD]", "[GET, HEAD, POST]", {"newly_allowed": 1, "unchanged": 7}),
        ("[GET, HEAD, POST, PUT]", "[GET]", {"newly_denied": 1, "unchanged": 7}),
        ("demo-api", "other-api", {"unreliable": 6, "unchanged": 2}),
    ],
)
def test_the_gateway_example_replays_without_its_tokens(gateway_log, tmp_path, old, new, want):
    data = shutil.copytree(gateway_log.with_name("policy"), tmp_path / "policy") / "data.yaml"
    data.write_text(data.read_text().replace(old, new))
    report = replay(gateway_log, data.parent)
    assert tally(report) == want
    assert all(each["example"]["explanation"]["reasons"] for each in report["changes"])


OWNER = needs_label("owner", kinds=("ConfigMap", "Secret"))


def objecting(condition, kinds):
    rules = f'violation contains {{"msg": "no"}} if {{ {condition} }}'
    return [template("Objects", rules), constraint("Objects", "objects", kinds)]


@pytest.fixture(scope="module")
def admission_log(tmp_path_factory):
    folder = tmp_path_factory.mktemp("admission")
    secret = manifest("v1", "Secret", "key", labels={"owner": "a"}, data={"key": "aHVudGVyMg=="})
    bundle = write_objects(folder / "bundle", NEEDS_LABEL, OWNER, STAMP)
    with Server(bundle, "--decision-log", folder / "log") as server:
        for each in (config_map("owner"), config_map("team"), secret):
            server.http.post("/v1/admit", json=review_of(each)).raise_for_status()
        server.http.post("/v1/mutate", json=review_of(config_map())).raise_for_status()
        server.stop()
    return folder / "log"


@pytest.mark.parametrize(
    ("objects", "want"),
    [
        ([OWNER, STAMP], {"unchanged": 4}),
        ([OWNER], {"changed": 1, "unchanged": 3}),
        ([needs_label("team"), STAMP], {"newly_allowed": 1, "newly_denied": 1, "unchanged": 2}),
        (
            [OWNER, STAMP, *objecting('input.review.object.data.key == ""', ["Secret"])],
            {"unreliable": 1, "unchanged": 3},
        ),
        (
            [OWNER, STAMP, *objecting("count(input.review.object.data) == 1", ["Secret"])],
            {"newly_denied": 1, "unchanged": 3},
        ),
    ],
)
def test_admission_records(admission_log, tmp_path, objects, want):
    report = replay(admission_log, write_objects(tmp_path, NEEDS_LABEL, *objects))
    assert tally(report) == want
    denials = [each for each in report["changes"] if each["direction"] == "newly_denied"]
    assert all(each["example"]["explanation"]["reasons"] for each in denials)


def test_a_clusters_inventory_is_missed_only_where_it_is_read(admission_log, tmp_path):
    records = [json.loads(line) for line in admission_log.read_text().splitlines()]
    for each in records:
        each["regate"]["live_inventory"] = True
    (log := tmp_path / "log").write_text(as_lines(records))
    reader = objecting("data.inventory.cluster[_]", ["ConfigMap"])
    bundle = write_objects(tmp_path / "bundle", NEEDS_LABEL, OWNER, STAMP, *reader)
    assert tally(replay(log, bundle)) == {"unreliable": 2, "unchanged": 2}
    assert tally(replay(log, bundle, "--trust-inventory")) == {"unchanged": 4}
