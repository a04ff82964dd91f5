"""`LivePolicy` in this process, against real folders, bundle servers and collectors."""

import json
import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date, timedelta

import pytest

from regate import UNDEFINED, LivePolicy, RegoError, builtin
from tests.support.bundle_server import (
    archive,
    bundle_server,
    numbered,
    numbered_files,
    signed_by_opa,
)
from tests.support.collector import collecting, read_log
from tests.support.commands import run_regate
from tests.support.server import wait_until, write_bundle

POLICY = """package t
echo := input
allow if input.user == "ada"
visible if input.docs.owner == input.user
untranslatable if crypto.md5(input.docs.owner) == input.user
clash := 1
clash := 2
now := time.now_ns()
slow if { some a in numbers.range(1, 20000); some b in numbers.range(1, 20000); a + b < 0 }
"""
MASK = 'package system.log\nmask contains "/input/password"'
QUICK = {"quiet_period": "20ms", "bundle_poll": 0.02, "bundle_cache": False}


@pytest.fixture
def bundle(tmp_path):
    files = {"t.rego": POLICY, "log.rego": MASK, ".manifest": {"revision": "r1"}}
    return write_bundle(tmp_path / "bundle", files)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "decisions.log"


def test_an_edit_goes_live_and_a_broken_one_does_not(tmp_path):
    folder = write_bundle(tmp_path, numbered_files(1))
    with LivePolicy(folder, **QUICK) as policy:
        assert (policy.evaluate("p/n"), policy.evaluate("p/absent")) == (1, UNDEFINED)
        write_bundle(folder, {"p.rego": "package p\nn := "})
        assert wait_until(lambda: policy.status().failure).code == "rego_parse_error"
        assert policy.evaluate("p/n") == 1
        write_bundle(folder, numbered_files(2))
        wait_until(lambda: policy.status().revision == "r2")
        assert (policy.decide("p/n").result, policy.decide("p/n").revision) == (2, "r2")
        assert policy.status().failure is None


def test_a_first_load_that_fails_raises(tmp_path):
    with pytest.raises(RegoError, match="absent"):
        LivePolicy(tmp_path / "absent", **QUICK)
    with pytest.raises(RegoError, match=r"p\.rego:2"):
        LivePolicy(write_bundle(tmp_path, {"p.rego": "package p\nn := ]"}), **QUICK)


def test_only_signed_downloads_go_live(tmp_path):
    key = {"verification_key": "secret", "signing_alg": "HS256"}
    with bundle_server(numbered(1)) as remote:
        with pytest.raises(RegoError, match="not signed"):
            LivePolicy(remote.url, **key, **QUICK)
        remote.publish(signed_by_opa(tmp_path, 1).read_bytes())
        with LivePolicy(remote.url, **key, **QUICK) as policy:
            remote.publish(numbered(2))
            assert "not signed" in wait_until(lambda: policy.status().failure).message
            assert policy.evaluate("p/n") == 1
            remote.publish(signed_by_opa(tmp_path, 3).read_bytes())
            wait_until(lambda: policy.evaluate("p/n") == 3)


def test_it_starts_from_the_cache_while_the_server_is_down(tmp_path):
    with bundle_server(numbered(1)) as remote:
        LivePolicy(remote.url, bundle_cache_dir=tmp_path).close()
    with LivePolicy(remote.url, bundle_cache_dir=tmp_path) as policy:
        assert policy.evaluate("p/n") == 1
        assert policy.status().failure.code == "bundle_download_error"


def test_discovery_brings_the_bundle_the_log_and_the_status_reports(tmp_path):
    with bundle_server(numbered(1)) as remote, collecting() as collector:
        found = {
            "services": {"b": {"url": remote.origin}, "c": {"url": collector.origin}},
            "bundles": {"main": {"service": "b", "resource": "bundle.tar.gz"}},
            "decision_logs": {"service": "c"},
            "status": {"service": "c"},
            "default_decision": "p/n",
        }
        with bundle_server(archive({"data.json": found})) as discovery:
            config = {"services": {"d": {"url": discovery.origin}}, "discovery": {"resource": "d"}}
            write_bundle(tmp_path, {"opa.json": config})
            with LivePolicy(config=tmp_path / "opa.json", **QUICK) as policy:
                decision = policy.decide("p/n")
                assert "default_decision has no effect" in policy.status().warnings[-1]
                wait_until(lambda: any(each.path == "/status" for each in collector.uploads))
    uploads = {each.path: each for each in collector.uploads}
    assert json.loads(uploads["/status"].body)["bundles"]["main"]["active_revision"] == "r1"
    [record] = uploads["/logs"].records
    assert (record["decision_id"], record["result"]) == (decision.decision_id, 1)


def test_every_outcome_is_logged_once_and_masked(bundle, log):
    with LivePolicy(bundle, decision_log=log, decision_timeout="50ms", **QUICK) as policy:
        request = {"user": "ada", "password": "hunter2", "teams": ("a",)}
        decision = policy.decide("t/allow", request)
        request["user"] = "changed afterwards"
        assert "input.user" in policy.explain("t/allow", {"user": "bob"}).text()
        for path, code in [("t/clash", "eval_conflict_error"), ("t/slow", "eval_cancel_error")]:
            with pytest.raises(RegoError) as caught:
                policy.evaluate(path)
            assert caught.value.code == code
    allowed, explained, clash, slow = read_log(log)
    assert (allowed["decision_id"], allowed["result"]) == (decision.decision_id, True)
    assert allowed["input"] == {"user": "ada", "teams": ["a"]}
    assert allowed["bundles"] == {str(bundle): {"revision": "r1"}}
    assert (explained["input"], "result" in explained) == ({"user": "bob"}, False)
    assert [each["error"]["code"] for each in (clash, slow)] == [
        "eval_conflict_error",
        "eval_cancel_error",
    ]


def test_its_log_can_be_replayed(bundle, log):
    with LivePolicy(bundle, decision_log=log, decision_log_builtins=True, **QUICK) as policy:
        now = policy.evaluate("t/now")
    assert [*read_log(log)[0]["nd_builtin_cache"]["time.now_ns"].values()] == [now]
    assert run_regate("replay", str(log), str(bundle)).status == 0
    write_bundle(bundle, {"t.rego": "package t\nnow := time.now_ns() + 1"})
    assert run_regate("replay", str(log), str(bundle)).status == 1


def test_a_filter_follows_the_policy_and_is_logged_like_any_decision(bundle, log):
    def ask(path, **more):
        return policy.filter(path, {"user": "ada", **more}, unknowns=["input.docs"])

    def owners(allowed):
        where, parameters = allowed.sql("sqlite")
        docs = "WITH docs(owner) AS (VALUES ('ada'), ('bob'))"
        with closing(sqlite3.connect(":memory:")) as database:
            return database.execute(
                f"{docs} SELECT * FROM docs WHERE {where}", parameters
            ).fetchall()

    with LivePolicy(bundle, decision_log=log, **QUICK) as policy:
        first = ask("t/visible", password="hunter2")
        with pytest.raises(RegoError, match=r"t\.rego:5") as caught:
            ask("t/untranslatable")
        with pytest.raises(TypeError, match="is a list"):
            policy.filter("t/visible", unknowns="input.docs")
        write_bundle(
            bundle, {"t.rego": POLICY.replace("==", "!="), ".manifest": {"revision": "r2"}}
        )
        wait_until(lambda: policy.status().revision == "r2")
        second = ask("t/visible")
    assert (owners(first), first.revision) == ([("ada",)], "r1")
    assert (owners(second), second.revision) == ([("bob",)], "r2")
    before, failed, after = read_log(log)
    assert (before["decision_id"], after["decision_id"]) == (first.decision_id, second.decision_id)
    assert (before["input"], before["custom"]["unknowns"]) == ({"user": "ada"}, ["input.docs"])
    assert "result" not in before  # it could quote what the mask erased
    assert "ada" in str(after["result"])
    assert failed["error"]["code"] == caught.value.code


def test_threads_lose_no_record(bundle, log):
    with LivePolicy(bundle, decision_log=log, **QUICK) as policy, ThreadPoolExecutor(8) as pool:
        decisions = list(pool.map(lambda n: policy.decide("t/echo", n), range(1000)))
    assert [each.result for each in decisions] == list(range(1000))
    logged = sorted((each["result"], each["decision_id"]) for each in read_log(log))
    assert logged == [(each.result, each.decision_id) for each in decisions]
    assert len({each.decision_id for each in decisions}) == 1000


@pytest.mark.parametrize("input", [{"unread": date.min}, {"unread": object()}, [[[[1]]]]])
def test_an_input_that_no_log_could_hold_is_refused(bundle, input):
    with LivePolicy(bundle, max_depth=3, **QUICK) as policy, pytest.raises(RegoError) as caught:
        policy.evaluate("t/now", input)
    assert caught.value.code == "eval_input_error"


def test_closing_leaves_no_thread_no_open_log_and_no_decision(bundle, log):
    before = set(threading.enumerate())
    policy = LivePolicy(bundle, decision_log=log, **QUICK)
    policy.close()
    policy.close()
    with pytest.raises(RegoError, match="closed"):
        policy.evaluate("t/echo", True)
    wait_until(lambda: set(threading.enumerate()) <= before)
    files = [os.path.realpath(f"/dev/fd/{each}") for each in os.listdir("/dev/fd")]
    assert str(log) not in files


def test_another_working_folder_brings_no_other_policy(tmp_path, monkeypatch):
    for number in (1, 2):
        write_bundle(tmp_path / f"{number}/policy", numbered_files(number))
        write_bundle(tmp_path / f"{number}", {"more.json": {"n": number}})
    monkeypatch.chdir(tmp_path / "1")
    with LivePolicy("policy", load="more:more.json", **QUICK) as policy:
        monkeypatch.chdir(tmp_path / "2")
        write_bundle(tmp_path / "1/policy", numbered_files(3))
        wait_until(lambda: policy.evaluate("p/n") != 1)
        assert (policy.evaluate("p/n"), policy.evaluate("more/n")) == (3, 1)


def test_custom_builtins(tmp_path):
    @builtin("acme.twice")
    def twice(number: int) -> int:
        return 2 * number

    folder = write_bundle(tmp_path, {"p.rego": "package p\nn := acme.twice(input)"})
    with LivePolicy(folder, builtins=[twice], **QUICK) as policy:
        assert policy.evaluate("p/n", 21) == 42


@pytest.mark.parametrize(
    ("settings", "want"),
    [
        ({"verification_keys": "k"}, "did you mean verification_key?"),
        ({"verification_key": None}, "verification_key: has no value"),
        ({"verification_key": ""}, "verification_key: has no value"),
        ({"verification_key": "absent.pem"}, "LivePolicy: verification_key: "),
        ({"scope": "prod"}, "LivePolicy: scope needs a key"),
        ({"allow_host": []}, "an empty list is ambiguous"),
        ({"bundle_poll": "soon"}, "bundle_poll: 'soon' is not a duration"),
        ({"bundle_poll": timedelta(1)}, "bundle_poll: expected .* not timedelta"),
        ({"workers": 2}, "workers: only a server has"),
        ({"wait_for_bundles": False}, "only a server has"),
        ({"builtins": ["acme.functions"]}, "expected functions"),
        ({"decision_log": "/absent/log"}, "decision_log /absent/log: no such file"),
        ({"decision_log_url": "ftp://127.0.0.1"}, "decision_log_url: "),
        ({"config": "/absent.yaml"}, "/absent.yaml"),
    ],
)
def test_a_bad_setting_is_named(bundle, settings, want):
    before = set(threading.enumerate())
    with pytest.raises(ValueError, match=want):
        LivePolicy(bundle, quiet_period=0, **settings)
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("bundles", [(), ("",)])
def test_it_needs_a_bundle(bundles):
    with pytest.raises(ValueError, match="bundle"):
        LivePolicy(*bundles)


def test_what_only_a_server_would_act_on_is_warned_of(bundle, tmp_path, monkeypatch):
    config = {"bundles": [str(bundle)], "kubeconfig": "/absent", "max_depth": 1}
    write_bundle(tmp_path, {"regate.json": config})
    monkeypatch.setenv("REGATE_VERIFICATION_KEY", "secret")
    with LivePolicy(config=tmp_path / "regate.json", max_depth=2, **QUICK) as policy:
        assert policy.evaluate("t/echo", [[1]]) == [[1]]
        setting, variable = policy.status().warnings
    assert "kubeconfig has no effect" in setting
    assert "REGATE_VERIFICATION_KEY has no effect" in variable


def test_a_fork_that_python_was_not_told_of_stops_the_decisions(bundle, monkeypatch):
    with LivePolicy(bundle, **QUICK) as policy, monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: 0)
        with pytest.raises(RegoError, match="after the fork"):
            policy.evaluate("t/echo", True)


GUEST = """
import gc, logging, signal, sys
import regate
assert [name for name in sys.modules if name.startswith("regate.")] == []

def state():
    return gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval(), signal.getsignal(15)

logging.basicConfig(level="INFO", format="%(name)s %(levelname)s %(message)s")
before = state()
policy = regate.LivePolicy(sys.argv[1], decision_log=sys.argv[2], quiet_period=0)
policy.evaluate("t/echo", "the last")
assert state() == before
assert not {"grpc", "uvloop", "click"} & sys.modules.keys()
assert not sys.modules["structlog"].is_configured()
"""


def test_it_leaves_the_process_as_it_is_and_flushes_at_exit(bundle, log):
    command = [sys.executable, "-W", "error", "-c", GUEST, bundle, log]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    loaded, closed = done.stderr.splitlines()
    assert loaded == "regate INFO event='policy loaded' revision='r1'"
    assert "written=1" in closed
    assert [each["result"] for each in read_log(log)] == ["the last"]
