"""What a filter's rules read of the input, beside its unknowns.

A part of a row that is neither given nor unknown is undefined. Under `not` that allows every row,
and in a mask rule it hides nothing. So each of these mistakes is looked for.
"""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from itertools import takewhile
from typing import TypeAlias

from regate.rego.analysis.pipeline import Analysis
from regate.rego.location import Location
from regate.rego.syntax.nodes import Constant, Ref, Term, Var
from regate.rego.syntax.tree import walk
from regate.rego.values import Value, to_key

Names: TypeAlias = tuple[str, ...]  # such as ("input", "docs", "owner")
Reads: TypeAlias = Mapping[Names, Location]


def input_reads(analysis: Analysis, keys: tuple[Value, ...]) -> Reads:
    """Of the rules that a document can reach, each as far as its steps are plain names."""
    root = analysis.tree.root
    node = root.find(map(to_key, keys))
    reached = analysis.reach(each.path for each in node.rule_nodes()) if node else ()
    reads: dict[Names, Location] = {}
    heads: set[int] = set()
    for term in walk(
        rule for path in sorted(reached, key=str) for rule in root.descend(path).rules
    ):
        match term:
            case Ref(head=Var(name="input") as head, path=steps):
                names = takewhile(lambda name: type(name) is str, map(_constant, steps))
                reads.setdefault(("input", *names), term.location)
                heads.add(id(head))
            case Var(name="input") if id(term) not in heads:
                reads.setdefault(("input",), term.location)
    return reads


def overlooked(reads: Reads, unknowns: Sequence[Names], tables: Sequence[str]) -> Reads:
    """What looks like a part of a row and is not unknown: another column, or another table."""
    others = {read: at for read, at in reads.items() if not is_within(read, unknowns)}
    names = list(dict.fromkeys(read[1] for read in reads if read[1:]))
    if not set(names).isdisjoint(tables):
        return {
            read[:3]: at
            for read, at in others.items()
            if read[2:] and read[1] in tables and not is_around(read, unknowns)
        }
    near = {name for table in tables for name in get_close_matches(table, names, 1, 0.8)}
    return {
        read[:2]: at for read, at in others.items() if tables and (read[2:] or near & {*read[1:]})
    }


def is_within(read: Names, unknowns: Sequence[Names]) -> bool:
    return any(read[: len(each)] == each for each in unknowns)


def is_around(read: Names, unknowns: Sequence[Names]) -> bool:
    return any(each[: len(read)] == read for each in unknowns)


def is_given(read: Names, input: Value) -> bool:
    for name in read[1:]:
        if not (isinstance(input, Mapping) and name in input):
            return False
        input = input[name]
    return True


def _constant(step: Term) -> Value:
    return step.value if type(step) is Constant else None
