"""Follows once, on entry, a path into the input with which several lookups begin."""

from collections import Counter
from collections.abc import Iterator

from regate.rego.optimise.plans import inner_bodies
from regate.rego.planning.steps import Const, Lookup, Prefix, Procedure, Root, Scan, Step
from regate.rego.planning.writer import is_name

# A prefix is followed even if no body comes to use it, so only a few are.
_MOST = 3
_LEAST_SAVED = 2
_LONGEST = 8

Names = tuple[str, ...]


def share_prefixes(procedure: Procedure) -> None:
    uses = Counter(_input_lookups([procedure.result], Root(procedure.context, "input"), 1))
    paths = {lookup: _names(lookup) for lookup in uses}
    while paths and len(procedure.prefixes) < _MOST:
        counts = Counter[Names]()
        for lookup, names in paths.items():
            for length in range(1, min(len(names), _LONGEST + 1)):
                counts[names[:length]] += uses[lookup]
        saved = {names: len(names) * (count - 1) for names, count in counts.items()}
        best = max(saved, key=saved.__getitem__, default=())
        if saved.get(best, 0) < _LEAST_SAVED:
            return
        procedure.prefixes.append(prefix := Prefix(best))
        for lookup, names in list(paths.items()):
            if len(names) > len(best) and names[: len(best)] == best:
                lookup.prefix = prefix
                del paths[lookup]


def _input_lookups(body: list[Step], input: Root, times: int) -> Iterator[Lookup]:
    """One within a loop comes twice."""
    for step in body:
        if type(step) is Scan:
            times = 2
        elif type(step) is Lookup:
            if step.source == input and step.keys and is_name(step.keys[0]):
                yield from [step] * times
        else:
            for inner in inner_bodies(step):
                yield from _input_lookups(inner, input, times)


def _names(lookup: Lookup) -> Names:
    return tuple(key.value for key in lookup.keys if isinstance(key, Const))
