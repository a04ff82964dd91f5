"""Python for a rule index: it looks the answers up in each table, question by question."""

import ast
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from regate.rego import ir
from regate.rego.codegen.operations import Operations
from regate.rego.location import NOWHERE


class SelectorWriter(Operations):
    def __init__(self, selector: ir.SelectorLink) -> None:
        super().__init__()
        self._selector = selector
        self._context = selector.params[0]
        self._everything = tuple(range(selector.count))
        self._reads: list[ast.stmt] = []
        self._values: dict[ir.Probe, ir.Operand] = {}

    def write(self) -> ast.FunctionDef:
        selector = self._selector
        found = [self._found_in(table) for table in selector.tables]
        if selector.always:
            found.append(self.constant(selector.always))
        numbers = found[0]
        if len(found) > 1:
            each: list[ast.expr] = [ast.Starred(part, ast.Load(), **self.at) for part in found]
            numbers = self.call("sorted", self.array(each))
        options = self.attribute(self.load(self._context), "options")
        no_choice = ast.Return(self.constant(self._everything), **self.at)
        statements = [
            self.when(self.attribute(options, "watches_errors"), [no_choice]),
            *self._reads,
            ast.Return(numbers, **self.at),
        ]
        return self.function(selector.name, list(map(self.name_of, selector.params)), statements)

    def _found_in(self, table: ir.Table) -> ast.expr:
        found = ir.Local("found")
        self._narrow(found, self.constant(_nested(table)), table.questions)
        return self.load(found)

    def _narrow(
        self, found: ir.Local, branches: ast.expr, questions: Sequence[ir.Question]
    ) -> None:
        """A probe is read only if some definition has the answers so far.

        Reading is not free of effects: a rule can be costly, and replay refuses a masked field.
        """
        question, *later = questions
        branch = self.method(branches, "get", self._answer(question), self.row([]))
        self._reads.append(self.assign(found, branch))
        if later:
            outer = self._reads, self._values
            self._reads, self._values = [], dict(self._values)
            self._narrow(found, self.load(found), later)
            inner, (self._reads, self._values) = self._reads, outer
            self._reads.append(self.when(self.load(found), inner))

    def _answer(self, question: ir.Question) -> ast.expr:
        operand = self._value(question.probe)
        value, is_text = self.load(operand), self.type_tests(operand, [str])
        if question.segment:
            part = self.call("segment", value, *map(self.constant, question.segment))
        elif question.prefix_length:
            part = self.item(
                value, ast.Slice(None, self.constant(question.prefix_length), **self.at)
            )
        else:
            return self.choice(is_text, value, self.call("scalar_key", value))
        return self.choice(is_text, part, self.call("no_text", value))

    def _value(self, probe: ir.Probe) -> ir.Operand:
        if probe not in self._values:
            self._values[probe] = self._read(probe)
        return self._values[probe]

    def _read(self, probe: ir.Probe) -> ir.Operand:
        origin, keys = probe.origin, probe.keys
        if not keys:
            return self._rule_value(origin) if type(origin) is ir.RuleLink else origin
        # One step follows a run of names, or one index.
        *_, (are_names, last) = (
            (k, list(run)) for k, run in groupby(keys, lambda k: type(k) is str)
        )
        length = len(last) if are_names else 1
        source = self._value(ir.Probe(origin, keys[:-length]))
        lookup = ir.Lookup(NOWHERE, ir.Local("probe"), source, tuple(map(ir.Const, keys[-length:])))
        self._reads += self.operation(lookup)[0]
        return lookup.target

    def _rule_value(self, rule: ir.RuleLink) -> ir.Local:
        value, error = ir.Local("probe"), ir.Local("error")
        evaluate = self.assign(value, self.call(self.load(rule), self.load(self._context)))
        numbers = self.call("despite_conflict", self.load(error), self.constant(self._everything))
        rescue = ast.Return(numbers, **self.at)
        self._reads.append(self.attempt(evaluate, "RegoError", rescue, self.name_of(error)))
        return value


def _nested(table: ir.Table) -> dict[Any, Any]:
    """The entries, with a level of dictionaries for each question."""
    root: dict[Any, Any] = {}
    for (*earlier, last), numbers in table.entries.items():
        level = root
        for answer in earlier:
            level = level.setdefault(answer, {})
        level[last] = numbers
    return root
