"""The example policy and configuration files, behind real gateways."""

import json
import subprocess
import time
from base64 import urlsafe_b64encode
from contextlib import ExitStack

import pytest
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from tests.support.commands import run_opa, run_regate
from tests.support.gateways import (
    EXAMPLE,
    GATEWAYS,
    copy_example,
    demo_api,
    mint_token,
    running_gateway,
    send,
)
from tests.support.requirements import ROOT, require_program
from tests.support.server import Server, wait_until

ORDERS = "/tenants/acme/orders"
FORGED = {"x-user": "root", "x-tenant": "globex"}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return copy_example(tmp_path_factory.mktemp("example"))


@pytest.fixture(scope="module")
def editor(example):
    return {"authorization": f"Bearer {mint_token(example, 'ada', 'acme', 'viewer', 'editor')}"}


@pytest.fixture(scope="module")
def regate(example, editor):
    with Server(example / "policy") as server:
        yield server


@pytest.fixture(scope="module")
def api():
    with demo_api() as port:
        yield port


@pytest.fixture(scope="module", params=GATEWAYS)
def gateway(request, tmp_path_factory, regate, api):
    with running_gateway(request.param, tmp_path_factory.mktemp("gateway"), regate, api) as port:
        yield port


def test_an_allowed_request_reaches_the_api_with_the_callers_identity(gateway, editor):
    reply = send(gateway, "POST", f"{ORDERS}?page=2", editor | FORGED, b"{}")
    seen = {"method": "POST", "path": f"{ORDERS}?page=2", "user": "ada", "tenant": "acme"}
    assert (reply.status, json.loads(reply.body)) == (200, seen)


def test_a_public_route_carries_no_forged_identity(gateway):
    seen = json.loads(send(gateway, "GET", "/health", FORGED).body)
    assert (seen["user"], seen["tenant"]) == (None, None)


def test_a_request_with_no_token_is_challenged(gateway):
    reply = send(gateway, "GET", ORDERS)
    assert (reply.status, reply.headers["www-authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize(
    ("method", "target"),
    [
        ("DELETE", f"{ORDERS}/7"),
        ("GET", "/tenants/acme/members"),
        ("GET", "/tenants/globex/orders"),
    ],
)
def test_a_client_cannot_choose_what_is_judged(gateway, editor, method, target):
    claimed = {f"x-{kind}-uri": ORDERS for kind in ("original", "forwarded")}
    claimed |= {f"x-{kind}-method": "GET" for kind in ("original", "forwarded")}
    assert send(gateway, method, target, editor).status == 403
    assert send(gateway, method, target, editor | claimed).status == 403


@pytest.mark.parametrize(
    "target",
    [
        f"{ORDERS}/../../globex/orders",
        f"{ORDERS}/%2e%2e/members",
        f"{ORDERS}/..%2fmembers",
        f"{ORDERS}/..;/members",
        "//ops/health",
    ],
)
def test_an_ambiguous_path_is_refused_or_judged_as_the_gateway_cleaned_it(gateway, editor, target):
    assert send(gateway, "GET", target, editor).status in (400, 403)


def test_a_refusal_keeps_its_status(gateway, editor):
    assert send(gateway, "GET", f"{ORDERS}/a;b", editor).status == 400


def test_an_edited_rule_changes_the_next_answer(gateway, example, regate, editor):
    file = example / "policy/authz.rego"
    original = file.read_text()
    edited = original.replace('"x-user": claims.sub', '"x-user": upper(claims.sub)')
    edited = edited.replace('== ["health"]', '== ["status"]')

    def user():
        reply = send(gateway, "GET", ORDERS, editor)
        assert reply.status == 200, "no request may fail during a reload"
        return json.loads(reply.body)["user"]

    for text, want, health in ((edited, "ADA", 401), (original, "ada", 200)):
        (draft := example / "draft").write_text(text)
        draft.replace(file)
        wait_until(lambda: user() == want, "the reload")  # noqa: B023
        assert send(gateway, "GET", "/health").status == health
        assert send(gateway, "GET", "/tenants/globex/orders", editor).status == 403


@pytest.mark.parametrize(("name", "want"), [("envoy", 403), ("nginx", 500), ("traefik", 500)])
def test_nothing_passes_while_regate_is_down(tmp_path, example, editor, api, name, want):
    with ExitStack() as stack:
        server = stack.enter_context(Server(example / "policy"))
        port = stack.enter_context(running_gateway(name, tmp_path, server, api))
        assert send(port, "GET", ORDERS, editor).status == 200
        server.process.kill()
        server.wait_for_exit()
        assert send(port, "GET", ORDERS, editor).status == want


def signed(example, *, alg="RS256", tamper=False, **changes):
    def encoded(raw):
        return urlsafe_b64encode(raw).rstrip(b"=")

    claims = {"iss": "https://login.example.com", "aud": "demo-api", "exp": int(time.time()) + 600}
    claims |= {"sub": "ada", "tenant": "acme", "roles": ["viewer"]} | changes
    claims = {name: value for name, value in claims.items() if value is not None}
    text = b".".join(encoded(json.dumps(part).encode()) for part in ({"alg": alg}, claims))
    key = load_pem_private_key((example / "demo-key.pem").read_bytes(), None)
    signature = key.sign(b"other" if tamper else text, PKCS1v15(), SHA256())
    return (text + b"." + encoded(b"" if alg == "none" else signature)).decode()


@pytest.mark.parametrize(
    ("changes", "want"),
    [
        ({}, 200),
        ({"tamper": True}, 401),
        ({"alg": "none"}, 401),
        ({"exp": 1}, 401),
        ({"exp": None}, 401),
        ({"iss": "https://other.example.com"}, 401),
        ({"aud": "other"}, 401),
        ({"roles": ["intern"]}, 403),
        ({"sub": "ada\r\nx-tenant: globex"}, 403),
    ],
    ids=str,
)
def test_the_token_is_verified(example, regate, changes, want):
    headers = {"x-original-method": "GET", "x-original-uri": ORDERS}
    headers["authorization"] = f"Bearer {signed(example, **changes)}"
    assert regate.http.get("/v1/authorize/nginx", headers=headers).status_code == want


@pytest.mark.parametrize("run", [run_opa, run_regate])
def test_the_policys_own_tests_pass(run):
    outcome = run("test", str(EXAMPLE / "policy"))
    assert outcome.status == 0, outcome
    assert "PASS: 13/13" in outcome.stdout


def test_the_compose_file_is_valid_and_mounts_what_exists():
    command = [require_program("docker-compose"), "--profile", "*", "config", "--format", "json"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    services = json.loads(done.stdout)["services"]
    assert set(services) == {"regate", "api", *GATEWAYS}
    for service in services.values():
        assert all((ROOT / volume["source"]).exists() for volume in service["volumes"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
