"""Compare translated CEL with its Rego on random templates, in a real API server."""

import gc
import sys
import time

import click

from tests.differential.translations.comparison import Comparison
from tests.support.cluster import Cluster
from tests.support.translations import Policies


@click.command(help=__doc__)
@click.option("--rounds", default=10, show_default=True, help=f"Of {Policies.MOST} templates each.")
@click.option("--seed", default=0, show_default=True)
@click.option("--first", default=0, show_default=True, help="The number of the first round.")
@click.option("--shrink", default=5, show_default=True, help="How many differences to shrink.")
def main(rounds, seed, first, shrink):
    gc.freeze()  # or each compile would have the collector walk every imported module
    started, differences = time.monotonic(), 0
    with Cluster() as cluster:
        comparison = Comparison(cluster)
        for number in range(first, first + rounds):
            for found in comparison.round(seed, number, Policies.MOST):
                differences += 1
                click.echo(f"## --seed {seed} --first {number} --rounds 1")
                click.echo(f"{comparison.shrink(found) if differences <= shrink else found}\n")
    click.echo(f"{comparison.programs.total()} templates in {time.monotonic() - started:.0f} s")
    for title in ("programs", "refusals", "verdicts"):
        counts = getattr(comparison, title).most_common(12)
        click.echo(f"{title}: {'; '.join(f'{n} {kind}' for kind, n in counts)}")
    click.echo(f"differences: {differences}")
    sys.exit(1 if differences else 0)


if __name__ == "__main__":
    main()
