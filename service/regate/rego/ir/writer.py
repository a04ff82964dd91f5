"""Writes the steps of a body, and tracks which operand holds each variable."""

from collections.abc import Sequence
from itertools import groupby

from regate.rego import ir
from regate.rego.location import NOWHERE


class StepWriter:
    def __init__(self) -> None:
        self.context = ir.Local("context")
        self.location = NOWHERE
        self.steps: list[ir.Step] = []
        self.bound: dict[str, ir.Operand] = {}

    def nested(self) -> "_Nested":
        """A new body. It sees the variables bound so far, and its own end with it."""
        return _Nested(self)

    def holds(self, operand: ir.Operand) -> None:
        if not isinstance(operand, ir.Const) or operand.value is False:
            self.steps.append(ir.Holds(self.location, operand))

    def fail(self) -> ir.Operand:
        self.holds(ir.Const(False))
        return ir.Const(None)

    def lookup(
        self, source: ir.Operand, keys: Sequence[ir.Operand], *, stored: bool = False
    ) -> ir.Operand:
        for are_names, run in groupby(keys, key=ir.is_name):
            for chain in [tuple(run)] if are_names else [(key,) for key in run]:
                self.steps.append(
                    ir.Lookup(self.location, target := ir.Local(), source, chain, stored)
                )
                source = target
        return source

    def build(self, kind: type, items: Sequence[ir.Operand]) -> ir.Local:
        self.steps.append(ir.Build(self.location, target := ir.Local(), kind, tuple(items)))
        return target

    def invoke(self, function: ir.Operand, *args: ir.Operand, partial: bool = True) -> ir.Local:
        self.steps.append(ir.Invoke(self.location, target := ir.Local(), function, args, partial))
        return target

    def run(self, operation: str, *args: ir.Operand) -> ir.Local:
        """Invokes a runtime operation that is never undefined."""
        return self.invoke(ir.Runtime(operation), *args, partial=False)

    def collect(
        self, kind: ir.CollectKind, bodies: list[list[ir.Step]], conflict: str = ""
    ) -> ir.Local:
        self.steps.append(ir.Collect(self.location, target := ir.Local(), kind, bodies, conflict))
        return target


class _Nested:
    def __init__(self, writer: StepWriter) -> None:
        self._writer = writer
        self._outer = writer.steps, writer.bound, writer.location

    def __enter__(self) -> list[ir.Step]:
        writer = self._writer
        writer.steps, writer.bound = [], writer.bound.copy()
        return writer.steps

    def __exit__(self, *_: object) -> None:
        writer = self._writer
        writer.steps, writer.bound, writer.location = self._outer
