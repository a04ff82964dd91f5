"""One round of load on a server, and HTTP load from `wrk`."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile

import click

from benchmarks.report import compare
from benchmarks.servers import client_core

_SCRIPT = Path(__file__).with_name("post.lua")
_SATURATED = 0.9


@dataclass(frozen=True, kw_only=True)
class Round:
    answers: int
    seconds: float
    cpu_seconds: float  # of the server
    p50_ms: float | None = None
    p99_ms: float | None = None


def post(server, path, bodies, *, connections, seconds, accept=None):
    """Each connection sends the next body as soon as it has an answer."""
    if not shutil.which("wrk"):
        raise click.ClickException("wrk is not on PATH: run `make tools`")
    with NamedTemporaryFile("w") as lines, client_core():
        print(*map(json.dumps, bodies), sep="\n", file=lines, flush=True)
        flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=60s", f"--script={_SCRIPT}"]
        command = ["wrk", *flags, f"http://{server.http}{path}", "--", lines.name]
        command += [accept] if accept else []
        before = server.cpu_seconds()
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        spent = server.cpu_seconds() - before
    figures = json.loads(report.splitlines()[-1])
    if figures.pop("failures") or not figures["answers"]:
        raise click.ClickException(f"requests failed during a measurement:\n{report}")
    return Round(cpu_seconds=spent, **figures)


def cpu_note(*sides):
    costs = (median(each.cpu_seconds / each.answers * 1e6 for each in side) for side in sides)
    return "CPU {:,.0f} and {:,.0f} µs each".format(*costs)


def compare_rates(work, ours, theirs):
    """The note has each server's CPU time for an answer, and says if one had time to spare."""
    sides = ours, theirs
    rates = ([each.answers / each.seconds for each in side] for side in sides)
    busy = [median(each.cpu_seconds / each.seconds for each in side) for side in sides]
    note = cpu_note(ours, theirs)
    if min(busy) < _SATURATED:
        note += "; NOT SATURATED: {:.0%} and {:.0%} of the core".format(*busy)
    return compare(work, "/s", *rates, higher_is_better=True, note=note)


def compare_latency(work, ours, theirs, percentile="p99", note=""):
    sides = ([getattr(each, f"{percentile}_ms") for each in side] for side in (ours, theirs))
    return compare(f"{work}: {percentile}", "ms", *sides, note=note)
