"""Finds the tests in modules: the rules whose names start with `test_` or `todo_test_`."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from regate.cache import memo_for, with_rules
from regate.rego.analysis.tree import Kind, kind_of, ref_text
from regate.rego.location import Location
from regate.rego.syntax.nodes import Constant, Module, Rule
from regate.rego.tracing.tests import TODO_PREFIX, test_head
from regate.rego.values import Value

_Head: TypeAlias = tuple[Value, ...]


class RegoTest(Struct, frozen=True):
    package: tuple[str, ...]
    head: _Head  # the rule's keys, as far as the one that names the test
    location: Location
    head_location: Location
    has_cases: bool
    is_function: bool

    @property
    def keys(self) -> tuple[Value, ...]:
        return (*self.package, *self.head)

    @property
    def path(self) -> str:
        return ref_text(("data", *self.keys))

    @property
    def package_name(self) -> str:
        return ref_text(("data", *self.package))

    @property
    def name(self) -> str:
        return ref_text(self.head)

    @property
    def is_todo(self) -> bool:
        return str(self.head[-1]).startswith(TODO_PREFIX)


def discover(modules: Sequence[Module]) -> tuple[list[Module], list[RegoTest]]:
    """The modules to compile, and their tests in order of file and line.

    A second `test_a` becomes `test_a#01`, or else one definition that holds would pass both.
    """
    ordered = sorted(modules, key=lambda module: module.location.file)
    tests, renamed = memo_for(ordered)("tests", lambda: _tests_in(ordered))
    for place, heads in renamed.items():
        rules = enumerate(ordered[place].rules)
        new = [_with_head(rule, heads[index]) if index in heads else rule for index, rule in rules]
        ordered[place] = with_rules(ordered[place], new, heads)
    return ordered, tests


def _tests_in(modules: Sequence[Module]) -> tuple[list[RegoTest], dict[int, dict[int, _Head]]]:
    """With the heads of those that are renamed, by the places of the module and of the rule."""
    seen, tests, renamed = Counter[str](), [], dict[int, dict[int, _Head]]()
    for place, module in enumerate(modules):
        for index, rule in enumerate(module.rules):
            if head := test_head(rule):
                where, has_cases = (rule.location, rule.head_location), kind_of(rule) is Kind.OBJECT
                test = RegoTest(module.package, head, *where, has_cases, bool(rule.args))
                repeats = seen[test.path]
                seen[test.path] += 1
                if repeats and not test.is_todo:
                    test = replace(test, head=(*head[:-1], f"{head[-1]}#{repeats:02}"))
                    renamed.setdefault(place, {})[index] = test.head
                tests.append(test)
    return tests, renamed


def _with_head(rule: Rule, head: _Head) -> Rule:
    *above, name = head
    if not above:
        return replace(rule, name=name)
    path = list(rule.path)
    path[len(above) - 1] = Constant(name, rule.head_location)
    return replace(rule, path=tuple(path))
