"""`regate run --server` beside `opa run --server`: what request logs and `system.authz` cost.

The policy and the load are those of the `server` suite.
"""

from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import servers, workloads
from benchmarks.load import compare_rates, post
from benchmarks.report import require_agreement
from benchmarks.suites.server import CONNECTIONS, URL, USERS
from tests.support.server import write_bundle

AUTHZ = """package system.authz
default allow := false
allow if input.path == ["health"]
allow if input.identity in data.operators
allow if { input.method == "POST"; array.slice(input.path, 0, 3) == ["v1", "data", "rbac"] }
"""
QUIET = "--log-level=error"
FLAGS = {
    "with --log-level error": [QUIET],
    "with request logs": [],
    "with system.authz": [QUIET, "--authentication=token", "--authorization=basic"],
}


def run(quick):
    workload, rounds = workloads.rbac(USERS), defaultdict(list)
    bodies = [{"input": each} for each in workload.inputs]
    files = {**workload.modules, "authz.rego": AUTHZ, "data.json": workload.data}
    with TemporaryDirectory() as folder, ExitStack() as stack:
        bundle = write_bundle(Path(folder), files)
        running = {"serve": stack.enter_context(servers.regate(bundle))}
        for name, flags in FLAGS.items():
            for program in ("regate", "opa"):
                started = servers.run_server(program, *flags, "--bundle", bundle)
                running[program, name] = stack.enter_context(started)
        want = running["serve"].post(URL, bodies)
        for name, server in running.items():
            require_agreement(str(name), want, server.post(URL, bodies))
        for _ in range(1 if quick else 6):
            for name, server in running.items():
                rounds[name].append(post(server, URL, bodies, connections=CONNECTIONS, seconds=1))
    quiet = rounds["regate", next(iter(FLAGS))]
    yield compare_rates(
        "POST /v1/data with --log-level error, beside serve", quiet, rounds["serve"]
    )
    for name in FLAGS:
        yield compare_rates(f"POST /v1/data {name}", rounds["regate", name], rounds["opa", name])
