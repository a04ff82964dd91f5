"""Processor time of whole commands on real repositories, and until a server is ready, beside OPA.

Cold is an empty cache of compiled policy, as in CI, and warm is a filled one. Python's own bytecode
is cached in both, as it is after any installation. Commands may use every core, and a server one.
"""

import json
import os
import re
import resource
import subprocess
import sys
import tarfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from unittest.mock import patch

import click

from benchmarks import servers
from benchmarks.report import compare, require_agreement
from tests.support.requirements import SHARED

ROUNDS, SHORT_ROUNDS, COPIES = 3, 15, 10
PROGRAMS = {"regate": [sys.executable, "-m", "regate"], "opa": ["opa"]}
ONE_TEST = "package t\n\nallow if input.admin\n\ntest_allow if allow with input.admin as true\n"
SMALL_PART = ("Drive.rego", "Meet.rego", "Sites.rego", "Utils.rego")  # of ScubaGoggles
# The package line, or a ref into `data`. A string or a comment is matched so as to pass over it.
_ROOTED = re.compile(r'"(?:[^"\\\n]|\\.)*"|`[^`]*`|#.*|(^package )|((?<![\w.])data\b)', re.M)


@dataclass(frozen=True)
class Work:
    title: str
    measure: Callable  # of a program and a folder: the seconds that it took, and its outcome
    most: tuple[float, float]  # the goals for Regate's time over OPA's, cold and warm
    folder: Path | None = None
    rounds: int = ROUNDS
    scales: bool = True


def run(quick):
    with TemporaryDirectory() as scratch:
        for work in _works(Path(scratch)):
            rounds = max(1, work.rounds // 3) if quick else work.rounds
            results = _measure(work, work.title, work.folder, rounds, scratch)
            yield from (
                _noted(r, f"goal {most}") for r, most in zip(results, work.most, strict=True)
            )
            if work.scales and not quick:
                copies = _copies(work.folder, Path(mkdtemp(dir=scratch)))
                larger = _measure(work, f"{work.title}, {COPIES} copies", copies, 1, scratch)
                yield from map(_with_growth, larger, results)


def _works(scratch):
    scuba, regula = (_unpacked(name, scratch) for name in ("scubagoggles", "regula"))
    (one := scratch / "one").mkdir()
    (one / "t.rego").write_text(ONE_TEST)
    (small := scratch / "small").mkdir()
    for name in SMALL_PART:
        (small / name).write_bytes(next(scuba.rglob(name)).read_bytes())
    v0 = "--v0-compatible"
    return [
        Work("eval 1+1", _eval, (5, 5), rounds=SHORT_ROUNDS, scales=False),
        Work("one test", _test, (5, 5), one, SHORT_ROUNDS, scales=False),
        Work("check, 2,000 lines of ScubaGoggles", _check, (3, 2), small, SHORT_ROUNDS),
        Work("check, ScubaGoggles", _check, (1.5, 0.5), scuba),
        Work("check, Regula", partial(_check, flags=[v0]), (1.5, 0.5), regula),
        Work("test, ScubaGoggles", _test, (0.25, 0.125), scuba),
        Work("test, Regula", partial(_test, flags=[v0]), (0.5, 0.3), regula),
        Work("serve until ready, ScubaGoggles", _serve, (2.5, 1), scuba),
        Work("serve until ready, Regula", partial(_serve, flags=[v0]), (2.5, 1), regula),
    ]


def _measure(work, title, folder, rounds, scratch):
    """The cold result and the warm one. Each round's cold run fills the cache for its warm run."""
    cold, warm, theirs = [], [], []
    for _ in range(rounds):
        with TemporaryDirectory(dir=scratch) as cache, patch.dict(os.environ, XDG_CACHE_HOME=cache):
            os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
            seconds, wanted = work.measure("opa", folder)
            theirs.append(seconds)
            for ours in (cold, warm):
                seconds, outcome = work.measure("regate", folder)
                require_agreement(title, outcome, wanted)
                ours.append(seconds)
    sides = {"cold": cold, "warm": warm}
    return [compare(f"{title}: {state}", "s", ours, theirs) for state, ours in sides.items()]


def _noted(result, note):
    return replace(result, note=f"Regate ÷ OPA {1 / result.ratio:.2g}, {note}")


def _with_growth(larger, smaller):
    ours, theirs = larger.regate / smaller.regate, larger.peer / smaller.peer
    return _noted(larger, f"grew {ours:.1f} and {theirs:.1f} times")


def _eval(program, _folder):
    seconds, done = _command(program, "eval", "1+1")
    return seconds, json.loads(done.stdout)


def _check(program, folder, flags=()):
    seconds, done = _command(program, "check", *flags, folder)
    return seconds, done.returncode


def _test(program, folder, flags=()):
    """The usual report is the one that is timed, as it explains each failure."""
    seconds, done = _command(program, "test", "--timeout=10m", *flags, folder)
    failed = set(re.findall(r"^(data\.\S+): (?:FAIL|ERROR)", done.stdout, re.M))
    totals = re.findall(r"^[A-Z]+: \d+/\d+$", done.stdout, re.M)
    return seconds, (done.returncode, sorted(failed), totals)


def _serve(program, folder, flags=()):
    start = servers.opa if program == "opa" else servers.regate
    with start(folder, *flags) as server:
        seconds = server.cpu_seconds()
        package = re.search(r"^package (\S+)", min(folder.rglob("*.rego")).read_text(), re.M)[1]
        return seconds, server.post(f"/v1/data/{package.replace('.', '/')}", [{"input": {}}])


def _command(program, *arguments):
    before = _children_seconds()
    done = subprocess.run([*PROGRAMS[program], *arguments], capture_output=True, text=True)
    if done.returncode and not done.stdout:
        raise click.ClickException(f"{done.args} failed:\n{done.stderr}")
    return _children_seconds() - before, done


def _children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _unpacked(name, scratch):
    archive = SHARED / "corpora" / "repositories" / f"{name}.tar.gz"
    if not archive.exists():
        raise click.ClickException(f"{archive} is missing")
    with tarfile.open(archive) as files:
        files.extractall(scratch, filter="data")
    return scratch / name


def _copies(folder, target):
    """The repository several times over, each copy under a root of its own in `data`."""
    for file in folder.rglob("*.rego"):
        text = file.read_text()
        for root in (f"copy{number}" for number in range(COPIES)):
            copy = target / root / file.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(_ROOTED.sub(partial(_under, root), text))
    return target


def _under(root, match):
    return f"package {root}." if match[1] else f"data.{root}" if match[2] else match[0]
