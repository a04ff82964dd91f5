"""Compiles one procedure to a unit: a code object, and all that it refers to."""

import ast
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeAlias

from regate.rego.codegen.blocks import Blocks, Place, Statements
from regate.rego.codegen.selectors import SelectorWriter
from regate.rego.codegen.syntax import Syntax
from regate.rego.planning.steps import (
    Const,
    DocumentLink,
    Emit,
    Link,
    Local,
    Operand,
    PartLink,
    PartsLink,
    Procedure,
    RuleLink,
    SelectorLink,
    Variant,
)
from regate.rego.values import UNDEFINED, Value


@dataclass(frozen=True, slots=True)
class Unit:
    """Holds nothing of other rules but their paths, so a later revision can link it again."""

    name: str
    code: CodeType
    constants: dict[str, Any]
    links: "dict[str, Target]"

    def instantiate(self) -> tuple[Callable[..., Value], dict[str, Any]]:
        """The function, and its globals, in which the caller must still set the links."""
        namespace = {"__builtins__": {}, **self.constants}
        exec(self.code, namespace)
        return namespace.pop(self.name), namespace


class Parts(NamedTuple):
    """For a list of functions: the units by their place in it, and the variants of those."""

    units: dict[int, Unit]
    variants: dict[int, Variant]

    def functions(self, instantiate: Callable[[Unit], Any]) -> list[Callable[..., Value]]:
        own = {place: instantiate(unit) for place, unit in self.units.items()}
        varied = {
            place: FunctionType(own[of].__code__, own[of].__globals__, argdefs=constants)
            for place, (of, constants) in self.variants.items()
        }
        every = own | varied
        return [every[place] for place in range(len(every))]


Target: TypeAlias = RuleLink | DocumentLink | Unit | Parts


def compile_procedure(procedure: Procedure) -> Unit:
    writer = _FunctionWriter(procedure)
    file = procedure.result.location.file.replace("\0", "") or "<query>"
    return _unit(procedure.name, file, writer.write(), writer)


def _unit(name: str, file: str, function: ast.stmt, syntax: Syntax) -> Unit:
    code = compile(ast.Module([function], []), file, "exec", dont_inherit=True)
    links = {alias: _target(link) for link, alias in syntax.links.items()}
    return Unit(name, code, syntax.constants, links)


def _target(link: Link) -> Target:
    if isinstance(link, SelectorLink):
        writer = SelectorWriter(link)
        return _unit(link.name, "<index>", writer.write(), writer)
    if isinstance(link, PartLink):
        return compile_procedure(link.procedure)
    if isinstance(link, PartsLink):
        units = {
            place: compile_procedure(procedure)
            for place, procedure in enumerate(link.procedures)
            if place not in link.variants or link.variants[place].of == place
        }
        return Parts(units, link.variants)
    return link


class _FunctionWriter(Blocks):
    def __init__(self, procedure: Procedure) -> None:
        super().__init__(procedure.context)
        self._procedure = procedure
        self._args = procedure.params[1:]
        self._memo, self._key = Local("memo"), Local("key")

    def write(self) -> ast.stmt:
        procedure, result = self._procedure, self._procedure.result
        self.move_to(result.location)
        start = self.at
        statements = self._recall() if procedure.memo else []
        if procedure.watches_clock:
            statements.append(self.clock_check(self.context))
        statements += [self.follow(prefix, self.context) for prefix in procedure.prefixes]
        if result.kind == "first":
            for *steps, emit in result.bodies:
                assert isinstance(emit, Emit)
                statements += self.body(steps, Place(), partial(self._return, emit.value))
            statements += self._return(Const(UNDEFINED))
        else:
            statements += self.collect(result, Place()).statements + self._return(result.target)
        self.at = start
        params = [self.name_of(param) for param in procedure.params]
        return self.function(procedure.name, params, self._define_generators() + statements)

    def _recall(self) -> Statements:
        owner = self.load(self.context)
        if self._procedure.memo == "store":
            owner = self.attribute(owner, "store")
        statements = [self.assign(self._memo, self.attribute(owner, "memo"))]
        known = self.item(self.load(self._memo), self._memo_key())
        if self._args:
            # By identity, as hashing a collection could cost more than the call.
            parts = [
                self.choice(
                    self.type_tests(arg, [str]), self.load(arg), self.call(id, self.load(arg))
                )
                for arg in self._args
            ]
            key = self.row([self.constant(object()), *parts])
            statements.append(self.assign(self._key, key))
            known = self.item(known, self.constant(0))
        is_known = self.compare(self._memo_key(), ast.In, self.load(self._memo))
        return [*statements, self.when(is_known, [ast.Return(known, **self.at)])]

    def _memo_key(self) -> ast.expr:
        return self.load(self._key) if self._args else self.constant(self._procedure.name)

    def _return(self, value: Operand) -> Statements:
        statements: Statements = [ast.Return(self.load(value), **self.at)]
        if self._procedure.memo:
            # Holding the arguments keeps their ids from being used again.
            kept = [self.load(each) for each in (value, *self._args)]
            slot = self.item(self.load(self._memo), self._memo_key(), store=True)
            statements.insert(0, self.assign(slot, self.row(kept) if self._args else kept[0]))
        return statements

    def _define_generators(self) -> Statements:
        frames = [self.frame, *(frame for _, _, frame in self.generators)]
        users = Counter(name for frame in frames for name in frame.read | frame.written)
        statements: Statements = []
        for local, body, frame in self.generators:
            if shared := sorted(name for name in frame.written if users[name] > 1):
                targets: list[ast.expr] = [ast.Name(n, ast.Store(), **self.at) for n in shared]
                statements.append(ast.Assign(targets, self.constant(None), **self.at))
                body = [ast.Nonlocal(shared, **self.at), *body]
            statements.append(self.function(self.name_of(local), [], body))
        return statements
