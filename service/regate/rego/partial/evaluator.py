"""Does the steps of plans on values that need not be known.

A rule that reads no unknown runs as compiled code. Any other is followed step by step.
"""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from functools import partial
from time import monotonic
from types import MappingProxyType
from typing import Any

from regate.rego import ir
from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.tree import Path
from regate.rego.builtins.interpolation import is_printing, print_at
from regate.rego.errors import EVAL_CONFLICT_ERROR, RegoError
from regate.rego.location import Location
from regate.rego.partial import atoms, collectors
from regate.rego.partial.bodies import BodyRunner, Frame, Wanted, source_of
from regate.rego.partial.branches import (
    Leaf,
    Outcome,
    Tree,
    generators_of,
    provided,
    result_of,
    succeeds,
    tree_of,
)
from regate.rego.partial.calls import BuiltinCall
from regate.rego.partial.formulas import negation
from regate.rego.partial.lookups import lookup, lookup_names, lookup_path, settled
from regate.rego.partial.packages import Packages, keys_of
from regate.rego.partial.plans import Plan
from regate.rego.partial.ref_heads import nested
from regate.rego.partial.residual import TRUE, Conflict, Defined, Definition, Use, Variable
from regate.rego.partial.scopes import Scope
from regate.rego.partial.values import (
    CollectionKind,
    Partial,
    are_known,
    identity_of,
    is_known,
    term_of,
    value_of,
)
from regate.rego.runtime import documents, sizes
from regate.rego.runtime.context import Context
from regate.rego.values import UNDEFINED, Value, from_key

_KINDS: dict[type, CollectionKind] = {list: "array", frozenset: "set", dict: "object"}


@dataclass(frozen=True, slots=True)
class Rules:
    """How to evaluate each rule that a query can reach."""

    analysis: Analysis
    plans: Mapping[ir.RuleLink, Plan]
    compiled: Mapping[ir.RuleLink, Callable[..., Value]]  # those that read no unknown
    unknown_refs: Mapping[ir.Step, Outcome]  # the results of the lookups that end in an unknown
    kept: Set[Path]  # those whose inlining is disabled
    nondeterministic: bool  # whether to call such built-ins


class Evaluator(BodyRunner):
    """For one evaluation. The context holds the known input and data, for compiled code to read."""

    def __init__(self, rules: Rules, context: Context) -> None:
        super().__init__(context)
        self._rules = rules
        self._definitions: dict[Path, tuple[Definition, bool]] = {}

    def solutions(self, query: Plan, scope: Scope) -> Tree:
        (body,) = query.procedure.result.bodies
        return self.ways(body, _frame(query, scope, []), Wanted.ALL)

    def definitions(self) -> tuple[Definition, ...]:
        return tuple([definition for definition, _ in self._definitions.values()])

    def _lookup(self, step: ir.Lookup, frame: Frame) -> Partial:
        unknown = self._rules.unknown_refs.get(step)
        if unknown and type(step.source) is ir.Root and frame[step.source.context].is_original:
            return unknown
        source, keys = source_of(step, frame), [frame[key] for key in step.keys]
        if len(keys) != 1 or type(keys[0]) is str:
            return lookup_names(source, keys, step.location, stored=step.stored)
        return lookup(source, keys[0], step.location, stored=step.stored)

    def _equal(self, step: ir.Equal, frame: Frame) -> Partial:
        # The planner puts first the side that is written second.
        return provided(atoms.equality(frame[step.right], frame[step.left], step.location))

    def _holds(self, step: ir.Holds, frame: Frame) -> Partial:
        return provided(atoms.holds(frame[step.operand], step.location))

    def _build(self, step: ir.Build, frame: Frame) -> Partial:
        items = [frame[item] for item in step.items]
        return collectors.built(_KINDS[step.kind], items, step.location)

    def _apply(self, step: ir.Apply, frame: Frame) -> Partial:
        return self._builtin(frame[Plan].calls[step], [frame[arg] for arg in step.args])

    def _builtin(self, call: BuiltinCall, args: list[Partial]) -> Partial:
        context = self.context
        if not (are_known(args) and (call.is_deterministic or self._rules.nondeterministic)):
            return call.residual(args, must_fail=context.options.strict_builtin_errors)
        result = _attempt(call.site.location, call.site.call, context, *args)
        if monotonic() > context.alarm:
            context.check_time()
        return result

    def _not(self, step: ir.Not, frame: Frame) -> Partial:
        ways = self.ways(step.body, frame, Wanted.FIRST)
        fails = negation(succeeds(ways), step.location)
        return result_of([(fails, True)], self.conflicts_in(ways, stops_early=True))

    def _collect(self, step: ir.Collect, frame: Frame) -> Partial:
        kind, at, bodies = step.kind, step.location, step.bodies
        if index := frame[Plan].indexes[step]:
            found = self._lookup(index.lookup, frame)
            if type(found) is not Outcome and is_known(found):
                bodies = [bodies[place] for place in index.candidates(found)]
        if kind == "first":
            return self._first(step, bodies, frame)
        wanted, tree = Wanted.IN_ORDER if kind == "array" else Wanted.ALL, Tree()
        for body in bodies:
            tree += self.ways(body, frame, wanted)
        if kind == "single":
            return collectors.single_value(tree, step.conflict, at)
        assert kind != "groups"
        self.context.reserve(len(tree))
        return collectors.collected(kind, tree, at)

    def _first(self, step: ir.Collect, bodies: list[list[ir.Step]], frame: Frame) -> Partial:
        trees: list[Tree] = []
        for body in bodies:
            if ways := self.ways(body, frame, Wanted.FIRST):
                trees.append(ways)
                if type(ways[-1]) is Leaf:
                    break
        if not trees:
            return UNDEFINED
        if step in (values := frame[Plan].constant_values) and not self.has_met_conflicts:
            return provided(succeeds([node for tree in trees for node in tree]), values[step])
        return collectors.first_value(trees, step.location)

    def _invoke(self, step: ir.Invoke, frame: Frame) -> Partial:
        args, at = [frame[arg] for arg in step.args], step.location
        if type(step.function) is ir.RuleLink:
            return self._call(step.function, at, args[0], args[1:])
        assert type(step.function) is ir.Runtime
        return self._operation(step.function.name, args, at)

    def _operation(self, name: str, args: list[Any], at: Location) -> Partial:
        """What the runtime's operation of this name does with known values."""
        context = self.context
        operation: list[Any] = [name, *args]
        match operation:
            case "rule_at_keys", scope, _, link, *keys:
                return self._member(link, at, scope, keys)
            case "is_collection", value:
                return provided(atoms.is_collection(value, at))
            case "has_shape", value, kind, length:
                is_array = kind.name == "list"
                return provided(atoms.has_shape(value, list if is_array else dict, length, at))
            case "nest", rows, place:
                return _attempt(at, documents.nest if is_known(rows) else nested, rows, place)
            case "cursor_into", scope, link, _:
                package = self._rules.analysis.tree.root.descend(link.path)
                return self._packages(scope, at).enter(package)
            case "cursor_step", scope, source, key:
                return self._packages(scope, at).step(source, key)
            case "cursor_value", scope, source:
                return self._packages(scope, at).value(source)
            case "cursor_keys", source:
                return keys_of(source, at)
            case "with_input", scope, keys, value:
                return scope.with_input(keys, value, at)
            case "with_data", scope, _, keys, value:
                return scope.with_data(keys, value, at)
            case "with_function", scope, function, replacement:
                return scope.with_function(function, partial(self._call, replacement, at))
            case "with_result", scope, function, value:
                return scope.with_function(function, lambda *_: value)
            case "call_mockable", scope, function, original, *operands:
                mock = scope.mocks.get(function) or partial(self._call, original, at)
                return mock(scope, operands)
            case "is_printing", _:
                return is_printing(context)
            case "print_at", _, place, operands:
                return print_at(context, place, _printable(operands))
            case "check_size", _, value:
                held = value.input if type(value) is Scope else value
                sizes.check_size(context, held)
                return True
            case "check_argument_size", _, call, value:
                sizes.check_argument_size(context, call, value)
                return True
            case "check_member_size", _, collection, *parts:
                sizes.check_member_size(context, collection, *parts)
                return True
        raise AssertionError(f"partial evaluation lacks the operation {name}")

    def _packages(self, scope: Scope, at: Location) -> Packages:
        return Packages(scope, lambda node: self._call(ir.RuleLink(node.path), at, scope, []), at)

    def _call(
        self, callee: ir.RuleLink | BuiltinCall, at: Location, scope: Scope, args: list[Partial]
    ) -> Partial:
        if type(callee) is BuiltinCall:
            return self._builtin(callee, args)
        assert type(callee) is ir.RuleLink
        if scope.documents and not args and (replacement := scope.replacement(callee.path)):
            return settled(replacement[0], at)
        if scope.is_original:
            if (compiled := self._rules.compiled.get(callee)) and are_known(args):
                return _attempt(at, compiled, self.context, *args)
            if callee.path in self._rules.kept:
                return self._use(callee, at, scope, args)
        return self._inline(callee, scope, args)

    def _member(self, link: ir.RuleLink, at: Location, scope: Scope, keys: list[Any]) -> Partial:
        """That of a partial rule. Conflicts among its other members are not met."""
        whole, rules = ir.RuleLink(link.path), self._rules
        if scope.replacement(link.path):
            return lookup_path(self._call(whole, at, scope, []), keys, at)
        if scope.is_original and link in rules.compiled and are_known(keys):
            name, compiled = rules.plans[link].procedure.name, rules.compiled[link]
            return _attempt(at, documents.rule_at_keys, self.context, name, compiled, *keys)
        if scope.is_original and (link in rules.compiled or link.path in rules.kept):
            value = self._call(whole, at, scope, [])
            if type(value) is not Outcome or not value.conflicts:
                return lookup_path(value, keys, at)
        return self._inline(link, scope, keys)

    def _inline(self, link: ir.RuleLink, scope: Scope, args: list[Partial]) -> Partial:
        entry = link, *map(identity_of, args)
        if entry not in scope.memo:
            plan = self._rules.plans[link]
            # It holds the arguments, as their identities last only as long as they do.
            scope.memo[entry] = (
                self._collect(plan.procedure.result, _frame(plan, scope, args)),
                args,
            )
        return scope.memo[entry][0]

    def _use(self, link: ir.RuleLink, at: Location, scope: Scope, args: list[Partial]) -> Partial:
        """The rule stays in the residual. Its conflicts are still found by inlining it."""
        if link.path not in self._definitions:
            params = tuple([Variable("arg") for _ in args])
            tree = tree_of(self._inline(link, scope, list(params)))
            definition = Definition(tuple(map(from_key, link.path)), params, generators_of(tree))
            self._definitions[link.path] = definition, Conflict in map(type, tree)
        definition, has_conflicts = self._definitions[link.path]
        use = Use(definition, tuple(map(term_of, args)), at)
        inlined = self._inline(link, scope, args) if has_conflicts else None
        conflicts = inlined.conflicts if type(inlined) is Outcome else ()
        return Outcome([(Defined(use, at), use)] if definition.generators else [], conflicts)

    performers = MappingProxyType(
        {
            ir.Lookup: _lookup,
            ir.Equal: _equal,
            ir.Holds: _holds,
            ir.Build: _build,
            ir.Apply: _apply,
            ir.Not: _not,
            ir.Collect: _collect,
            ir.Invoke: _invoke,
        }
    )


def _frame(plan: Plan, scope: Scope, args: list[Partial]) -> Frame:
    frame = plan.constants.copy()
    frame[Plan] = plan
    frame.update(zip(plan.procedure.params, (scope, *args), strict=True))
    return frame


def _attempt(at: Location, compute: Callable[..., Value], *args: Any) -> Partial:
    """A conflict among known values is an error only where the unknowns lead to it."""
    try:
        return compute(*args)
    except RegoError as error:
        if error.code != EVAL_CONFLICT_ERROR:
            raise
        return Outcome([], [Conflict(TRUE, error.message, error.location or at)])


def _printable(operands: Partial) -> list[Value]:
    if is_known(operands):
        return list(operands)
    return [each if is_known(each) else "<unknown>" for each in map(value_of, operands.items)]
