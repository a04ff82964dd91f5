"""`python -m benchmarks.chart RESULTS.json OUT.svg`: the headline ratios to OPA, as bars."""

import json
import re
from html import escape
from math import ceil, floor, log10
from pathlib import Path

import click

# A result's suite, a pattern for its whole `work`, and its label. Those not run are left out.
HEADLINES = [
    ("gatekeeper", r"geometric mean of (\d+) cases", r"Evaluation: \1 Gatekeeper cases"),
    ("scale", r"RBAC, 10,000 users|1,000 route rules|group-by, 10,000 items", r"Evaluation: \g<0>"),
    ("scale", r"unique host, 10,000 ingresses", r"Evaluation: \g<0>"),
    ("server", r"POST /v1/data", r"\g<0>: requests a second"),
    ("server", r"POST /v1/data: p99", r"\g<0> latency"),
    ("server", r"DecideBatch of \d+", r"gRPC \g<0>"),
    ("server", r"DecideStream, (\d\d+) in flight on each", r"gRPC DecideStream, \1 in flight"),
    ("server", r"Decide", r"gRPC Decide, a call for each decision"),
    ("admission", r"(\d+ templates): p99", r"Admission, \1: p99 latency"),
    ("memory", r"(100 MB of data): settled", r"Memory, \1"),
]
WIDTH, LEFT, RIGHT, TOP, ROW, BOTTOM = 760, 330, 690, 64, 26, 36
INK, FAINT, GRID, AHEAD, BEHIND = "#1f2328", "#59636e", "#d8dee4", "#1f6feb", "#bc4c00"


def headlines(results):
    return [
        (found.expand(label), result["ratio"])
        for suite, pattern, label in HEADLINES
        for result in results
        if result["suite"] == suite and (found := re.fullmatch(pattern, result["work"]))
    ]


def draw(bars):
    """The scale is logarithmic, and each bar starts at 1, where the two are level."""
    powers = [0, *(log10(ratio) for _, ratio in bars)]
    low, high = min(powers) - 0.1, ceil(max(powers) + 1e-9)
    floor_y = TOP + ROW * len(bars)

    def x_of(ratio):
        return round(LEFT + (log10(ratio) - low) / (high - low) * (RIGHT - LEFT), 1)

    parts = [
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        _text(16, 28, "How many times better Regate does than OPA", 'font-weight="600"'),
        _text(16, 46, "One core each. The scale is logarithmic.", fill=FAINT),
    ]
    for power in range(floor(low) + 1, high + 1):
        x, colour = x_of(10**power), GRID if power else INK
        parts.append(f'<path d="M{x} {TOP - 4}V{floor_y + 4}" stroke="{colour}"/>')
        label = f"{10**power:,g}x" if power else "OPA"
        parts.append(_text(x, floor_y + 20, label, 'text-anchor="middle"', FAINT))
    for row, (label, ratio) in enumerate(bars):
        y, (start, end) = TOP + ROW * row + 17, sorted([x_of(1), x_of(ratio)])
        colour = AHEAD if ratio >= 1 else BEHIND
        parts += [
            _text(LEFT - 8, y, label, 'text-anchor="end"'),
            f'<path d="M{start} {y - 4}H{end}" stroke="{colour}" stroke-width="16"/>',
            _text(end + 6, y, f"{ratio:,.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}x"),
        ]
    box = f'width="{WIDTH}" viewBox="0 0 {WIDTH} {floor_y + BOTTOM}"'
    font = 'font-family="system-ui, sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {box} {font}>', *parts, "</svg>\n"])


def _text(x, y, text, attributes='text-anchor="start"', fill=INK):
    return f'<text x="{x:g}" y="{y}" fill="{fill}" {attributes}>{escape(text)}</text>'


@click.command()
@click.argument("results", type=click.File())
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
def main(results, out):
    """Draw the RESULTS of `python -m benchmarks --json` in the SVG file OUT."""
    try:
        bars = headlines(json.load(results))
    except (ValueError, KeyError, TypeError):
        raise click.ClickException(f"{results.name} is not what --json writes") from None
    if not bars:
        raise click.ClickException(f"{results.name} has no headline result")
    out.write_text(draw(bars))


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.chart")
