"""What the names in one module mean: its imports, its package's rules, and the built-ins."""

from collections.abc import Iterator, Mapping, Sequence

from regate.rego.analysis.tree import RuleTree
from regate.rego.builtins import Builtin
from regate.rego.errors import COMPILE_ERROR, RegoError
from regate.rego.syntax.nodes import ROOTS, Import


class Namespace:
    def __init__(
        self,
        tree: RuleTree,
        builtins: Mapping[str, Builtin],
        package: tuple[str, ...],
        imports: Sequence[Import],
    ) -> None:
        self.tree = tree
        self.builtins = builtins
        self._package = package
        self._rules = tree.exports.get(package, set())
        self._imports = {i.name: i for i in imports if i.path[0] in ROOTS}
        self._used: set[str] = set()
        self._arities: dict[tuple[str, ...], int] = {}

    def path_of(self, name: str) -> tuple[str, ...] | None:
        """The full path, from `input` or `data`, that a bare name stands for."""
        if name in self._imports:
            self._used.add(name)
            return self._imports[name].path
        return ("data", *self._package, name) if name in self._rules else None

    def function_name(self, name: tuple[str, ...]) -> tuple[str, ...]:
        path = self.path_of(name[0])
        return (*path, *name[1:]) if path else name

    def arity(self, name: tuple[str, ...]) -> int | None:
        """The operand count of the function with this resolved name. None if there is none."""
        arity = self._arities.get(name)
        if arity is None:
            function = self.tree.function(name) or self.builtins.get(".".join(name))
            if function:
                arity = self._arities[name] = function.arity
        return arity

    def unused_imports(self) -> Iterator[RegoError]:
        for name, statement in self._imports.items():
            if name not in self._used and statement.path != (name,):
                alias = f" as {statement.alias}" if statement.alias else ""
                message = f"import {'.'.join(statement.path)}{alias} unused"
                yield RegoError(COMPILE_ERROR, message, statement.location)
