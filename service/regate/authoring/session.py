"""The state of a REPL: the rules that were typed, beside those that were loaded."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from msgspec.structs import replace

from regate.policy import Policy
from regate.rego.analysis.tree import ref_text
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options
from regate.rego.runtime.host import Host
from regate.rego.syntax import parse_import, parse_module, parse_query
from regate.rego.syntax.lexer import V1_WORDS
from regate.rego.syntax.nodes import Body, Import, Module, RegoVersion, Rule, Unify, Var
from regate.rego.syntax.parser import parse_rules
from regate.rego.values import UNDEFINED, Object, Value

# A `Module` is a package line, and a string is a query.
Statement: TypeAlias = Module | Import | list[Rule] | str

_Package: TypeAlias = tuple[str, ...]


class Session:
    """A change that does not compile raises `RegoError`, and leaves everything as it was."""

    def __init__(self, version: RegoVersion, host: Host) -> None:
        self._version, self._host = version, host
        self._first = parse_module("", "package repl", version)
        self._loaded: Sequence[Module] = ()
        self._typed: dict[_Package, Module] = {}
        self._package = self._first.package
        self.policy = Policy.from_modules((), lazy=True, host=host)

    @property
    def module(self) -> Module:
        return self._typed.get(self._package, self._first)

    @property
    def package_name(self) -> str:
        return ref_text(self._package)

    @property
    def imports(self) -> list[str]:
        return [each.location.text for each in self.module.imports]

    def load(self, modules: Sequence[Module], data: Object) -> None:
        self._compile(modules, self._typed, data)

    def parse(self, text: str) -> Statement:
        match text.split(maxsplit=1):
            case ["package", _]:
                return parse_module("", text, self._version)
            case ["import", path]:
                return parse_import(path)
        imports, fault = self.module.imports, None
        try:
            rules = parse_rules(text, self._version, imports)
            if any(map(_is_no_query, rules)):
                return rules
        except RegoError as error:
            fault = error
        try:
            body = parse_query(text, self._version, imports)
        except RegoError as error:
            raise max(error, fault or error, key=_progress) from None
        if fault and _is_meant_as_rule(body):
            raise fault
        return rules if not fault and self._defines(body) else text

    def _defines(self, body: Body) -> bool:
        """`x := 1` does, and so does `x = 1` unless there is an `x` to compare."""
        expr, *others = body
        if others or expr.negated or expr.withs or type(expr.form) is not Unify:
            return False
        if expr.form.declares:
            return True
        left = expr.form.left
        imported = {each.name for each in self.module.imports}
        known = self.policy.analysis.tree.exports.get(self._package, set())
        return type(left) is Var and left.name not in {"input", "data", *imported, *known}

    def enter(self, package: Module) -> None:
        self._typed.setdefault(package.package, package)
        self._package = package.package

    def add_import(self, statement: Import) -> None:
        known = [(each.path, each.alias) for each in self.module.imports]
        if (statement.path, statement.alias) not in known:
            self._change(replace(self.module, imports=(*self.module.imports, statement)))

    def define(self, rule: Rule) -> bool:
        """Says whether it took the place of others, as a value that is written with `:=` does."""
        replaces = rule.assigns and not (rule.default or rule.args or rule.path)
        kept = [r for r in self.module.rules if not (replaces and r.name == rule.name)]
        is_new = len(kept) == len(self.module.rules)
        self._change(replace(self.module, rules=(*kept, rule)))
        return not is_new

    def unset(self, name: str) -> bool:
        if name not in self.module.rule_names:
            return False
        kept = tuple([rule for rule in self.module.rules if rule.name != name])
        self._change(replace(self.module, rules=kept))
        return True

    def unset_package(self, name: str) -> bool:
        package = parse_module("", f"package {name}", self._version).package
        if package not in self._typed:
            return False
        kept = {key: module for key, module in self._typed.items() if key != package}
        self._compile(self._loaded, kept, self.policy.store.data)
        if package == self._package:
            self._package = self._first.package
        return True

    def input(self, options: Options) -> Value:
        """As in OPA, it is the document `data.repl.input`."""
        solutions = self.policy.solve("data.repl.input", options=options)
        return solutions[0].expressions[0][1] if solutions else UNDEFINED

    def names(self) -> Iterator[str]:
        """What a statement can refer to, other than data."""
        tree = self.policy.analysis.tree
        yield from (node.name for node in tree.root.rule_nodes())
        yield from tree.exports.get(self._package, ())
        yield from (each.name for each in self.module.imports)
        yield from (name for name in self.policy.setup.builtins if not name.startswith("internal."))

    def _change(self, module: Module) -> None:
        self._compile(self._loaded, self._typed | {module.package: module}, self.policy.store.data)

    def _compile(
        self, loaded: Sequence[Module], typed: dict[_Package, Module], data: Object
    ) -> None:
        self.policy = Policy.from_modules(
            [*loaded, *typed.values()], data=data, lazy=True, host=self._host, previous=self.policy
        )
        self._loaded, self._typed = loaded, typed


def _is_no_query(rule: Rule) -> bool:
    has_keyword = rule.default or (rule.contains and "contains" in rule.location.text.split())
    return has_keyword or any(branch.body for branch in rule.branches)


def _is_meant_as_rule(body: Body) -> bool:
    """A query needs no `;`, so it can take the start of `p if` for two variables."""
    return any(type(expr.form) is Var and expr.form.name in V1_WORDS for expr in body)


def _progress(error: RegoError) -> int:
    return error.location.start if error.location else 0
