"""One line of results."""

import os
import platform
import subprocess
from dataclasses import dataclass
from statistics import median

import click

HEADER = f"{'':58} {'Regate':>12} {'peer':>12} {'ratio':>7}  spread"


@dataclass(frozen=True, kw_only=True)
class Result:
    work: str
    unit: str
    regate: float
    peer: float
    ratio: float  # above 1, Regate is better
    low: float
    high: float
    note: str = ""

    def __str__(self):
        figures = " ".join(f"{_figure(x)} {self.unit}".rjust(12) for x in (self.regate, self.peer))
        spread = f"{self.low:.2f}-{self.high:.2f}"
        return f"{self.work[-58:]:58} {figures} {self.ratio:6.2f}x  {spread}  {self.note}".rstrip()


def _figure(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def compare(work, unit, regate, peer, *, higher_is_better=False, note=""):
    """Takes both sides' figures from several rounds. The spread is from worst pairing to best."""
    ratios = [a / b if higher_is_better else b / a for a in regate for b in peer]
    ours, theirs = median(regate), median(peer)
    return Result(
        work=work,
        unit=unit,
        regate=ours,
        peer=theirs,
        ratio=ours / theirs if higher_is_better else theirs / ours,
        low=min(ratios),
        high=max(ratios),
        note=note,
    )


def require_agreement(work, regate, peer):
    """A fast wrong answer is no result."""
    if regate != peer:
        raise click.ClickException(f"{work}: Regate answered {regate!r}, and its peer {peer!r}")


def machine():
    opa = subprocess.run(["opa", "version"], capture_output=True, text=True, check=True)
    version = opa.stdout.split()[1]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{platform.machine()}, {cores} cores, Python {platform.python_version()}, OPA {version}"
