"""Resident memory of a server that holds 100 MB of JSON data, or ten times that, beside OPA's.

The data is a directory of users. "Settled" is after a few seconds of decisions and then of rest.
"""

import json
import os
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import click

from benchmarks import servers
from benchmarks.load import post
from benchmarks.report import compare, require_agreement
from tests.support.server import write_bundle

MEGABYTES = 100
TEN_TIMES_NEEDS_BYTES = 20e9
URL = "/v1/data/directory/roles"
POLICY = """package directory

roles contains grant.role if {
	user := data.users[input.user]
	user.active
	some grant in user.grants
}
"""
ROLES = ["viewer", "editor", "admin", "auditor", "billing"]


def run(quick):
    yield from _compare(MEGABYTES, 1 if quick else 2)
    if quick:
        return
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") > TEN_TIMES_NEEDS_BYTES:
        yield from _compare(10 * MEGABYTES, 1)
    else:
        click.echo(f"left out: ten times the data needs {TEN_TIMES_NEEDS_BYTES / 1e9:.0f} GB")


def _compare(megabytes, repeats):
    text, users = _directory(megabytes)
    bodies = [{"input": {"user": f"user{n}"}} for n in Random(0).sample(range(users), 100)]
    with TemporaryDirectory() as folder:
        bundle = write_bundle(Path(folder), {"policy.rego": POLICY, "data.json": text})
        del text
        ours, theirs = (
            [_measure(start, bundle, bodies) for _ in range(repeats)]
            for start in (servers.regate, servers.opa)
        )
    require_agreement(URL, ours[0]["answers"], theirs[0]["answers"])
    for figure, unit in [("settled", "MB"), ("peak", "MB"), ("time to start", "s")]:
        sides = ([each[figure] for each in side] for side in (ours, theirs))
        yield compare(f"{megabytes:,} MB of data: {figure}", unit, *sides)


def _directory(megabytes):
    """Compact JSON, and how many users it has."""
    random, entries, size = Random(0), [], 0
    while size < megabytes * 1e6:
        number = len(entries)
        user = {
            "id": f"{random.getrandbits(128):032x}",
            "email": f"user{number}@example.com",
            "department": f"department{random.randrange(200)}",
            "active": random.random() < 0.9,
            "last_seen": 1_700_000_000 + random.randrange(10**7),
            "groups": [f"group{random.randrange(1_000)}" for _ in range(4)],
            "grants": [
                {"role": random.choice(ROLES), "project": f"project{random.randrange(10_000)}"}
                for _ in range(3)
            ],
        }
        entries.append(f'"user{number}":{json.dumps(user, separators=(",", ":"))}')
        size += len(entries[-1]) + 1
    return '{"users":{' + ",".join(entries) + "}}", len(entries)


def _measure(start, bundle, bodies):
    started = time.perf_counter()
    with start(bundle) as server:
        seconds = time.perf_counter() - started
        answers = server.post(URL, bodies)
        post(server, URL, bodies, connections=4, seconds=2)
        time.sleep(2)
        return {
            "answers": answers,
            "settled": server.megabytes("VmRSS"),
            "peak": server.megabytes("VmHWM"),
            "time to start": seconds,
        }
