"""Compare residuals with direct evaluation on random programs.

For a longer run: `python -m tests.differential.residuals --programs 5000`.
"""

import random
import sys
from collections import Counter
from copy import deepcopy

import click

from regate import Policy, RegoError
from tests.differential.documents import DATABASE, INPUT
from tests.differential.programs import generate
from tests.support.corpora import comparable
from tests.support.residuals import Leftover

_FIELDS = [
    *(f"input.{name}" for name in INPUT),
    *(f"data.db.{name}" for name in DATABASE),
    *("input.rec.id", "input.rec.tags", "input.obj.a", "data.db.users.a", "data.lib.ab"),
]


def disagreements(seed, number, counts):
    """`counts` gains the kind of each answer that was compared."""
    program, rng = generate(seed, number), random.Random(f"unknowns {seed}:{number}")
    try:
        policy = Policy.compile(program.sources(), program.data, rego_version=1)
    except RegoError:
        return
    for path in program.paths:
        query = f"x = data.{path.replace('/', '.')}"
        unknowns = rng.choice([["input"], ["input", "data.db"], *[rng.sample(_FIELDS, 7)] * 2])
        settings = rng.choice(
            [{}, {}, {}, {"shallow_inlining": True}, {"disable_inlining": ["data.t.r0"]}]
        )
        leftover = None
        for input in program.inputs:
            documents = {"input": input, "data": program.data}
            known, hidden = _split(documents, unknowns)
            expected = _answer(policy.query, query, input)
            try:
                if leftover is None or "input" not in unknowns:
                    partly = policy.with_data(known["data"])
                    residual = partly.partial(
                        query, known.get("input"), unknowns=unknowns, **settings
                    )
                    leftover = Leftover(residual, hidden.get("data"), lazy=True, optimize=False)
                actual = _answer(leftover.query, hidden.get("input", {}))
            except RegoError as error:
                actual = error.code if error.code.startswith("eval_") else str(error)
            counts["value" if type(expected) is list and expected else str(expected)] += 1
            if actual != expected:
                sources = "\n".join(program.sources().values())
                yield (
                    f"{sources}\n# {query}, with {unknowns} unknown {settings}\n# {documents}\n"
                    f"{leftover}\n# direct: {expected}\n# residual: {actual}"
                )
                break


def _split(documents, unknowns):
    """Two copies: one that lacks the unknowns, and one that has nothing else."""
    known, hidden = deepcopy(documents), {}
    for path in sorted(each.split(".") for each in unknowns):
        source, target = known, hidden
        for depth, name in enumerate(path):
            if name not in source:
                break
            if depth == len(path) - 1:
                target[name] = source.pop(name)
            elif type(source[name]) is not dict:  # then all of it counts as unknown
                target[name] = source[name]
                break
            else:
                source, target = source[name], target.setdefault(name, {})
    return known, hidden


def _answer(query, *arguments):
    try:
        values = [comparable(bindings["x"]) for bindings in query(*arguments)]
    except RegoError as error:
        return error.code if error.code.startswith("eval_") else str(error)
    return [value for index, value in enumerate(values) if value not in values[:index]]


@click.command(help="Compare residuals with direct evaluation, on random policies and inputs.")
@click.option("--programs", default=1000, show_default=True, help="How many to generate.")
@click.option("--seed", default=0, show_default=True)
@click.option("--first", default=0, show_default=True, help="The number of the first program.")
def main(programs, seed, first):
    counts, found = Counter(), 0
    for number in range(first, first + programs):
        for disagreement in disagreements(seed, number, counts):
            click.echo(f"## --seed {seed} --first {number} --programs 1\n{disagreement}\n")
            found += 1
    click.echo(f"answers: {dict(counts)}\ndisagreements: {found}")
    sys.exit(1 if found else 0)


if __name__ == "__main__":
    main()
