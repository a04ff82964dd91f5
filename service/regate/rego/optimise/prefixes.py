"""Follows once, on entry, a path into the input with which several lookups begin."""

from collections import Counter

from regate.rego import ir

# A prefix is followed even if no body comes to use it, so only a few are.
_MOST = 3
_LEAST_SAVED = 2
_LONGEST = 8

Names = tuple[str, ...]


def share_prefixes(procedure: ir.Procedure) -> None:
    lookups = _input_lookups([procedure.result], ir.Root(procedure.context, "input"), 1)
    if len(lookups) < 2:
        return
    uses = Counter(lookups)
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
        procedure.prefixes.append(prefix := ir.Prefix(best))
        for lookup, names in list(paths.items()):
            if len(names) > len(best) and names[: len(best)] == best:
                lookup.prefix = prefix
                del paths[lookup]


def _input_lookups(body: list[ir.Step], input: ir.Root, times: int) -> list[ir.Lookup]:
    """One within a loop comes twice."""
    found = []
    for step in body:
        if type(step) is ir.Scan:
            times = 2
        elif type(step) is ir.Lookup:
            if step.source == input and step.keys and ir.is_name(step.keys[0]):
                found += [step] * times
        else:
            for inner in step.bodies:
                found += _input_lookups(inner, input, times)
    return found


def _names(lookup: ir.Lookup) -> Names:
    return tuple(key.value for key in lookup.keys if isinstance(key, ir.Const))
