"""The plans that partial evaluation follows, made once for a policy. They are not optimised."""

from collections.abc import Callable, Mapping, Set
from typing import Any, NamedTuple

from regate.rego import ir
from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.tree import Path
from regate.rego.ir.rules import RulePlanner
from regate.rego.ir.walk import (
    all_bodies,
    drop_needless_conflict_check,
    free_locals,
    is_silent,
    locals_read,
)
from regate.rego.location import NOWHERE
from regate.rego.optimise.growth import Growth, insert_size_checks
from regate.rego.optimise.guards_first import put_guards_first
from regate.rego.partial.calls import BuiltinCall
from regate.rego.partial.index import Index, index_of
from regate.rego.partial.residual import value_identity
from regate.rego.syntax.nodes import Body
from regate.rego.values import Value


class Extent(NamedTuple):
    """A step, and those after it that must run again for each of its values or items."""

    stop: int  # the index of the first step that need not
    has_loop: bool
    is_silent: bool


class Plan:
    def __init__(
        self, procedure: ir.Procedure, analysis: Analysis, growths: Mapping[Path, Growth]
    ) -> None:
        # The two passes that show in answers.
        self.growth = insert_size_checks(procedure, analysis.tree.root, growths)
        put_guards_first(procedure)
        self.procedure = procedure
        self.constants: dict[Any, Any] = {}  # the value of each operand that is no local
        self.calls: dict[ir.Step, BuiltinCall] = {}
        self.extents: dict[ir.Step, Extent] = {}
        self.indexes: dict[ir.Step, Index | None] = {}
        self.constant_values: dict[ir.Step, Value] = {}  # of each `Collect` that emits only one
        self.links: set[ir.RuleLink] = set()
        self.reads: dict[ir.Step, Path] = {}  # of the input and the base data, from their roots
        self._note(procedure.result, analysis)
        bodies = all_bodies(procedure.result)
        for body in bodies:
            self._measure(body)
            for step in body:
                self._note(step, analysis)
        calls = [*self.calls.values(), *self.constants.values()]
        self.is_nondeterministic = any(
            type(each) is BuiltinCall and not each.is_deterministic for each in calls
        )
        self.used = set(locals_read(step for body in bodies for step in body))

    def _note(self, step: ir.Step, analysis: Analysis) -> None:
        if type(step) is ir.Apply:
            self.calls[step] = BuiltinCall(analysis.builtins[step.builtin.name], step.location)
        elif type(step) is ir.Collect:
            drop_needless_conflict_check(step)
            self.indexes[step] = index_of(step.bodies, self.procedure.context)
            values = [body[-1].operands()[0] for body in step.bodies]
            constants = [each.value for each in values if type(each) is ir.Const]
            if len(constants) == len(values) and len(set(map(value_identity, constants))) == 1:
                self.constant_values[step] = constants[0]
        elif isinstance(step, ir.Lookup | ir.Scan) and type(step.source) is ir.Root:
            keys = step.keys if type(step) is ir.Lookup else ()
            names = [key.value for key in keys if type(key) is ir.Const and ir.is_name(key)]
            self.reads[step] = step.source.name, *names
        elif type(step) is ir.Invoke and step.function == ir.Runtime("cursor_into"):
            package = step.args[1]
            assert type(package) is ir.DocumentLink
            self.reads[step] = "data", *package.path
        for operand in step.operands():
            if type(operand) is ir.Const:
                value = operand.value
                if type(value) is ir.BuiltinLink:
                    value = BuiltinCall(analysis.builtins[value.name], *value.given)
                self.constants[operand] = value
            elif type(operand) is not ir.Local and type(operand) is not ir.Root:
                self.constants[operand] = operand
                self.links.update([operand] if type(operand) is ir.RuleLink else [])

    def _measure(self, body: list[ir.Step]) -> None:
        last_read = {local: at for at, step in enumerate(body) for local in free_locals([step])}
        for index, step in reversed(list(enumerate(body))):
            last = max([index, *(last_read.get(local, 0) for local in step.targets())])
            extent = Extent(index + 1, type(step) is ir.Scan, is_silent(step))
            while extent.stop <= last:
                stop, has_loop, silent = self.extents[body[extent.stop]]
                extent = Extent(stop, extent.has_loop or has_loop, extent.is_silent and silent)
            self.extents[step] = extent


class Plans:
    """`mocked` names the functions that some `with` replaces. Two threads may plan one rule."""

    def __init__(self, analysis: Analysis, mocked: Set[str]) -> None:
        self._analysis, self._mocked = analysis, mocked
        self._plans: dict[ir.RuleLink, Plan] = {}

    def of_query(
        self, body: Body, variables: list[str], uses: Set[Path], check_time: Callable[[], None]
    ) -> tuple[Plan, dict[ir.RuleLink, Plan]]:
        """With the plans of all rules that it can reach."""
        analysis, reached = self._analysis, self._analysis.reach(uses)
        rules: dict[ir.RuleLink, Plan] = {}
        growths: dict[Path, Growth] = {}
        for link in [ir.RuleLink(node.path) for node in analysis.order if node.path in reached]:
            check_time()  # what is planned is kept, so the next call gets further
            rules[link] = self._of_rule(link, growths)
            growths[link.path] = rules[link].growth
        procedure = RulePlanner(analysis, self._mocked).query(body, variables, NOWHERE)
        pending = [query := Plan(procedure, analysis, growths), *rules.values()]
        while pending:
            for link in pending.pop().links - rules.keys():
                rules[link] = self._of_rule(link, growths)
                pending.append(rules[link])
        return query, rules

    def _of_rule(self, link: ir.RuleLink, growths: Mapping[Path, Growth]) -> Plan:
        if link not in self._plans:
            node = self._analysis.tree.root.descend(link.path)
            procedure = RulePlanner(self._analysis, self._mocked).rule(node, link.keys)
            self._plans[link] = Plan(procedure, self._analysis, growths)
        return self._plans[link]
