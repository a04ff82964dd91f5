"""Makes the `ast` nodes of one function, and names what they refer to.

Generated code has no `__builtins__`. It reaches only the objects that pass through `constant`.
"""

import ast
from dataclasses import dataclass, field
from typing import Any

from regate.rego.location import Location
from regate.rego.planning.steps import Const, Link, Local, Operand, Root

_LITERAL_TYPES = (str, int, bool, float, type(None))
_LOAD, _STORE = ast.Load(), ast.Store()


@dataclass
class Frame:
    """The variables that one generated function touches."""

    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)


class Syntax:
    def __init__(self) -> None:
        self.constants: dict[str, Any] = {}
        self.links: dict[Link, str] = {}
        self.frame = Frame()
        self.at: dict[str, Any] = {"lineno": 1, "col_offset": 0}
        self._constant_names: dict[int, str] = {}
        self._local_names: dict[Local, str] = {}

    def move_to(self, location: Location) -> None:
        """Profilers and debuggers then show the line of Rego."""
        self.at = {"lineno": location.row, "col_offset": 0}

    def name_of(self, local: Local) -> str:
        if local not in self._local_names:
            self._local_names[local] = f"{local.hint}_{len(self._local_names)}"
        return self._local_names[local]

    def load(self, operand: Operand) -> ast.expr:
        if isinstance(operand, Local):
            self.frame.read.add(name := self.name_of(operand))
        elif isinstance(operand, Const):
            return self.constant(operand.value)
        elif isinstance(operand, Root):
            context = self.load(operand.context)
            if operand.name == "data":
                context = self.attribute(context, "store")
            return self.attribute(context, operand.name)
        else:
            name = self.links.setdefault(operand, f"link{len(self.links)}")
        return ast.Name(name, _LOAD, **self.at)

    def store(self, local: Local) -> ast.expr:
        self.frame.written.add(name := self.name_of(local))
        return ast.Name(name, _STORE, **self.at)

    def constant(self, value: Any) -> ast.expr:
        if type(value) in _LITERAL_TYPES:
            return ast.Constant(value, **self.at)
        name = self._constant_names.get(id(value))
        if name is None:
            name = f"{getattr(value, '__name__', 'constant')}_c{len(self.constants)}"
            self._constant_names[id(value)] = name
            self.constants[name] = value
        return ast.Name(name, _LOAD, **self.at)

    def attribute(self, owner: ast.expr, name: str, *, store: bool = False) -> ast.expr:
        return ast.Attribute(owner, name, _STORE if store else _LOAD, **self.at)

    def item(self, owner: ast.expr, key: ast.expr, *, store: bool = False) -> ast.expr:
        return ast.Subscript(owner, key, _STORE if store else _LOAD, **self.at)

    def pair(self, first: Local, second: Local) -> ast.expr:
        return ast.Tuple([self.store(first), self.store(second)], _STORE, **self.at)

    def array(self, items: list[ast.expr]) -> ast.expr:
        return ast.List(items, _LOAD, **self.at)

    def row(self, items: list[ast.expr]) -> ast.expr:
        return ast.Tuple(items, _LOAD, **self.at)

    def call(self, function: Any, *args: ast.expr) -> ast.expr:
        callee = function if isinstance(function, ast.expr) else self.constant(function)
        return ast.Call(callee, list(args), [], **self.at)

    def method(self, owner: ast.expr, name: str, *args: ast.expr) -> ast.expr:
        return self.call(self.attribute(owner, name), *args)

    def compare(self, left: ast.expr, operator: type[ast.cmpop], right: ast.expr) -> ast.expr:
        return ast.Compare(left, [operator()], [right], **self.at)

    def negation(self, test: ast.expr) -> ast.expr:
        return ast.UnaryOp(ast.Not(), test, **self.at)

    def all_of(self, tests: list[ast.expr]) -> ast.expr:
        return ast.BoolOp(ast.And(), tests, **self.at) if len(tests) > 1 else tests[0]

    def choice(self, tests: list[ast.expr], usual: ast.expr, otherwise: ast.expr) -> ast.expr:
        return ast.IfExp(self.all_of(tests), usual, otherwise, **self.at) if tests else usual

    def assign(self, target: Local | ast.expr, value: ast.expr) -> ast.stmt:
        place = self.store(target) if isinstance(target, Local) else target
        return ast.Assign([place], value, **self.at)

    def run(self, effect: ast.expr) -> ast.stmt:
        return ast.Expr(effect, **self.at)

    def when(
        self, test: ast.expr, body: list[ast.stmt], otherwise: list[ast.stmt] | None = None
    ) -> ast.stmt:
        return ast.If(test, body, otherwise or [], **self.at)

    def loop(self, target: ast.expr, items: ast.expr, body: list[ast.stmt]) -> ast.stmt:
        return ast.For(target, items, body, [], **self.at)

    def attempt(
        self, statement: ast.stmt, error: type, rescue: ast.stmt, name: str | None = None
    ) -> ast.stmt:
        handler = ast.ExceptHandler(self.constant(error), name, [rescue], **self.at)
        return ast.Try([statement], [handler], [], [], **self.at)

    def function(self, name: str, params: list[str], body: list[ast.stmt]) -> ast.stmt:
        args = [ast.arg(param, **self.at) for param in params]
        signature = ast.arguments([], args, None, [], [], None, [])
        return ast.FunctionDef(name=name, args=signature, body=body, decorator_list=[], **self.at)
