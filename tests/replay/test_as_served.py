"""Replay answers as a live server would, where that differs from the one that wrote the log."""

import pytest

from tests.support.commands import run_regate
from tests.support.replay import record, replay_records, tally

OWN = {"regate": {"version": 1}}
FROZEN = 'default allow := false\nallow if not opa.runtime().env.STAGE == "prod"'
RUNTIME = {"opa.runtime": {"[]": {"env": {"STAGE": "prod"}, "config": {"labels": {"a": 1}}}}}


def asked(target, *, source=None, **http):
    attributes = {"request": {"http": {"path": target, **http}}, "source": source or {}}
    return {"attributes": attributes, "parsed_path": [], "parsed_body": None}


def test_a_variable_that_the_server_would_withhold(tmp_path):
    logged = [record("p/allow", result=False, nd_builtin_cache=RUNTIME)]
    assert tally(replay_records(tmp_path, FROZEN, logged)) == {"newly_allowed": 1}
    assert tally(replay_records(tmp_path, FROZEN, logged, "--allow-env=STAGE")) == {"unchanged": 1}


def test_opas_configuration_is_not_there(tmp_path):
    logged = [record("p/deny", result=True, nd_builtin_cache=RUNTIME)]
    report = replay_records(tmp_path, "deny if opa.runtime().config.labels.a", logged)
    assert tally(report) == {"newly_allowed": 1}


def test_regate_run_withholds_nothing(tmp_path):
    logged = [record("p/deny", result=True, nd_builtin_cache=RUNTIME)]
    rules = "deny if { opa.runtime().config.labels.a; opa.runtime().env.STAGE }"
    assert tally(replay_records(tmp_path, rules, logged, "--allow-all-env")) == {"unchanged": 1}


@pytest.mark.parametrize(
    "input",
    [
        asked("/a/../admin"),
        asked("/a%2Fb"),
        asked("/", body="{", headers={"content-type": "application/problem+json"}),
    ],
)
def test_a_request_that_the_gateway_refuses(tmp_path, input):
    logged = [record("p/allow", input=input, result=each) for each in (True, {"allowed": False})]
    report = replay_records(tmp_path, "allow := true", logged)
    assert tally(report) == {"newly_denied": 1, "changed": 1}
    assert report["changes"][0]["example"]["after"]["result"]["http_status"] == 400


def test_a_url_that_the_gateway_lets_by(tmp_path):
    logged = record("p/allow", input=asked("/a//b"), result=True)
    flag = "--gateway-allow-ambiguous=empty-segments"
    assert tally(replay_records(tmp_path, "allow := true", [logged], flag)) == {"unchanged": 1}
    assert tally(replay_records(tmp_path, "allow := true", [logged | OWN])) == {"unchanged": 1}


def test_a_masked_url_proves_nothing(tmp_path):
    erased = ["/input/attributes/request/http/path"]
    logged = record("p/allow", input=asked(""), result=True, erased=erased)
    assert tally(replay_records(tmp_path, "allow := true", [logged])) == {"unreliable": 1}


@pytest.mark.parametrize(
    ("denial", "input"),
    [
        ("input.source_principal", asked("/", source={"principal": "a"})),
        ("input.truncated_body", asked("/", headers={"x-envoy-auth-partial-body": "true"})),
        ("input.parsed_body.a", asked("/", body='{"a": 1}', headers={"content-type": "a/b+json"})),
    ],
)
def test_the_input_is_made_anew(tmp_path, denial, input):
    logged = record("p/allow", input=input, result=True) | OWN
    assert tally(replay_records(tmp_path, f"allow if not {denial}", [logged])) == {
        "newly_denied": 1
    }


@pytest.mark.parametrize(
    ("path", "rules", "before"),
    [
        ("p/verdict", 'verdict := "allow"', "deny"),
        ("p/answer", 'answer := {"effect": "Permit"}', {"effect": "Deny"}),
        ("p/blocked/ada", 'blocked := {"ada": false}', True),
    ],
)
def test_other_ways_to_say_allowed(tmp_path, path, rules, before):
    report = replay_records(tmp_path, rules, [record(path, result=before)], "--fail-on=allow")
    assert (tally(report), report["status"]) == ({"newly_allowed": 1}, 1)


def test_a_change_of_unknown_direction_is_not_passed_in_silence(tmp_path):
    replay_records(tmp_path, "level := 2", [record("p/level", result=1)])
    outcome = run_regate(
        "replay", "--fail-on=allow", str(tmp_path / "log"), str(tmp_path / "candidate")
    )
    assert (outcome.status, "unknown direction" in outcome.stderr) == (0, True)
