"""What the log masks in a result shows nowhere in the console, wherever it came from."""

import json
import socket

import pytest

from tests.support.console import CONSOLE, rows, tried, view
from tests.support.server import Server, wait_until, write_bundle

SECRET = "swordfish-swordfish"
# The server's own documents stand for another service's answers.
POLICY = """package p
fetch(name) := http.send({"method": "POST", "url": $"{input.server}/v0/data/remote/{name}"}).body
by_rule := {"allowed": true, "key": fetch("secret")}
default exchange := {"allowed": false}
exchange := {"headers": {"authorization": $"Bearer {token}"}} if {
    token := fetch("secret")
    count(input.user) == 3
}
passed_on := {"headers": input.headers, "answer": fetch("small")}
large := count(fetch("large"))
many := count(numbers.range(1, input.n))
asking := true
changing := {"allowed": false}
"""
MASKS = """package system.log
mask contains "/result/key"
mask contains "/result" if {
    input.path == "p/asking"
    http.send({"method": "GET", "url": input.input.url})
}
drop if startswith(input.path, "remote/")
"""
REMOTE = {"remote": {"secret": SECRET, "small": 1, "large": "x" * 70_000}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    live = write_bundle(folder / "b", {"p.rego": POLICY, "log.rego": MASKS, "data.json": REMOTE})
    changed = POLICY.replace('changing := {"allowed": false}', 'changing := {"key": "new"}')
    candidate = write_bundle(folder / "c", {"p.rego": changed, "data.json": REMOTE})
    with Server(live, *CONSOLE, "--shadow", candidate, "--max-items", "1000") as server:
        yield server


def decide(server, path, **input):
    """The input, and the decision's ID."""
    input["server"] = server.url
    server.decide(path, input)
    return input, rows(server, path=path)[0]["id"]


@pytest.mark.parametrize("path", ["p/by_rule", "p/exchange"])
def test_a_fetched_secret_is_not_found_in_the_recorded_call(server, path):
    input, id = decide(server, path, user="ada")
    assert rows(server, path=path, text=SECRET) == []
    shown = [view(server, "decision", id=id)]
    shown += [tried(server, "p/exchange", input | {"user": x}, id) for x in ("ada", "bo")]
    assert SECRET not in json.dumps(shown)
    assert "masked" in shown[0]["live"]["caveats"][0]


def test_the_default_masks_apply_to_what_is_tried(server):
    input, id = decide(server, "p/exchange", user="bo")
    withheld = tried(server, "p/exchange", input | {"user": "ada"}, id)
    assert withheld.keys() == {"revision", "caveats"}
    assert "masks this result" in withheld["caveats"][0]


def test_a_credential_that_is_only_passed_on_withholds_nothing(server):
    input, id = decide(server, "p/passed_on", headers={"authorization": f"Bearer {SECRET}"})
    shown = view(server, "decision", id=id)
    assert "Bearer [masked:1]" in shown["live"]["result"]
    masked = json.loads(shown["decision"]["input"])
    assert "Bearer [masked:1]" in tried(server, "p/passed_on", masked, id)["result"]
    input["headers"] = {"authorization": "Bearer typed"}
    assert "Bearer typed" in tried(server, "p/passed_on", input, id)["result"]


def test_the_live_masks_apply_to_a_candidate_that_has_none(server):
    _, id = decide(server, "p/changing")
    wait_until(lambda: id in json.dumps(view(server, "shadow")))
    assert "masks this result" in view(server, "difference", id=id)["candidate"]["caveats"][0]


def test_a_mask_rule_that_makes_a_call_is_neither_run_for_try_nor_passed_over(server):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        assert "may mask this result" in tried(server, "p/asking", {"url": url})["caveats"][0]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_large_response_is_not_copied(server):
    shown = view(server, "decision", id=decide(server, "p/large")[1])
    assert shown["decision"]["result"] == "70000"
    assert "a call of http.send is not recorded" in shown["live"]["caveats"][0]


def test_try_keeps_to_the_servers_limit_on_items(server):
    assert tried(server, "p/many", {"n": 500})["result"] == "500"
    assert tried(server, "p/many", {"n": 5000})["outcome"] == "error"
