"""Compare Regate with the real `opa` on random programs: `python -m tests.differential`."""

import gc
import shutil
import sys
import time
from tempfile import TemporaryDirectory

import click

from regate.cache import Cache
from tests.differential.comparison import Comparison
from tests.differential.engines import MODES, Opa
from tests.differential.programs import generate


@click.command(help="Compare Regate with the opa on PATH, on random policies and inputs.")
@click.option("--programs", default=1000, show_default=True, help="How many to generate.")
@click.option("--seed", default=0, show_default=True)
@click.option("--first", default=0, show_default=True, help="The number of the first program.")
@click.option("--shrink", default=20, show_default=True, help="How many disagreements to shrink.")
@click.option("--optimised-only", is_flag=True, help="Leave out the run without the optimiser.")
def main(programs, seed, first, shrink, optimised_only):
    executable = shutil.which("opa")
    if executable is None:
        raise click.ClickException("opa is not on PATH")
    gc.freeze()  # or each compile would have the collector walk every imported module
    started, disagreements = time.monotonic(), 0
    with Opa(executable) as opa, TemporaryDirectory() as folder:
        comparison = Comparison(opa, Cache(folder), MODES[:2] if optimised_only else MODES)
        for number in range(first, first + programs):
            if found := comparison.check(generate(seed, number)):
                disagreements += 1
                click.echo(f"## --seed {seed} --first {number} --programs 1")
                if disagreements <= shrink:
                    click.echo(f"{comparison.shrink(found)}\n")
                else:
                    click.echo(f"# OPA: {found.expected!s:.150}\n# Regate: {found.actual!s:.150}\n")
    click.echo(f"{programs} programs in {time.monotonic() - started:.0f} s")
    for title, counts in (("programs", comparison.programs), ("answers", comparison.answers)):
        click.echo(f"{title}: {', '.join(f'{n} {kind}' for kind, n in counts.most_common())}")
    click.echo(f"disagreements: {disagreements}")
    sys.exit(1 if disagreements else 0)


if __name__ == "__main__":
    main()
