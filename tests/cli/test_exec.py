"""`exec` with a control plane, and where it is stricter than OPA's."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.bundle_server import bundle_server, numbered
from tests.support.collector import collecting
from tests.support.trees import write_tree


def execute(*arguments):
    command = [sys.executable, "-m", "regate", "exec", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_it_downloads_the_bundle_and_delivers_the_log_and_the_status():
    with bundle_server(numbered(7)) as remote, collecting() as logs:
        config = {
            "services": {"bundles": {"url": remote.origin}, "logs": {"url": logs.origin}},
            "bundles": {"main": {"service": "bundles", "resource": "bundle.tar.gz"}},
            "decision_logs": {"service": "logs"},
            "status": {"service": "logs"},
            "default_decision": "p/n",
        }
        Path("config.json").write_text(json.dumps(config))
        done = execute("-c", "config.json", "ada.json", "bob.yaml")
    results = json.loads(done.stdout)["result"]
    assert (done.returncode, [each["result"] for each in results]) == (0, [7, 7])
    records = [each for upload in logs.uploads if upload.path == "/logs" for each in upload.records]
    assert [each["decision_id"] for each in records] == [each["decision_id"] for each in results]
    statuses = [json.loads(each.body) for each in logs.uploads if each.path.startswith("/status")]
    assert statuses[-1]["bundles"]["main"]["active_revision"] == "r7"


def test_a_bundle_that_cannot_be_downloaded_is_no_pass():
    with bundle_server(numbered(1)) as remote:
        remote.fault = "500"
        done = execute("-b", remote.url, "--decision", "p/deny", "--fail-defined", "ada.json")
    assert (done.returncode, done.stdout) == (1, "")


def test_fail_counts_an_error_in_a_decision_or_a_file():
    done = execute("-b", "policy", "--decision", "authz/clash", "--fail", "bob.yaml", "cut.json")
    codes = [each["error"]["code"] for each in json.loads(done.stdout)["result"]]
    assert (done.returncode, codes) == (1, ["eval_conflict_error", "bundle_error"])
    assert "0 failures and 2 errors" in done.stderr


def test_the_timeout_stops_a_slow_decision(workspace):
    slow = "main if { some a in xs; some b in xs; some c in xs; a + b + c < input.n - 9 }"
    write_tree(workspace, {"slow/s.rego": f"package system\nxs := numbers.range(1, 9999)\n{slow}"})
    done = execute("-b", "slow", "--timeout", "500ms", "ada.json")
    assert (done.returncode, done.stdout) == (1, "")
    assert "--timeout passed at ada.json" in done.stderr
