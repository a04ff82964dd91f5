"""Servers under measurement. Each runs on one core, and the load comes from another. Linux only."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import click
import httpx

from tests.support.control_plane import free_port
from tests.support.server import PATIENCE, Server, wait_until

LOOPBACK = "127.0.0.1"
LOAD_SECONDS = 600  # the largest bundles take minutes
_PROJECT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Running:
    pid: int
    http: str = ""  # HOST:PORT
    grpc: str = ""
    console: str = ""

    def post(self, path, bodies, accept="*/*"):
        """The answer to each body."""
        with httpx.Client(timeout=PATIENCE, trust_env=False, headers={"accept": accept}) as client:
            url = f"http://{self.http}{path}"
            return [client.post(url, json=body).raise_for_status().json() for body in bodies]

    def connected(self):
        """One connection of the standard library's client."""
        return closing(HTTPConnection(self.http, timeout=LOAD_SECONDS))

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        user, system = map(int, fields[11:13])
        return (user + system) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, field):
        """`VmRSS` is the resident memory now, and `VmHWM` its peak."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6


def server_core():
    return _pinned(0)


def client_core():
    return _pinned(1)


@contextmanager
def _pinned(index):
    """Holds this thread to one core, and so any process that it starts."""
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        raise click.ClickException("this needs two cores: one for a server, and one for its load")
    os.sched_setaffinity(0, {sorted(cores)[index]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def regate(*arguments):
    with server_core():
        server = Server(*arguments, patience=LOAD_SECONDS).__enter__()
    try:
        console = server.addresses.get("console", "")
        yield Running(server.process.pid, server.http_address, server.grpc_address, console)
    finally:
        server.__exit__()


def opa(bundle, *flags):
    """Its request log is off, since Regate writes none."""
    return run_server("opa", "--log-level=error", *flags, "--bundle", bundle)


@contextmanager
def run_server(program, *arguments):
    """`run --server` of `opa` or `regate`. The log is written, and thrown away."""
    address = f"{LOOPBACK}:{free_port()}"
    start = ["opa"] if program == "opa" else [sys.executable, "-m", "regate"]
    command = [*start, "run", "--server", f"--addr={address}", "--skip-version-check", *arguments]
    env = {**os.environ, "GOMAXPROCS": "1"}
    with _started(command, env=env, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: _is_healthy(process, address), f"{program} to start", LOAD_SECONDS)
        yield Running(process.pid, http=address)


@contextmanager
def empty_grpc(flavour):
    """See `benchmarks.empty_grpc`."""
    command = [sys.executable, "-m", "benchmarks.empty_grpc", flavour]
    with _started(command, stdout=subprocess.PIPE, cwd=_PROJECT) as process:
        yield Running(process.pid, grpc=f"{LOOPBACK}:{json.loads(process.stdout.readline())}")


@contextmanager
def other_http(flavour, bundle):
    """See `benchmarks.other_http`."""
    address = f"{LOOPBACK}:{(port := free_port())}"
    command = [sys.executable, "-m", "benchmarks.other_http", flavour, bundle, str(port)]
    with _started(command, cwd=_PROJECT) as process:
        wait_until(lambda: _is_healthy(process, address), f"{flavour} to start")
        yield Running(process.pid, http=address)


@contextmanager
def _started(command, **options):
    with server_core():
        process = subprocess.Popen(command, **options)
    with process:
        try:
            yield process
        finally:
            process.kill()


def _is_healthy(process, address):
    if process.poll() is not None:
        raise click.ClickException(f"{process.args} exited")
    with suppress(httpx.TransportError):
        return httpx.get(f"http://{address}/health?bundles", trust_env=False).is_success
    return False
