"""Finds the tests in a body that a rule index can make in its stead."""

import re
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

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
    Root,
    RuleLink,
    Step,
)
from regate.rego.values import Value, from_key

_SCALARS = (str, int, float, type(None))
_MOST_ALTERNATIVES = 16
_GLOB_PREFIX = re.compile(r"[\w/:.@ -]*", re.ASCII)
# Literal characters after `^`, except a last one that a quantifier makes optional. It can
# do so from behind flags or an empty quotation.
_REGEX_PREFIX = re.compile(r"\^((?:[\w/:@ -](?![*?{]|\(\?|\\Q))*)[^|]*", re.ASCII)


class Probe(NamedTuple):
    """A place to look at: a path below the input, an argument or a rule's value."""

    origin: Operand
    keys: tuple[str | int, ...]


class Guard(NamedTuple):
    """The body fails unless the probe has one of the values or, if `is_prefix`, starts with it."""

    probe: Probe
    values: Sequence[Value]
    is_prefix: bool = False


def guards_of(
    body: list[Step], context: Local, given: Sequence[Local], acting: Set[Path]
) -> list[Guard]:
    """An index reads its probes before any body runs, so no `acting` rule can be one."""
    if prints(body):
        return []
    probes: dict[Operand, Probe] = {each: Probe(each, ()) for each in given}
    probes[Root(context, "input")] = Probe(Root(context, "input"), ())
    made: dict[Operand, Apply | Build] = {}
    guards: list[Guard] = []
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
                        guards += _equality(probes[one], made.get(other, other))
            case Holds() if silent and isinstance(call := made.get(step.operand), Apply):
                guards += _call(call, probes)
        silent = silent and is_silent(step)
    return guards


def _equality(probe: Probe, other: Operand | Apply | Build) -> Iterator[Guard]:
    items: Sequence[Operand] = ()
    if isinstance(other, Build) and other.kind is list:
        items = other.items
    elif isinstance(other, Const) and type(other.value) is list:
        items = [Const(item) for item in other.value[:_MOST_ALTERNATIVES]]
    elif isinstance(other, Const) and isinstance(other.value, _SCALARS):
        yield Guard(probe, [other.value])
    for index, item in enumerate(items):
        yield from _equality(Probe(probe.origin, (*probe.keys, index)), item)


def _call(call: Apply, probes: dict[Operand, Probe]) -> list[Guard]:
    match call.builtin.name, call.args:
        case "internal.member_2", (item, Const(value=frozenset(keys))) if item in probes:
            values = [from_key(key) for key in keys]
            few = len(values) <= _MOST_ALTERNATIVES and all(isinstance(v, _SCALARS) for v in values)
            return [Guard(probes[item], values)] if few else []
        case "startswith", (text, Const(value=str(prefix))):
            pass
        case "glob.match", (Const(value=str(pattern)), _, text):
            prefix = found[0] if (found := _GLOB_PREFIX.match(pattern)) else ""
        case "regex.match", (Const(value=str(pattern)), text):
            prefix = found[1] if (found := _REGEX_PREFIX.fullmatch(pattern)) else ""
        case _:
            return []
    return [Guard(probes[text], [prefix], is_prefix=True)] if prefix and text in probes else []
