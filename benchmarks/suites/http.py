"""Regate's HTTP server beside uvicorn and granian, all with the same routes and policy."""

from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import servers, workloads
from benchmarks.load import compare_rates, post
from benchmarks.report import require_agreement
from benchmarks.suites.server import CONNECTIONS, URL, USERS
from tests.support.server import write_bundle

PEERS = ("uvicorn", "granian-asgi", "granian-rsgi")


def run(quick):
    workload, rounds = workloads.rbac(USERS), defaultdict(list)
    bodies = [{"input": each} for each in workload.inputs]
    with TemporaryDirectory() as folder, ExitStack() as stack:
        bundle = write_bundle(Path(folder), {**workload.modules, "data.json": workload.data})
        running = {
            name: stack.enter_context(servers.other_http(name, bundle)) for name in ("own", *PEERS)
        }
        want = running["own"].post(URL, bodies)
        for name in PEERS:
            require_agreement(name, want, running[name].post(URL, bodies))
        for _ in range(1 if quick else 6):
            for name, server in running.items():
                rounds[name].append(post(server, URL, bodies, connections=CONNECTIONS, seconds=1))
    for name in PEERS:
        yield compare_rates(f"POST /v1/data, beside {name}", rounds["own"], rounds[name])
