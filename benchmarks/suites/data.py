"""What large data and large inputs cost the other requests, and what a small write costs."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

from benchmarks import servers
from benchmarks.report import compare, require_agreement
from tests.support.server import wait_until, write_bundle

POLICY = """package p
level := data.users.u1.level
constant := true
cleaned := count(regex.replace(input, `[^a-z]`, ""))
"""
FILES = {"p.rego": POLICY, ".manifest": {"roots": ["p", "users"]}}
PATCHES = 2000
INPUTS = {
    "5 MB of numbers": ("constant", [1.5] * 1_000_000, True),
    "5 MB of objects": ("constant", [{"name": f"user {n}"} for n in range(200_000)], True),
    "regex.replace over 1 MB": ("cleaned", "a " * 500_000, 500_000),
}


def run(quick):
    for measure in (_patches, _large_inputs, _reload):
        repeats = range(1 if quick else 3)
        ours = [_on(measure, servers.regate, "--allow-writes") for _ in repeats]
        theirs = [_on(measure, servers.opa, "--watch") for _ in repeats]
        for work in ours[0]:
            yield compare(work, "ms", *([each[work] for each in side] for side in (ours, theirs)))


def _on(measure, start, *flags):
    with TemporaryDirectory() as name:
        users = _users(400_000 if measure is _reload else 2)
        bundle = write_bundle(Path(name, "bundle"), FILES | {"users/data.json": users})
        with start(bundle, *flags) as server, servers.client_core():
            return dict(measure(server, bundle))


def _users(count, level=0):
    return {
        f"u{n}": {"name": f"user {n}", "roles": ["a", "b"], "level": level} for n in range(count)
    }


def _ask(connection, method, path, body=None):
    connection.request(method, path, body)
    response = connection.getresponse()
    text = response.read()
    require_agreement(f"{method} {path} succeeds", response.status < 300, True)
    return text and json.loads(text).get("result")


def _patches(server, _bundle):
    with server.connected() as connection:
        _ask(connection, "PUT", "/v1/data/staff", json.dumps(_users(100_000)).encode())
        sleep(1)
        before = server.cpu_seconds()
        for n in range(PATCHES):
            patch = [{"op": "replace", "path": f"/u{n}/level", "value": 1}]
            _ask(connection, "PATCH", "/v1/data/staff", json.dumps(patch).encode())
        spent = server.cpu_seconds() - before
        require_agreement("a patched field", _ask(connection, "GET", "/v1/data/staff/u9/level"), 1)
    yield "CPU for a PATCH of one field, among 100,000 users", spent / PATCHES * 1e3


def _large_inputs(server, _bundle):
    for work, (rule, input, want) in INPUTS.items():
        body = json.dumps({"input": input}).encode()
        with server.connected() as connection, ThreadPoolExecutor(1) as client:
            decision = client.submit(_ask, connection, "POST", f"/v1/data/p/{rule}", body)
            yield f"longest wait for /health beside {work}", _longest_wait(server, decision)
        require_agreement(work, decision.result(), want)


def _reload(server, bundle):
    def reload(connection):
        (bundle.parent / "next").replace(bundle / "users/data.json")
        wait_until(lambda: _ask(connection, "GET", "/v1/data/p/level"), "the reload")
        sleep(3)  # while the old data is freed

    write_bundle(bundle.parent, {"next": json.dumps(_users(400_000, level=1))})
    with server.connected() as connection, ThreadPoolExecutor(1) as client:
        reloading = client.submit(reload, connection)
        wait = _longest_wait(server, reloading, "/v1/data/p/constant")
        yield "longest wait for a decision while 27 MB of JSON reloads", wait
    reloading.result()


def _longest_wait(server, until, path="/health"):
    longest = 0
    with server.connected() as connection:
        while not until.done():
            asked = perf_counter()
            _ask(connection, "GET", path)
            longest = max(longest, perf_counter() - asked)
            sleep(0.002)
    return longest * 1e3
