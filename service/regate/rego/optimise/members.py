"""Finds the partial sets whose members are plain JSON that nothing else holds.

As a decision's answer, such members need no copy. If they all have one shape, as violations do,
they can also be sorted by their strings alone.
"""

from collections import Counter
from itertools import chain, takewhile

from regate.rego import ir
from regate.rego.ir.walk import all_steps, locals_read
from regate.rego.optimise.inference import infer_types
from regate.rego.units import Members
from regate.rego.values import Value
from regate.rego.values.model import SCALAR_TYPES

_LARGEST_CONSTANT = 4  # in items, of one that is built for each member instead of copied


def describe_members(procedure: ir.Procedure) -> Members:
    """For the procedure that lists a set. It may rewrite how the members are built."""
    infer_types(steps := all_steps([procedure.result]))  # again, as calls have been inlined
    readers = Counter[ir.Operand](locals_read(steps))
    members = [_Member(body, readers) for body in procedure.result.bodies]
    if not all(member.is_plain(member.emit.operands()[0]) for member in members):
        return Members()
    for member in members:
        member.build_constants(member.emit)
    first, *others = [member.fields() for member in members]
    if first is None or any(fields != first for fields in others):
        return Members(are_plain=True)
    names = sorted(name for name, kind in first.items() if kind is str)
    return Members(are_plain=True, sorted_by=tuple(names))


class _Member:
    """What one body emits."""

    def __init__(self, body: list[ir.Step], readers: Counter[ir.Operand]) -> None:
        self._body, self.emit = body, body[-1]
        # A collection that is built before the last loop, or is used twice, is shared.
        last = takewhile(lambda step: type(step) is not ir.Scan, reversed(body))
        self._builds: dict[ir.Operand, ir.Build] = {
            step.target: step
            for step in last
            if type(step) is ir.Build and readers[step.target] == 1
        }

    def is_plain(self, operand: ir.Operand) -> bool:
        if (types := ir.types_of(operand)) and types <= SCALAR_TYPES:
            return True
        if type(operand) is ir.Const:
            return _is_small(operand.value)
        if not (build := self._builds.get(operand)) or build.kind is frozenset:
            return False
        has_names = build.kind is list or all(map(ir.is_name, build.items[::2]))
        return has_names and all(map(self.is_plain, build.items))

    def build_constants(self, step: ir.Step) -> None:
        """Or a caller who changed an answer would change the policy."""

        def built(operand: ir.Operand) -> ir.Operand:
            if operand in self._builds:
                self.build_constants(self._builds[operand])
            elif type(operand) is ir.Const and (kind := type(operand.value)) not in SCALAR_TYPES:
                items = tuple(map(ir.Const, _parts(operand.value)))
                build = ir.Build(step.location, ir.Local(types=frozenset({kind})), kind, items)
                self._body.insert(self._body.index(step), build)
                self._builds[build.target] = build
                return built(build.target)
            return operand

        step.rename(built)

    def fields(self) -> dict[str, type] | None:
        """The type of each, if the member is an object of strings and empty collections."""
        build = self._builds.get(self.emit.operands()[0])
        if not build or build.kind is not dict:
            return None
        fields: dict[str, type] = {}
        for name, item in zip(build.items[::2], build.items[1::2], strict=True):
            assert type(name) is ir.Const
            if (inner := self._builds.get(item)) and not inner.items:
                fields[name.value] = inner.kind
            elif ir.is_always(str, item):
                fields[name.value] = str
            else:
                return None
        return fields


def _parts(collection: Value) -> list[Value]:
    return list(chain(*collection.items())) if type(collection) is dict else collection


def _is_small(value: Value) -> bool:
    """Whether it is plain JSON of a few scalars and empty collections."""
    if not (type(value) is list or (type(value) is dict and {*map(type, value)} <= {str})):
        return False
    return len(value) <= _LARGEST_CONSTANT and all(
        type(part) in SCALAR_TYPES or part in ([], {}) for part in _parts(value)
    )
