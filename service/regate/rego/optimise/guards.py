"""Finds the tests in a body that a rule index can make in its stead."""

import re
from collections.abc import Collection, Iterator, Sequence, Set
from typing import TypeAlias

from regate.rego import ir
from regate.rego.analysis.tree import Path
from regate.rego.ir.walk import is_silent, prints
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
Guards: TypeAlias = dict[ir.Question, Collection[object]]


def guards_of(
    body: list[ir.Step], context: ir.Local, given: Sequence[ir.Local], acting: Set[Path]
) -> Guards:
    """An index reads its probes before any body runs, so no `acting` rule can be one."""
    if prints(body):
        return {}
    probes: dict[ir.Operand, ir.Probe] = {each: ir.Probe(each, ()) for each in given}
    probes[ir.Root(context, "input")] = ir.Probe(ir.Root(context, "input"), ())
    made: dict[ir.Operand, ir.Apply | ir.Build] = {}
    guards: Guards = {}
    # OPA's index skips a body on an equality, conflicts and all. On other tests it does not.
    silent = True
    for step in body:
        match step:
            case ir.Lookup() if step.source in probes:
                keys = [key.value for key in step.keys if isinstance(key, ir.Const)]
                if len(keys) == len(step.keys) and all(type(key) in (str, int) for key in keys):
                    above = probes[step.source]
                    probes[step.target] = ir.Probe(above.origin, (*above.keys, *keys))
            case ir.Invoke(function=ir.RuleLink(path=path), args=(only,)) if only is context:
                if path in acting:
                    silent = False
                    continue
                probes[step.target] = ir.Probe(step.function, ())
                continue
            case ir.Apply() | ir.Build():
                made[step.target] = step
            case ir.Equal():
                for one, other in ((step.left, step.right), (step.right, step.left)):
                    if one in probes and (
                        silent or not isinstance(probes[one].origin, ir.RuleLink)
                    ):
                        guards.update(_equality(probes[one], made.get(other, other)))
            case ir.Holds() if silent and isinstance(call := made.get(step.operand), ir.Apply):
                guards |= _call(call, probes)
        silent = silent and is_silent(step)
    return guards


def _equality(
    probe: ir.Probe, other: ir.Operand | ir.Apply | ir.Build
) -> Iterator[tuple[ir.Question, list[object]]]:
    items: Sequence[ir.Operand] = ()
    if isinstance(other, ir.Build) and other.kind is list:
        items = other.items
    elif isinstance(other, ir.Const) and type(other.value) is list:
        items = [ir.Const(item) for item in other.value[:_MOST_ALTERNATIVES]]
    elif isinstance(other, ir.Const) and isinstance(other.value, _SCALARS):
        yield ir.Question(probe), [to_key(other.value)]
    for index, item in enumerate(items):
        yield from _equality(ir.Probe(probe.origin, (*probe.keys, index)), item)


def _call(call: ir.Apply, probes: dict[ir.Operand, ir.Probe]) -> Guards:
    match call.builtin.name, call.args:
        case "internal.member_2", (item, ir.Const(value=frozenset(keys))) if item in probes:
            are_scalars = all(isinstance(from_key(key), _SCALARS) for key in keys)
            is_fit = are_scalars and len(keys) <= _MOST_ALTERNATIVES
            return {ir.Question(probes[item]): keys} if is_fit else {}
        case "startswith", (text, ir.Const(value=str(prefix))) if text in probes:
            return _prefix(probes[text], prefix)
        case "glob.match", (ir.Const(value=str(pattern)), delimiters, text) if text in probes:
            found = _GLOB_PREFIX.match(pattern)
            by_segments = _segments(probes[text], pattern, delimiters)
            return by_segments or _prefix(probes[text], found[0] if found else "")
        case "regex.match", (ir.Const(value=str(pattern)), text) if text in probes:
            found = _REGEX_PREFIX.fullmatch(pattern)
            return _prefix(probes[text], found[1] if found else "")
    return {}


def _prefix(probe: ir.Probe, prefix: str) -> Guards:
    return {ir.Question(probe, prefix_length=len(prefix)): [prefix]} if prefix else {}


def _segments(probe: ir.Probe, pattern: str, delimiters: ir.Operand) -> Guards:
    match delimiters:
        case ir.Const(value=[]):
            delimiter = "."
        case ir.Const(value=[str(delimiter)]) if len(delimiter) == 1 and delimiter != "*":
            pass
        case _:
            return {}
    segments = pattern.split(delimiter) if _SEGMENTED_GLOB.fullmatch(pattern) else []
    if any(segment.strip("*") and "*" in segment for segment in segments):
        return {}  # as in `/api/user7*`, where the prefix tells more
    return {
        ir.Question(probe, segment=(delimiter, position)): [segment]
        for position, segment in enumerate(segments)
        if segment and "*" not in segment
    }
