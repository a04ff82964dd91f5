"""Finds the tests in a body that a rule index can make in its stead."""

import re
from collections.abc import Collection, Iterator, Sequence, Set
from typing import TypeAlias

from regate.rego.analysis.tree import Path
from regate.rego.optimise.plans import is_silent, prints
from regate.rego.planning.steps import (
    Apply,
    Build,
    Const,
    Equal,
    Holds,
    Invoke,
    Local,
    Lookup,
    Operand,
    Probe,
    Question,
    Root,
    RuleLink,
    Step,
)
from regate.rego.values import from_key, to_key

_SCALARS = (str, int, float, type(None))
_MOST_ALTERNATIVES = 16
_GLOB_PREFIX = re.compile(r"[\w/:.@ -]*", re.ASCII)
# Text and lone stars, perhaps with `**` at the end. No star then spans a delimiter before that.
_SEGMENTED_GLOB = re.compile(r"(?:[\w/:.@ -]|\*(?!\*))*+(?:\*\*)?", re.ASCII)
# Literal characters after `^`, except a last one that a quantifier makes optional. It can
# do so from behind flags or an empty quotation.
_REGEX_PREFIX = re.compile(r"\^((?:[\w/:@ -](?![*?{]|\(\?|\\Q))*)[^|]*", re.ASCII)


# The body fails unless each question has one of these answers, given as keys.
Guards: TypeAlias = dict[Question, Collection[object]]


def guards_of(
    body: list[Step], context: Local, given: Sequence[Local], acting: Set[Path]
) -> Guards:
    """An index reads its probes before any body runs, so no `acting` rule can be one."""
    if prints(body):
        return {}
    probes: dict[Operand, Probe] = {each: Probe(each, ()) for each in given}
    probes[Root(context, "input")] = Probe(Root(context, "input"), ())
    made: dict[Operand, Apply | Build] = {}
    guards: Guards = {}
    # OPA's index skips a body on an equality, conflicts and all. On other tests it does not.
    silent = True
    for step in body:
        match step:
            case Lookup() if step.source in probes:
                keys = [key.value for key in step.keys if isinstance(key, Const)]
                if len(keys) == len(step.keys) and all(type(key) in (str, int) for key in keys):
                    origin, above = probes[step.source]
                    probes[step.target] = Probe(origin, (*above, *keys))
            case Invoke(function=RuleLink(path=path), args=(only,)) if only is context:
                if path in acting:
                    silent = False
                    continue
                probes[step.target] = Probe(step.function, ())
                continue
            case Apply() | Build():
                made[step.target] = step
            case Equal():
                for one, other in ((step.left, step.right), (step.right, step.left)):
                    if one in probes and (silent or not isinstance(probes[one].origin, RuleLink)):
                        guards.update(_equality(probes[one], made.get(other, other)))
            case Holds() if silent and isinstance(call := made.get(step.operand), Apply):
                guards |= _call(call, probes)
        silent = silent and is_silent(step)
    return guards


def _equality(
    probe: Probe, other: Operand | Apply | Build
) -> Iterator[tuple[Question, list[object]]]:
    items: Sequence[Operand] = ()
    if isinstance(other, Build) and other.kind is list:
        items = other.items
    elif isinstance(other, Const) and type(other.value) is list:
        items = [Const(item) for item in other.value[:_MOST_ALTERNATIVES]]
    elif isinstance(other, Const) and isinstance(other.value, _SCALARS):
        yield Question(probe), [to_key(other.value)]
    for index, item in enumerate(items):
        yield from _equality(Probe(probe.origin, (*probe.keys, index)), item)


def _call(call: Apply, probes: dict[Operand, Probe]) -> Guards:
    match call.builtin.name, call.args:
        case "internal.member_2", (item, Const(value=frozenset(keys))) if item in probes:
            are_scalars = all(isinstance(from_key(key), _SCALARS) for key in keys)
            is_fit = are_scalars and len(keys) <= _MOST_ALTERNATIVES
            return {Question(probes[item]): keys} if is_fit else {}
        case "startswith", (text, Const(value=str(prefix))) if text in probes:
            return _prefix(probes[text], prefix)
        case "glob.match", (Const(value=str(pattern)), delimiters, text) if text in probes:
            found = _GLOB_PREFIX.match(pattern)
            by_segments = _segments(probes[text], pattern, delimiters)
            return by_segments or _prefix(probes[text], found[0] if found else "")
        case "regex.match", (Const(value=str(pattern)), text) if text in probes:
            found = _REGEX_PREFIX.fullmatch(pattern)
            return _prefix(probes[text], found[1] if found else "")
    return {}


def _prefix(probe: Probe, prefix: str) -> Guards:
    return {Question(probe, prefix_length=len(prefix)): [prefix]} if prefix else {}


def _segments(probe: Probe, pattern: str, delimiters: Operand) -> Guards:
    match delimiters:
        case Const(value=[]):
            delimiter = "."
        case Const(value=[str(delimiter)]) if len(delimiter) == 1 and delimiter != "*":
            pass
        case _:
            return {}
    segments = pattern.split(delimiter) if _SEGMENTED_GLOB.fullmatch(pattern) else []
    if any(segment.strip("*") and "*" in segment for segment in segments):
        return {}  # as in `/api/user7*`, where the prefix tells more
    return {
        Question(probe, segment=(delimiter, position)): [segment]
        for position, segment in enumerate(segments)
        if segment and "*" not in segment
    }
