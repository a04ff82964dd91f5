"""Compares coverage with `opa`'s on random programs: `python -m tests.differential.coverage`."""

import json
import random
import re
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.differential.programs import generate
from tests.support.commands import run_opa, run_regate
from tests.support.trees import write_tree

# The order of OPA's rule index can change from run to run.
_OPA_RUNS = 25
_STRING_OR_GAP = re.compile(r'\$?"(?:[^"\\]|\\.)*"|`[^`]*`|(:= |, |; |[(\[{]| (?=with ))')


def differences(ours, theirs):
    """Each line that only one of two reports has, as `(file, row, kind, whose)`."""
    mine, other = _lines(ours), _lines(theirs)
    return sorted((*line, "regate" if line in mine else "opa") for line in mine ^ other)


def _lines(report):
    return {
        (file, row, kind)
        for file, found in report["files"].items()
        for kind in ("covered", "not_covered")
        for span in found.get(kind, ())
        for row in range(span["start"]["row"], span["end"]["row"] + 1)
    }


def compare(*arguments):
    """The differences from the nearest of OPA's reports. None unless both pass every test."""
    ours, nearest = run_regate("test", "--coverage", "--no-compile-cache", *arguments), None
    for _ in range(_OPA_RUNS):
        if (theirs := run_opa("test", "--coverage", *arguments)).status:
            return None
        # The two can meet different conflicts, but measuring may not add one.
        if ours.status:
            assert run_regate("test", "--no-compile-cache", *arguments).status, ours.stderr
            return None
        found = differences(json.loads(ours.stdout), json.loads(theirs.stdout))
        nearest = found if nearest is None else min(nearest, found, key=len)
        if not nearest:
            break
    return nearest


def suite(seed, number):
    """The files of a program, spread over many lines, with tests that read some of its rules."""
    program, rng = generate(seed, number), random.Random(f"{seed}:{number}")

    def spread(match):
        return f"{match[0].rstrip()}\n" if match[1] and rng.random() < 0.4 else match[0]

    files = {name: _STRING_OR_GAP.sub(spread, text) for name, text in program.sources().items()}
    tests = [
        f"test_{n} if [v | v := data.{path.replace('/', '.')}] with input as {json.dumps(input)}"
        for n, path in enumerate(program.paths[:-1])
        for input in [rng.choice(program.inputs)]
    ]
    source = "\n".join(["package tests", *tests])
    return files | {"data.json": json.dumps(program.data), "tests.rego": source}


@click.command(help="Compare test coverage with that of the opa on PATH, on random policies.")
@click.option("--programs", default=200, show_default=True, help="How many to generate.")
@click.option("--seed", default=0, show_default=True)
@click.option("--first", default=0, show_default=True, help="The number of the first program.")
def main(programs, seed, first):
    compared, disagreements = 0, 0
    for number in range(first, first + programs):
        files = suite(seed, number)
        with TemporaryDirectory() as folder, chdir(write_tree(Path(folder), files)):
            found = compare(".")
        compared += found is not None
        if found:
            disagreements += 1
            click.echo(f"## --seed {seed} --first {number} --programs 1")
            for file, row, kind, whose in found[:2]:
                click.echo(f"{file}:{row}: only {whose} has it as {kind}")
                for line in files[file].split("\n")[max(row - 3, 0) : row + 1]:
                    click.echo(f"    {line}")
    click.echo(f"compared: {compared}, disagreements: {disagreements}")
    sys.exit(1 if disagreements else 0)


if __name__ == "__main__":
    main()
