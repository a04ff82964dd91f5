"""Finds the tests in modules: the rules whose names start with `test_` or `todo_test_`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from regate.rego.analysis.tree import Kind, RuleNode, kind_of
from regate.rego.syntax.nodes import Constant, Module, Rule
from regate.rego.tracing.tests import TODO_PREFIX, test_head
from regate.rego.values import Value, to_key


@dataclass(frozen=True, slots=True)
class RegoTest:
    package: tuple[str, ...]
    head: tuple[Value, ...]  # the rule's keys, as far as the one that names the test
    rule: Rule

    @property
    def keys(self) -> tuple[Value, ...]:
        return (*self.package, *self.head)

    @property
    def path(self) -> str:
        return _path(self.keys)

    @property
    def package_name(self) -> str:
        return _path(self.package)

    @property
    def name(self) -> str:
        return str(self.head[0]) + _path(self.head[1:]).removeprefix("data")

    @property
    def is_todo(self) -> bool:
        return str(self.head[-1]).startswith(TODO_PREFIX)

    @property
    def has_cases(self) -> bool:
        return kind_of(self.rule) is Kind.OBJECT


def discover(modules: Sequence[Module]) -> tuple[list[Module], list[RegoTest]]:
    """The modules to compile, and their tests in order of file and line.

    A second `test_a` becomes `test_a#01`, or else one definition that holds would pass both.
    """
    seen = Counter[str]()
    compiled, tests = [], []
    for module in sorted(modules, key=lambda module: module.location.file):
        rules = list(module.rules)
        for index, rule in enumerate(rules):
            if head := test_head(rule):
                test = RegoTest(module.package, head, rule)
                repeats = seen[test.path]
                seen[test.path] += 1
                tests.append(_numbered(test, repeats) if repeats and not test.is_todo else test)
                rules[index] = tests[-1].rule
        compiled.append(replace(module, rules=tuple(rules)))
    return compiled, tests


def _numbered(test: RegoTest, number: int) -> RegoTest:
    *above, last = test.head
    name, rule = f"{last}#{number:02}", test.rule
    if above:
        path = list(rule.path)
        path[len(above) - 1] = Constant(name, rule.head_location)
        rule = replace(rule, path=tuple(path))
    else:
        rule = replace(rule, name=name)
    return RegoTest(test.package, (*above, name), rule)


def _path(keys: Sequence[Value]) -> str:
    return RuleNode(tuple(map(to_key, keys))).name
