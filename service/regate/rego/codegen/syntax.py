"""Makes the `ast` nodes of one function, and names what they refer to.

Generated code has none of Python's built-ins. It reaches only the runtime's operations, and the
constants and links that pass through here.
"""

import ast
from typing import Any

from regate.rego import ir
from regate.rego.location import NOWHERE, Location

_LITERAL_TYPES = frozenset({str, int, bool, float, type(None)})
_LOAD, _STORE = ast.Load(), ast.Store()
IS, IS_NOT, EQ, IN, GT, GE = ast.Is(), ast.IsNot(), ast.Eq(), ast.In(), ast.Gt(), ast.GtE()
_OPPOSITES: dict[ast.cmpop, ast.cmpop] = {IS: IS_NOT, IS_NOT: IS, IN: ast.NotIn()}


class Syntax:
    def __init__(self) -> None:
        self.constants: dict[str, Any] = {}
        self.links: dict[str, ir.Link | ir.BuiltinLink] = {}
        self.at: dict[str, Any] = {"lineno": 1, "col_offset": 0}
        self._location = NOWHERE
        self._global_names: dict[object, str] = {}
        self._local_names: dict[ir.Local, str] = {}
        # Most nodes read a name. Those of one line are shared, as making a node is slow.
        self._loads: dict[ir.Operand | str, ast.expr] = {}

    def move_to(self, location: Location) -> None:
        """Profilers and debuggers then show the line of Rego."""
        if location is not self._location:
            self._location, row = location, location.row
            if row != self.at["lineno"]:
                self.at, self._loads = {"lineno": row, "col_offset": 0}, {}

    def name_of(self, local: ir.Local) -> str:
        if local not in self._local_names:
            self._local_names[local] = f"{local.hint}_{len(self._local_names)}"
        return self._local_names[local]

    def load(self, operand: ir.Operand) -> ast.expr:
        if operand in self._loads:
            return self._loads[operand]
        node: ast.expr
        if type(operand) is ir.Local:
            node = ast.Name(self.name_of(operand), _LOAD, **self.at)
        elif type(operand) is ir.Const:
            node = self.constant(operand.value)
        elif type(operand) is ir.Runtime:
            node = self.runtime(operand.name)
        elif type(operand) is ir.Root:
            node = self.load(operand.context)
            owner = self.attribute(node, "store") if operand.name == "data" else node
            node = self.attribute(owner, operand.name)
        else:
            node = self._global(self.links, "link", operand, operand)
        self._loads[operand] = node
        return node

    def store(self, local: ir.Local) -> ast.expr:
        return ast.Name(self.name_of(local), _STORE, **self.at)

    def runtime(self, name: str) -> ast.expr:
        if name not in self._loads:
            self._loads[name] = ast.Name(name, _LOAD, **self.at)
        return self._loads[name]

    def constant(self, value: Any) -> ast.expr:
        if type(value) in _LITERAL_TYPES:
            return ast.Constant(value, **self.at)
        if type(value) is ir.BuiltinLink:
            return self._global(self.links, value.form, id(value) if value.given else value, value)
        return self._global(self.constants, "constant", id(value), value)

    def _global(self, table: dict[str, Any], kind: str, key: object, value: object) -> ast.expr:
        # Unlike the name of a local, this has no underscore.
        name = self._global_names.setdefault(key, f"{kind}{len(self._global_names)}")
        table[name] = value
        return ast.Name(name, _LOAD, **self.at)

    def attribute(self, owner: ast.expr, name: str, *, store: bool = False) -> ast.expr:
        return ast.Attribute(owner, name, _STORE if store else _LOAD, **self.at)

    def item(self, owner: ast.expr, key: ast.expr, *, store: bool = False) -> ast.expr:
        return ast.Subscript(owner, key, _STORE if store else _LOAD, **self.at)

    def pair(self, first: ir.Local, second: ir.Local) -> ast.expr:
        return ast.Tuple([self.store(first), self.store(second)], _STORE, **self.at)

    def array(self, items: list[ast.expr]) -> ast.expr:
        return ast.List(items, _LOAD, **self.at)

    def row(self, items: list[ast.expr]) -> ast.expr:
        return ast.Tuple(items, _LOAD, **self.at)

    def call(self, function: str | ast.expr, *args: ast.expr) -> ast.expr:
        """A string names a runtime operation."""
        callee = self.runtime(function) if isinstance(function, str) else function
        return ast.Call(callee, [*args], [], **self.at)

    def method(self, owner: ast.expr, name: str, *args: ast.expr) -> ast.expr:
        return ast.Call(ast.Attribute(owner, name, _LOAD, **self.at), [*args], [], **self.at)

    def compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> ast.expr:
        return ast.Compare(left, [operator], [right], **self.at)

    def negation(self, test: ast.expr) -> ast.expr:
        if type(test) is ast.Compare and test.ops[0] in _OPPOSITES:
            return self.compare(test.left, _OPPOSITES[test.ops[0]], test.comparators[0])
        return ast.UnaryOp(ast.Not(), test, **self.at)

    def all_of(self, tests: list[ast.expr]) -> ast.expr:
        return ast.BoolOp(ast.And(), tests, **self.at) if len(tests) > 1 else tests[0]

    def choice(self, tests: list[ast.expr], usual: ast.expr, otherwise: ast.expr) -> ast.expr:
        return ast.IfExp(self.all_of(tests), usual, otherwise, **self.at) if tests else usual

    def assign(self, target: ir.Local | ast.expr, value: ast.expr) -> ast.stmt:
        place = self.store(target) if type(target) is ir.Local else target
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
        self, statement: ast.stmt, error: str, rescue: ast.stmt, name: str | None = None
    ) -> ast.stmt:
        handler = ast.ExceptHandler(self.runtime(error), name, [rescue], **self.at)
        return ast.Try([statement], [handler], [], [], **self.at)

    def function(self, name: str, params: list[str], body: list[ast.stmt]) -> ast.FunctionDef:
        args = [ast.arg(param, **self.at) for param in params]
        signature = ast.arguments([], args, None, [], [], None, [])
        return ast.FunctionDef(name=name, args=signature, body=body, decorator_list=[], **self.at)
