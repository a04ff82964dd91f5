"""Picks the definitions of a rule that can hold, by the string at one path of the input."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from regate.rego import ir
from regate.rego.analysis.tree import Path
from regate.rego.ir.walk import is_silent
from regate.rego.values import UNDEFINED, Value, type_name

_FEWEST = 8  # definitions that are worth an index


@dataclass(slots=True, eq=False)
class Index:
    lookup: ir.Lookup
    places: dict[str, list[int]]  # of the bodies that demand each string
    others: list[int]

    def candidates(self, found: Value) -> list[int]:
        is_string = found is not UNDEFINED and type_name(found) == "string"
        places = self.places.get(found) if is_string else None
        return sorted(places + self.others) if places else self.others


def index_of(bodies: Sequence[list[ir.Step]], context: ir.Local) -> Index | None:
    """By the path that tells most of them apart."""
    if len(bodies) < _FEWEST:
        return None
    indexes: dict[Path, Index] = {}
    for place, body in enumerate(bodies):
        for path, (lookup, wanted) in _demands(body, context).items():
            index = indexes.setdefault(path, Index(lookup, {}, []))
            index.places.setdefault(wanted, []).append(place)
    best = max(indexes.values(), key=lambda index: len(index.places), default=None)
    if best:
        indexed = {place for places in best.places.values() for place in places}
        best.others = [place for place in range(len(bodies)) if place not in indexed]
    return best


def _demands(body: list[ir.Step], context: ir.Local) -> dict[Path, tuple[ir.Lookup, str]]:
    """The tests such as `input.action == "read"` that come before anything that could show."""
    lookups: dict[ir.Operand, ir.Lookup] = {}
    demands = {}
    for step in takewhile(is_silent, body):
        if type(step) is ir.Lookup and step.source == ir.Root(context, "input"):
            if all(map(ir.is_name, step.keys)):
                lookups[step.target] = step
        elif type(step) is ir.Equal:
            for one, other in (step.left, step.right), (step.right, step.left):
                if one in lookups and type(other) is ir.Const and ir.is_name(other):
                    path = tuple([key.value for key in lookups[one].keys if type(key) is ir.Const])
                    demands[path] = lookups[one], other.value
    return demands
