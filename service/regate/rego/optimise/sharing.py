"""Looks nothing up twice on the way through a body."""

from regate.rego import ir
from regate.rego.ir.walk import renaming

_LONGEST = 12  # in keys, of a path whose beginnings are looked for


def share_lookups(procedure: ir.Procedure) -> None:
    for body in procedure.result.bodies:
        _share(body, {}, {})


def _share(
    body: list[ir.Step], known: dict[object, ir.Local], same: dict[ir.Local, ir.Operand]
) -> None:
    kept, learnt = [], []
    for step in body:
        if same:
            step.rename(renaming(same))
        if type(step) is ir.Lookup:
            question = (step.source, step.stored, *map(_identity, step.keys))
            if question in known:
                same[step.target] = known[question]
                continue
            known[question] = step.target
            learnt.append(question)
        for inner in step.bodies:
            _share(inner, known, same)
        kept.append(step)
    body[:] = kept
    for question in learnt:
        del known[question]


def shorten_paths(body: list[ir.Step], known: dict[tuple[object, ...], ir.Local]) -> None:
    """After `a := input.x.y`, `input.x.y.z` is `a.z`. It runs last, as indexes read whole paths."""
    learnt = []
    for step in body:
        if type(step) is ir.Lookup and not step.prefix and not step.stored:
            if not (0 < len(step.keys) <= _LONGEST and ir.is_name(step.keys[0])):
                continue
            path = (step.source, *map(_identity, step.keys))
            for length in range(len(path) - 1, 1, -1):
                if start := known.get(path[:length]):
                    step.source, step.keys = start, step.keys[length - 1 :]
                    break
            if known.setdefault(path, step.target) is step.target:
                learnt.append(path)
        for inner in step.bodies:
            shorten_paths(inner, known)
    for path in learnt:
        del known[path]


def _identity(key: ir.Operand) -> object:
    return key.value if type(key) is ir.Const and type(key.value) in (str, int) else key
