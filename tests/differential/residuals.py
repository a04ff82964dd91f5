"""Compare residuals with direct evaluation on random programs.

For a longer run: `python -m tests.differential.residuals --programs 2000 --seed 1`.
"""

import random
import sys
from collections import Counter

import click

from regate import UNDEFINED, Policy, RegoError
from regate.rego.errors import EVAL_LIMIT_ERROR
from regate.rego.runtime.context import Options
from tests.differential.documents import DATABASE, INPUT
from tests.differential.programs import generate
from tests.support.corpora import comparable
from tests.support.residuals import Leftover

_FIELDS = [
    *(f"input.{name}" for name in INPUT),
    *(f"data.db.{name}" for name in DATABASE),
    *("input.rec.id", "input.rec.tags", "input.obj.a", "data.db.users.a", "data.lib.ab"),
]
_SETTINGS = [{}, {}, {}, {"shallow_inlining": True}, {"disable_inlining": ["data.t.r0"]}]
_PATIENT = Options(timeout=120)


def disagreements(seed, number, counts, *, largest):
    """`counts` gains the kind of each answer. Residuals of over `largest` nodes are left out."""
    program, rng = generate(seed, number), random.Random(f"unknowns {seed}:{number}")
    try:
        policy = Policy.compile(program.sources(), program.data, rego_version=1, lazy=True)
    except RegoError:
        return
    for path in program.paths:
        query = f"x = data.{path.replace('/', '.')}"
        unknowns = rng.choice([["input"], ["input", "data.db"], *[rng.sample(_FIELDS, 7)] * 2])
        asked = {"unknowns": unknowns, "options": _PATIENT, **rng.choice(_SETTINGS)}
        leftover = None
        for input in program.inputs:
            known, hidden = _split({"input": input, "data": program.data}, unknowns)
            partly, given = policy.with_data(known["data"]), known.get("input", UNDEFINED)
            try:
                if leftover is None or "input" not in unknowns:
                    if _size(partly, query, given, unknowns) > largest:
                        counts["too large"] += 1
                        break
                    leftover = Leftover(partly, query, given, hidden.get("data"), **asked)
                actual = _answer(leftover.query, hidden.get("input", {}))
            except RegoError as error:
                actual = _failure(error)
            expected = _answer(policy.query, query, input)
            counts[expected if type(expected) is str else "value" if expected else "undefined"] += 1
            if actual != expected:
                sources = "\n".join(program.sources().values())
                yield (
                    f"{sources}\n# {query}, with {asked}\n# {known}\n# {hidden}\n{leftover}\n"
                    f"# direct: {expected}\n# residual: {actual}"
                )
                break


def _size(policy, query, input, unknowns):
    try:
        residual = policy.partial(query, input, unknowns=unknowns, options=_PATIENT)
    except RegoError as error:
        return float("inf") if error.code == EVAL_LIMIT_ERROR else 0
    return residual.condition.size + sum(each.size for each in residual.solutions)


def _split(documents, unknowns):
    """Two copies: one that lacks the unknowns, and one that has nothing else."""
    known, hidden = _copy(documents), {}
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


def _copy(value):
    """Unlike `deepcopy`, it shares no object between two places, as random documents can."""
    return {key: _copy(item) for key, item in value.items()} if type(value) is dict else value


def _answer(query, *arguments):
    try:
        values = [comparable(bindings["x"]) for bindings in query(*arguments)]
    except RegoError as error:
        return _failure(error)
    return [value for index, value in enumerate(values) if value not in values[:index]]


def _failure(error):
    return error.code if error.code.startswith("eval_") else str(error)


@click.command(help="Compare residuals with direct evaluation, on random policies and inputs.")
@click.option("--programs", default=1000, show_default=True, help="How many to generate.")
@click.option("--seed", default=0, show_default=True)
@click.option("--first", default=0, show_default=True, help="The number of the first program.")
@click.option("--largest", default=5000, show_default=True, help="Of the residuals, in nodes.")
def main(programs, seed, first, largest):
    counts, found = Counter(), 0
    for number in range(first, first + programs):
        for disagreement in disagreements(seed, number, counts, largest=largest):
            click.echo(f"## --seed {seed} --first {number} --programs 1\n{disagreement}\n")
            found += 1
    click.echo(f"answers: {', '.join(f'{n} {kind}' for kind, n in counts.most_common())}")
    click.echo(f"disagreements: {found}")
    sys.exit(1 if found else 0)


if __name__ == "__main__":
    main()
