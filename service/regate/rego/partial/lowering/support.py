"""The rules under `data.partial`, for what one body cannot say."""

from collections.abc import Hashable
from itertools import count

from regate.rego.catalogue import CATALOGUE
from regate.rego.location import NOWHERE
from regate.rego.partial.lowering.bodies import BodyWriter
from regate.rego.partial.lowering.normal_form import compact
from regate.rego.partial.residual import (
    MAX_SIZE,
    Comprehension,
    Constant,
    Definition,
    Formula,
    Generator,
    Holds,
    Use,
    When,
    Yield,
    too_large,
)
from regate.rego.partial.variables import free_variables
from regate.rego.syntax import nodes
from regate.rego.syntax.cursor import KEYWORDS

_PACKAGE = "partial"
_RESERVED = KEYWORDS | nodes.ROOTS | {name.partition(".")[0] for name in CATALOGUE}
_MOST_WRITTEN = 5 * MAX_SIZE  # the queries repeat what their alternatives share


class SupportRules:
    def __init__(self, *, hides_types: bool) -> None:
        self.hides_types = hides_types
        self._tests: dict[Hashable, Holds] = {}
        self._values: dict[Hashable, Use] = {}
        self._paths: dict[Definition, tuple[str, ...]] = {}
        self._rules: dict[tuple[str, ...], list[nodes.Rule]] = {}  # by package
        self._numbers = count(1)
        self._written = 0

    def count(self, size: int) -> None:
        self._written += size
        if self._written > _MOST_WRITTEN:
            raise too_large()

    def test(self, formula: Formula, purpose: str) -> Holds:
        """An atom that is true where the formula is."""
        if formula.identity not in self._tests:
            self._tests[formula.identity] = self._rule_for(formula, purpose, [True])
        return self._tests[formula.identity]

    def value(self, term: Comprehension) -> Use:
        if term.identity not in self._values:
            self._values[term.identity] = self._use_of(Yield(term), term.kind)
        return self._values[term.identity]

    def conflict(self, formula: Formula) -> Holds:
        """An atom that raises a conflict where the formula is true, and is false elsewhere."""
        return self._rule_for(formula, "conflict", [True, False])

    def _rule_for(self, formula: Formula, purpose: str, values: list[bool]) -> Holds:
        generator = When(formula, tuple([Yield(Constant(value)) for value in values]))
        return Holds(self._use_of(generator, purpose), NOWHERE)

    def _use_of(self, generator: Generator, purpose: str) -> Use:
        params = tuple(free_variables([generator]))
        return Use(Definition((self._new_name(purpose),), params, (generator,)), params, NOWHERE)

    def path_of(self, definition: Definition) -> tuple[str, ...]:
        """Under `data`. The rule is written when it is first asked for."""
        if definition not in self._paths:
            own = definition.path if self._is_free(definition) else (self._new_name("rule"),)
            self._paths[definition] = path = (_PACKAGE, *own)
            written = self._written_as(definition, path[-1])
            self._rules.setdefault(path[:-1], []).extend(written)
        return self._paths[definition]

    def modules(self) -> list[nodes.Module]:
        packages = sorted(self._rules.items())
        return [nodes.Module(name, (), tuple(rules), 1, NOWHERE) for name, rules in packages]

    def _new_name(self, purpose: str) -> str:
        return f"__{purpose}{next(self._numbers)}__"

    def _is_free(self, definition: Definition) -> bool:
        """Whether the rule can keep its path. `p[x]` cannot also be the package of `p.a`."""
        *_, name = path = definition.path
        if not all(type(key) is str for key in path) or name in _RESERVED:
            return False
        if not (name.isidentifier() and name.isascii()):
            return False
        others = [taken[1:] for taken in self._paths.values()] if len(path) > 1 else []
        return not any(path[: len(other)] == other[: len(path)] for other in others)

    def _written_as(self, definition: Definition, name: str) -> list[nodes.Rule]:
        generators, contains = definition.generators, False
        if len(generators) == 1 and type(only := generators[0]) is Yield:
            whole = only.value
            if type(whole) is Comprehension and whole.kind == "set" and not definition.params:
                generators, contains = whole.generators, True
        rules = []
        for way, given in compact(generators):
            writer = BodyWriter(self)
            args = tuple(map(writer.parameter, definition.params)) or None
            body, (value,) = writer.whole(way, given.value)
            branch = nodes.Branch(value, body, NOWHERE, assigns=not contains)
            rules.append(
                nodes.Rule(
                    name, (), args, (branch,), NOWHERE, NOWHERE, contains, assigns=not contains
                )
            )
        return rules
