"""Seconds to replay a million records of the example gateway policy, beside the goal of 60.

OPA has no replay, so the peer is the goal. A real server writes the records, with tokens masked and
signature checks recorded, and the log repeats them with new IDs. Every record is read and decided
afresh. The time is that of the whole command, from start to exit.
"""

import json
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice, product
from pathlib import Path

from benchmarks.report import compare, require_agreement
from tests.support.gateways import copy_example, mint_token
from tests.support.server import Server

MILLION, GOAL_SECONDS = 1_000_000, 60
TARGETS = ("/tenants/acme/orders", "/tenants/acme/members/7", "/tenants/globex/orders")


def run(quick):
    count = 50_000 if quick else MILLION
    with tempfile.TemporaryDirectory() as scratch:
        example = copy_example(Path(scratch))
        log = write_log(example, count)
        command = [sys.executable, "-m", "regate", "replay", "-o", "json", log, example / "policy"]
        started = time.monotonic()
        done = subprocess.run(command, stdout=subprocess.PIPE)
        seconds = time.monotonic() - started
        require_agreement("unchanged", json.loads(done.stdout)["counts"]["unchanged"], count)
        note = f"{count:,} records, {log.stat().st_size / 1e6:,.0f} MB"
    work = "a million records, each with a token"
    yield compare(work, "s", [seconds * MILLION / count], [GOAL_SECONDS], note=note)


def write_log(example, count):
    records, log = _real_records(example), example / "long.jsonl"
    halves = [line.split(json.loads(line)["decision_id"]) for line in records]
    with log.open("w") as file:
        for number, parts in enumerate(islice(cycle(halves), count)):
            file.write(f"00000000-0000-4000-8000-{number:012x}".join(parts))
    return log


def _real_records(example):
    tokens = [mint_token(example, role, "acme", role) for role in ("viewer", "editor", "admin")]
    log = example / "decisions.jsonl"
    with Server(example / "policy", "--decision-log", log, "--decision-log-builtins") as server:
        for token, method, target in product(tokens, ("GET", "POST", "DELETE"), TARGETS):
            headers = {"x-original-method": method, "x-original-uri": target}
            headers["authorization"] = f"Bearer {token}"
            server.http.get("/v1/authorize/nginx", headers=headers)
        server.stop()
    return log.read_text().splitlines(keepends=True)
