"""Gives one function to the definitions of a rule that differ only in their constants.

A thousand routes are then one piece of code, which is compiled once.
"""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any, get_args

from regate.rego import ir
from regate.rego.ir.walk import substitute
from regate.rego.location import Location

_COMPOUND = frozenset({ir.Procedure, ir.Prefix, *get_args(ir.Step)})


def share_code(parts: ir.PartsLink) -> None:
    alike: dict[Hashable, list[int]] = defaultdict(list)
    constants = []
    for number, part in enumerate(parts.procedures):
        outline = _Outline()
        alike[outline.of(part)].append(number)
        constants.append([each for each in outline.numbers if type(each) is ir.Const])
    strings: dict[str, str] = {}  # equal ones become one object
    for first, *others in alike.values():
        if not others:
            continue
        rows = [constants[number] for number in (first, *others)]
        varying = [at for at, column in enumerate(zip(*rows, strict=True)) if _varies(column)]
        for number, row in zip((first, *others), rows, strict=True):
            values = (row[at].value for at in varying)
            shared = (strings.setdefault(v, v) if type(v) is str else v for v in values)
            parts.variants[number] = ir.Variant(first, tuple(shared))
        _make_parameters(parts.procedures[first], [rows[0][at] for at in varying])


def _varies(column: tuple[ir.Const, ...]) -> bool:
    first = _exactly(column[0].value)
    return any(_exactly(each.value) != first for each in column)


def _make_parameters(part: ir.Procedure, constants: list[ir.Const]) -> None:
    parameters = {each: ir.Local("constant", frozenset({type(each.value)})) for each in constants}
    substitute([part.result], parameters)
    part.params += tuple(parameters.values())


class _Outline:
    """All of a plan but its constants and its place in the source, with its locals numbered."""

    def __init__(self) -> None:
        self.numbers: dict[ir.Local | ir.Const, int] = {}

    def of(self, part: Any) -> Any:
        kind = type(part)
        if kind is Location:
            return None
        if kind is ir.Local:
            return self.numbers.setdefault(part, len(self.numbers)), part.types
        if kind is ir.Const:
            number, value = self.numbers.setdefault(part, len(self.numbers)), part.value
            return number, value if type(value) is bool else type(value)
        if kind is ir.Root:
            return self.of(part.context), part.name
        if kind is tuple or kind is list:
            return tuple(map(self.of, part))
        if kind in _COMPOUND:
            fixed = self._fixed(part)
            return kind, fixed, *[self.of(getattr(part, name)) for name in kind.__match_args__]
        return part

    def _fixed(self, step: Any) -> Hashable:
        """What the step's code is written around, so that it cannot be a parameter."""
        if type(step) is ir.Lookup:
            return tuple(_exactly(key.value) for key in step.keys if type(key) is ir.Const)
        if type(step) is ir.Collect and step.kind in ("single", "object"):
            return step  # its conflict names a line
        return None


def _exactly(value: object) -> Hashable:
    return (value,) if type(value) is str or type(value) is int else id(value)
