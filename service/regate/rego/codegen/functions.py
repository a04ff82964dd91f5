"""Compiles one procedure to a unit: a code object, and all that it refers to."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from types import CodeType

from regate.rego import ir
from regate.rego.codegen.blocks import Blocks, Place, Statements
from regate.rego.codegen.selectors import SelectorWriter
from regate.rego.codegen.syntax import IN, IS_NOT, Syntax
from regate.rego.units import Parts, Target, Unit

_UNDEFINED = ir.Runtime("UNDEFINED")


def compile_procedure(procedure: ir.Procedure) -> Unit:
    writer = FunctionWriter(procedure)
    file = procedure.result.location.file.replace("\0", "") or "<query>"
    return _unit(file, writer.write(), writer)


def _unit(file: str, function: ast.FunctionDef, syntax: Syntax) -> Unit:
    # From Python 3.12, a name that a module binds is never freed.
    name, function.name = function.name, "rule"
    module = compile(ast.Module([function], []), file, "exec", dont_inherit=True)
    (code,) = [each for each in module.co_consts if type(each) is CodeType]
    links = {link: _target(to) for link, to in syntax.links.items()}
    return Unit(code.replace(co_name=name, co_qualname=name), syntax.constants, links)


def _target(link: ir.Link | ir.BuiltinLink) -> Target:
    if type(link) is ir.SelectorLink:
        writer = SelectorWriter(link)
        return _unit("<index>", writer.write(), writer)
    if type(link) is ir.PartLink:
        return compile_procedure(link.procedure)
    if type(link) is ir.PartsLink:
        units = {
            place: compile_procedure(procedure)
            for place, procedure in enumerate(link.procedures)
            if place not in link.variants or link.variants[place].of == place
        }
        return Parts(units, link.variants)
    return link


class FunctionWriter(Blocks):
    def __init__(self, procedure: ir.Procedure) -> None:
        super().__init__(procedure.context)
        self._procedure = procedure
        self._args = procedure.params[1:]
        self._memo, self._key = ir.Local("memo"), ir.Local("key")

    def write(self) -> ast.FunctionDef:
        procedure, result = self._procedure, self._procedure.result
        self.move_to(result.location)
        statements = self._recall() if procedure.memo else []
        if procedure.watches_clock:
            statements.append(self.clock_check(self.context))
        statements += [self.follow(prefix, self.context) for prefix in procedure.prefixes]
        if result.kind == "first":
            for *steps, emit in result.bodies:
                assert type(emit) is ir.Emit
                statements += self.body(steps, Place(), partial(self._return, emit.value))
            statements += self._return(_UNDEFINED)
        else:
            statements += self.collect(result)[0] + self._return(result.target)
        self.move_to(result.location)
        params = [self.name_of(param) for param in procedure.params]
        return self.function(procedure.name, params, self._with_generators(statements))

    def _recall(self) -> Statements:
        owner = self.load(self.context)
        if self._procedure.memo == "store":
            owner = self.attribute(owner, "store")
        statements = [self.assign(self._memo, self.attribute(owner, "memo"))]
        known = self.item(self.load(self._memo), self._memo_key())
        if self._args:
            parts = map(self._argument_key, self._args)
            key = self.row([self.constant(ir.Token()), *parts])
            statements.append(self.assign(self._key, key))
            known = self.item(known, self.constant(0))
        is_known = self.compare(self._memo_key(), IN, self.load(self._memo))
        return [*statements, self.when(is_known, [ast.Return(known, **self.at)])]

    def _argument_key(self, arg: ir.Local) -> ast.expr:
        """By identity where that will do, as hashing a collection could cost more than the call."""
        key_of = "to_key" if self._procedure.recalls_equal else "id"
        is_text = self.type_tests(arg, [str])
        return self.choice(is_text, self.load(arg), self.call(key_of, self.load(arg)))

    def _memo_key(self) -> ast.expr:
        return self.load(self._key) if self._args else self.constant(self._procedure.name)

    def _return(self, value: ir.Operand) -> Statements:
        statements: Statements = [ast.Return(self.load(value), **self.at)]
        if self._procedure.memo:
            # Holding the arguments keeps their ids from being used again.
            kept = [self.load(each) for each in (value, *self._args)]
            slot = self.item(self.load(self._memo), self._memo_key(), store=True)
            keep = self.assign(slot, self.row(kept) if self._args else kept[0])
            if self._procedure.forgets_undefined:
                keep = self.when(
                    self.compare(self.load(value), IS_NOT, self.load(_UNDEFINED)), [keep]
                )
            statements.insert(0, keep)
        return statements

    def _with_generators(self, main: Statements) -> Statements:
        if not self.generators:
            return main
        bodies = [main, *(body for _, body in self.generators)]
        users = Counter(name for body in bodies for name in {each.id for each in _names(body)})
        statements: Statements = []
        for local, body in self.generators:
            written = {each.id for each in _names(body) if type(each.ctx) is ast.Store}
            if shared := sorted(name for name in written if users[name] > 1):
                targets: list[ast.expr] = [ast.Name(n, ast.Store(), **self.at) for n in shared]
                statements.append(ast.Assign(targets, self.constant(None), **self.at))
                body = [ast.Nonlocal(shared, **self.at), *body]
            statements.append(self.function(self.name_of(local), [], body))
        return statements + main


def _names(body: Iterable[ast.stmt]) -> Iterator[ast.Name]:
    return (node for statement in body for node in ast.walk(statement) if type(node) is ast.Name)
