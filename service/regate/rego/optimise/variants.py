"""Gives one function to the definitions of a rule that differ only in their constants.

A thousand routes are then one piece of code, which is compiled once.
"""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from regate.rego.location import Location
from regate.rego.optimise.plans import all_steps, part_links, substitute
from regate.rego.planning.steps import (
    Collect,
    Const,
    Local,
    Lookup,
    PartsLink,
    Prefix,
    Procedure,
    Root,
    Step,
    Variant,
)


def share_code(procedure: Procedure) -> None:
    for link in part_links(procedure):
        if isinstance(link, PartsLink):
            _share(link)


def _share(parts: PartsLink) -> None:
    alike: dict[Hashable, list[int]] = defaultdict(list)
    constants = []
    for number, part in enumerate(parts.procedures):
        outline = _Outline()
        alike[outline.of(part)].append(number)
        constants.append([each for each in outline.numbers if type(each) is Const])
    strings: dict[str, str] = {}  # equal ones become one object
    for first, *others in alike.values():
        if not others:
            continue
        rows = [constants[number] for number in (first, *others)]
        varying = [at for at, column in enumerate(zip(*rows, strict=True)) if _varies(column)]
        for number, row in zip((first, *others), rows, strict=True):
            values = (row[at].value for at in varying)
            shared = (strings.setdefault(v, v) if type(v) is str else v for v in values)
            parts.variants[number] = Variant(first, tuple(shared))
        _make_parameters(parts.procedures[first], [rows[0][at] for at in varying])


def _varies(column: tuple[Const, ...]) -> bool:
    first = _exactly(column[0].value)
    return any(_exactly(each.value) != first for each in column)


def _make_parameters(part: Procedure, constants: list[Const]) -> None:
    parameters = {each: Local("constant", frozenset({type(each.value)})) for each in constants}
    for step in all_steps([part.result]):
        substitute(step, parameters)
    part.params += tuple(parameters.values())


class _Outline:
    """All of a plan but its constants and its place in the source, with its locals numbered."""

    def __init__(self) -> None:
        self.numbers: dict[Local | Const, int] = {}

    def of(self, part: Any) -> Any:
        kind = type(part)
        if kind is Location:
            return None
        if kind is Local:
            return self.numbers.setdefault(part, len(self.numbers)), part.types
        if kind is Const:
            number, value = self.numbers.setdefault(part, len(self.numbers)), part.value
            return number, value if type(value) is bool else type(value)
        if kind is tuple or kind is list or kind is Root:
            return tuple(map(self.of, part))
        if kind is Procedure or kind is Prefix or isinstance(part, Step):
            fixed = self._fixed(part)
            return kind, fixed, *[self.of(getattr(part, name)) for name in kind.__slots__]
        return part

    def _fixed(self, step: Any) -> Hashable:
        """What the step's code is written around, so that it cannot be a parameter."""
        if type(step) is Lookup:
            return tuple(_exactly(key.value) for key in step.keys if type(key) is Const)
        if type(step) is Collect and step.kind in ("single", "object"):
            return step  # its conflict names a line
        return None


def _exactly(value: object) -> Hashable:
    return (value,) if type(value) is str or type(value) is int else id(value)
