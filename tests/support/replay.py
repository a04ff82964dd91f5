"""Decision logs, written by hand, and `regate replay` over them."""

import json

from tests.support.commands import run_regate
from tests.support.server import write_bundle

TIME = "2024-03-01T12:00:00.5Z"


def record(path, **fields):
    return {"decision_id": "d", "labels": {}, "timestamp": TIME, "path": path, **fields}


def as_lines(records):
    return "".join(f"{json.dumps(each)}\n" for each in records)


def replay(log, *arguments):
    """The report as JSON, with the exit status under `status`."""
    outcome = run_regate("replay", "-o", "json", str(log), *map(str, arguments))
    assert outcome.status in (0, 1), outcome.stderr
    return json.loads(outcome.stdout) | {"status": outcome.status}


def replay_records(folder, rules, records, *flags):
    """Against these rules of package `p`."""
    bundle = write_bundle(folder / "candidate", {"p.rego": f"package p\n{rules}"})
    (folder / "log").write_text(as_lines(records))
    return replay(folder / "log", bundle, *flags)


def tally(report):
    """The counts that are not zero, without their total."""
    return {name: n for name, n in report["counts"].items() if n and name != "decisions"}


def groups(report):
    return [(each["direction"], each["path"], each["count"]) for each in report["changes"]]
