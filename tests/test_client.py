"""The Python client, against a real server."""

import asyncio
from datetime import UTC, date, datetime

import pytest

from regate import UNDEFINED, Policy
from regate.client import (
    AsyncClient,
    Client,
    DeadlineError,
    EvaluationError,
    InvalidRequestError,
    UnauthenticatedError,
    UnavailableError,
)
from tests.support.server import PATIENCE, Server, wait_until, write_bundle

POLICY = """package t
echo := input
allow if input.user == "ada"
constant := {"n": 1}
clash := 1
clash := 2
slow if { some a in numbers.range(1, 20000); some b in numbers.range(1, 20000); a + b < 0 }
"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    bundle = write_bundle(folder / "bundle", {"t.rego": POLICY, ".manifest": {"revision": "r1"}})
    (folder / "token").write_text("secret\n")
    with Server(
        "--grpc", f"unix:{folder}/grpc", "--token-file", folder / "token", "--allow-explain", bundle
    ) as server:
        yield server.grpc_address


@pytest.fixture
def client(address):
    with Client(address, token="secret", timeout=PATIENCE) as client:
        yield client


def test_values_pass_exactly(client):
    decision = client.decide("t/echo", {"big": 2**70, "pair": (1, None)})
    assert (decision.result, decision.revision) == ({"big": 2**70, "pair": [1, None]}, "r1")
    assert client.decide("data.t.constant").result == {"n": 1}


@pytest.mark.parametrize(
    ("input", "defined", "allowed"),
    [(True, True, True), (False, True, False), (1, True, False), (UNDEFINED, False, False)],
)
def test_only_true_allows(client, input, defined, allowed):
    decision = client.decide("t/echo", input)
    assert (decision.defined, decision.allowed, bool(decision)) == (defined, allowed, allowed)


def test_a_failed_item_of_a_batch_is_no_allow(client):
    first, failed = client.decide_batch([("t/echo", True), ("t/clash", {})])
    assert (first.allowed, first.error) == (True, None)
    assert (failed.allowed, type(failed.error)) == (False, EvaluationError)
    assert failed.error.code == "eval_conflict_error"


def test_errors_have_types(client, address, tmp_path):
    with pytest.raises(EvaluationError) as caught:
        client.decide("t/clash")
    assert caught.value.code == "eval_conflict_error"
    assert caught.value.decision_id
    with pytest.raises(InvalidRequestError):
        client.decide("data.t[")
    with pytest.raises(InvalidRequestError, match="when"):
        client.decide("t/echo", {"when": date.min})
    with pytest.raises(DeadlineError):
        client.decide("t/slow", timeout=0.05)
    with Client(address, timeout=PATIENCE) as stranger, pytest.raises(UnauthenticatedError):
        stranger.decide("t/echo", 1)
    with Client(f"unix:{tmp_path}/nobody") as lost, pytest.raises(UnavailableError):
        lost.decide("t/echo", 1)


def test_a_token_may_come_straight_from_its_file(address):
    with Client(address, token="secret\r\n", timeout=PATIENCE) as client:
        assert client.decide("t/echo", True).allowed


def test_the_async_client(address):
    async def calls():
        async with AsyncClient(address, token="secret", timeout=PATIENCE) as client:
            with pytest.raises(EvaluationError) as caught:
                await client.decide("t/clash")
            assert (await client.status()).revision == "r1"
            assert "input.user" in (await client.explain("t/allow", {})).text()
            one, batch = await asyncio.gather(
                client.decide("t/echo", 1), client.decide_batch([("t/echo", 2), ("t/echo", 3)])
            )
        return caught.value.code, [decision.result for decision in (one, *batch)]

    assert asyncio.run(calls()) == ("eval_conflict_error", [1, 2, 3])


def test_an_explanation_is_the_one_that_a_policy_gives(client):
    denied = client.explain("t/allow", {"users": "ada"})
    own = Policy.compile({"t.rego": POLICY}).explain("t/allow", {"users": "ada"})
    assert (denied.summary, denied.result, bool(denied)) == (own.summary, UNDEFINED, False)
    assert "there is input.users" in denied.text()
    assert denied.as_json()["causes"][0]["text"] == own.as_json()["causes"][0]["text"]
    allowed = client.explain("t/allow", {"user": "ada"})
    assert (bool(allowed), allowed.revision, len(allowed.decision_id)) == (True, "r1", 36)


def test_the_status_and_a_server_that_does_not_explain(tmp_path):
    started = datetime.now(UTC)
    manifest = {"revision": "r1", "roots": ["t"]}
    files = {"t.rego": POLICY, ".manifest": manifest, "t/unread.json": {}}
    with Server(write_bundle(tmp_path, files)) as server, Client(server.grpc_address) as client:
        status = client.status(timeout=PATIENCE)
        assert (status.revision, status.failure, status.workers) == ("r1", None, ())
        assert [(each.name, each.roots) for each in status.bundles] == [(str(tmp_path), ("t",))]
        assert "unread.json" in status.warnings[0]
        write_bundle(tmp_path, {"t.rego": "package"})
        failure = wait_until(lambda: client.status(timeout=PATIENCE).failure)
        assert failure.code == "rego_parse_error"
        assert started < status.loaded_at < failure.failed_at < datetime.now(UTC)
        with pytest.raises(InvalidRequestError, match="--allow-explain"):
            client.explain("t/allow", timeout=PATIENCE)
