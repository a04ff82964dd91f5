"""Writes the steps of a body, and tracks which operand holds each variable."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from regate.rego.location import NOWHERE
from regate.rego.planning.steps import (
    Build,
    Collect,
    CollectKind,
    Const,
    Holds,
    Invoke,
    Local,
    Lookup,
    Operand,
    Step,
)


class StepWriter:
    def __init__(self) -> None:
        self.context = Local("context")
        self.location = NOWHERE
        self.steps: list[Step] = []
        self.bound: dict[str, Operand] = {}

    @contextmanager
    def nested(self) -> Iterator[list[Step]]:
        """A new body. It sees the variables bound so far, and its own end with it."""
        outer = self.steps, self.bound, self.location
        self.steps, self.bound = [], dict(self.bound)
        yield self.steps
        self.steps, self.bound, self.location = outer

    def holds(self, operand: Operand) -> None:
        if not isinstance(operand, Const) or operand.value is False:
            self.steps.append(Holds(self.location, operand))

    def fail(self) -> Operand:
        self.holds(Const(False))
        return Const(None)

    def lookup(self, source: Operand, keys: Sequence[Operand], *, stored: bool = False) -> Operand:
        for are_names, run in groupby(keys, key=is_name):
            for chain in [tuple(run)] if are_names else [(key,) for key in run]:
                self.steps.append(Lookup(self.location, target := Local(), source, chain, stored))
                source = target
        return source

    def build(self, kind: type, items: Sequence[Operand]) -> Local:
        self.steps.append(Build(self.location, target := Local(), kind, tuple(items)))
        return target

    def invoke(
        self, function: Operand | Callable[..., Any], *args: Operand, partial: bool = True
    ) -> Local:
        callee = Const(function) if callable(function) else function
        self.steps.append(Invoke(self.location, target := Local(), callee, args, partial))
        return target

    def collect(self, kind: CollectKind, bodies: list[list[Step]], conflict: str = "") -> Local:
        self.steps.append(Collect(self.location, target := Local(), kind, bodies, conflict))
        return target


def is_name(key: Operand) -> bool:
    return isinstance(key, Const) and type(key.value) is str
