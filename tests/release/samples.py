"""What the recorder and the tests must do alike."""

import json
from hashlib import sha256
from pathlib import Path

from tests.support.commands import run_regate

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/surface.txt"))


def output_of(*arguments, stdin=""):
    outcome = run_regate(*map(str, arguments), stdin=stdin)
    has_findings = outcome.status == 1 and arguments[0] in ("replay", "review")
    assert outcome.status == 0 or has_findings, outcome.stderr
    return outcome.stdout


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def cache_name(url, client):
    """The name under which a release looks for its cache. The recorder checks it."""
    return sha256("\n".join([url, *client]).encode()).hexdigest() + ".bundle"


def replay(log, bundle):
    """The report, without the parts that are worded for people."""
    report = json.loads(output_of("replay", "-o", "json", log, bundle))
    kept = ("line", "decision_id", "input", "before")
    return {
        "counts": report["counts"],
        "changes": [
            {name: change[name] for name in ("direction", "path", "count")}
            | {name: change["example"].get(name) for name in kept}
            for change in report["changes"]
        ],
        "unreliable": sorted([each["path"], each["count"]] for each in report["unreliable"]),
    }


def denied_among(pods):
    """The names of those that the registration in `shapes` denies."""
    manifests = json.dumps({"apiVersion": "v1", "kind": "List", "items": pods})
    findings = json.loads(output_of("review", "-o", "json", "-p", "shapes", "-", stdin=manifests))
    assert not any(each["failure"] for each in findings), findings
    return sorted(each["object"]["name"] for each in findings)


def explain(path, input):
    """Of `policy.tar.gz` in the current folder, so that file names do not depend on the machine."""
    arguments = ["explain", "-f", "json", "-b", "policy.tar.gz", "-I", path]
    return json.loads(output_of(*arguments, stdin=json.dumps(input)))
