"""`python -m benchmarks [SUITE...]`. Each suite is a module of `benchmarks.suites`."""

import json
import shutil
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import click

from benchmarks import suites
from benchmarks.report import HEADER, machine

SUITES = [module.name for module in iter_modules(suites.__path__)]


@click.command()
@click.argument("names", metavar="[SUITE]...", nargs=-1, type=click.Choice(SUITES))
@click.option("--quick", is_flag=True, help="Fewer cases and shorter runs.")
@click.option("--json", "record", type=click.Path(path_type=Path), help="Also write results here.")
def main(names, quick, record):
    """Print how many times better than its peer Regate does. Above 1 is better."""
    if not shutil.which("opa"):
        raise click.ClickException("opa is not on PATH: run `make tools`")
    click.echo(machine())
    results = []
    for name in names or SUITES:
        suite = import_module(f"{suites.__name__}.{name}")
        click.echo(f"\n{name}: {suite.__doc__.splitlines()[0]}\n{HEADER}")
        for result in suite.run(quick):
            click.echo(result)
            results.append({"suite": name, **asdict(result)})
    if record:
        record.write_text(json.dumps(results, indent=1) + "\n")


main(prog_name="python -m benchmarks")
