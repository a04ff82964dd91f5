"""A query with its unknowns, prepared once and then evaluated on any known input and data."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias, TypeVar

from regate.compat.limits import run_within
from regate.rego import ir
from regate.rego.analysis.pipeline import Analysis, analyse_query
from regate.rego.analysis.terms import written_name
from regate.rego.analysis.tree import Kind, Path, RuleNode
from regate.rego.errors import EVAL_CONFLICT_ERROR, RegoError
from regate.rego.location import NOWHERE
from regate.rego.partial.branches import Outcome, generators_of, succeeds
from regate.rego.partial.evaluator import Evaluator, Rules
from regate.rego.partial.formulas import conjunction, disjunction, negation
from regate.rego.partial.lookups import lookup_names
from regate.rego.partial.lowering import PartialRego, as_rego
from regate.rego.partial.plans import Plan, Plans
from regate.rego.partial.residual import DATA, TRUE, Residual, TooLargeError
from regate.rego.partial.scopes import Scope
from regate.rego.partial.unknowns import ROOTS, Holes, document_path, overlaps
from regate.rego.partial.values import Partial, extended
from regate.rego.query import QueryText, named_variables
from regate.rego.runtime.context import Context, Options, Store
from regate.rego.values import Value

Result = TypeVar("Result")
# Gives the compiled code of rules.
Linker: TypeAlias = Callable[[Sequence[ir.RuleLink]], Mapping[ir.RuleLink, Callable[..., Value]]]

# Past this many nodes, Rego is inlined only if that makes it no more than this many times as large.
_ALWAYS_INLINED, _MOST_GROWTH = 5000, 4
_BYTES_PER_PLAN = 2000  # roughly, for a cache


class PartialEvaluator:
    """Of one policy."""

    def __init__(self, analysis: Analysis, link: Linker) -> None:
        self._analysis, self._link = analysis, link
        self._mocked = {name for usage in analysis.usage.values() for name in usage.mocked}
        self._plans = Plans(analysis, self._mocked)

    def prepare(
        self,
        text: QueryText,
        unknown_texts: Sequence[str],
        disable_inlining: Sequence[str],
        shallow_inlining: bool,
        nondeterministic: bool,
        check_time: Callable[[], None],
    ) -> "PartialQuery":
        analysis = self._analysis
        unknowns = [document_path(each, "an unknown") for each in unknown_texts]
        disabled = [document_path(each, "a rule to keep") for each in disable_inlining]
        body, usage = analyse_query(analysis, text.body, text.package, text.imports)
        mocked = self._mocked | usage.mocked
        planner = self._plans if mocked == self._mocked else Plans(analysis, mocked)
        variables = named_variables(body)
        query, plans = planner.of_query(body, variables, usage.rules, check_time)
        paths = {link.path for link in plans}
        kept = {p for p in paths if any(("data", *p)[: len(each)] == each for each in disabled)}
        dependent = self._dependent(plans, unknowns, kept, nondeterministic)
        compiled = self._link([link for link in plans if link.path not in dependent])
        refs = _unknown_refs([query, *plans.values()], unknowns)
        functions = {p for p in paths if analysis.tree.root.descend(p).kind is Kind.FUNCTION}
        shallow = Rules(analysis, plans, compiled, refs, dependent | functions, nondeterministic)
        rules = shallow if shallow_inlining else replace(shallow, kept=kept)
        return PartialQuery(query, tuple(map(written_name, variables)), unknowns, rules, shallow)

    def _dependent(
        self,
        plans: Mapping[ir.RuleLink, Plan],
        unknowns: list[Path],
        kept: set[Path],
        nondeterministic: bool,
    ) -> set[Path]:
        """The rules that cannot run as compiled code, because of what they or their rules read."""
        found = set(kept)
        users: dict[Path, list[Path]] = {}
        for link, plan in plans.items():
            reads = ("data", *link.path), *plan.reads.values()
            waits = plan.is_nondeterministic and not nondeterministic
            if waits or any(overlaps(path, unknowns) for path in reads):
                found.add(link.path)
            for used in self._analysis.used_by(link.path):
                users.setdefault(used, []).append(link.path)
        new = set(found)
        while new := {user for path in new for user in users.get(path, ())} - found:
            found |= new
        return found


class PartialQuery:
    """Immutable, and safe to share between threads."""

    def __init__(
        self,
        plan: Plan,
        variables: tuple[str, ...],
        unknowns: list[Path],
        rules: Rules,
        shallow: Rules,
    ) -> None:
        self._plan, self._variables, self._rules, self._shallow = plan, variables, rules, shallow
        self._input, self._data = Holes.of("input", unknowns), Holes.of("data", unknowns)
        self._documents = _unknown_rules(rules.analysis.tree.root, unknowns)
        self.size = _BYTES_PER_PLAN * (1 + len(rules.plans))

    def residual(self, input: Value, store: Store, options: Options) -> Residual:
        context = Context(input, store, options)
        return run_within(context, self._residual, self._rules, context)

    def rego(
        self, present: Callable[[PartialRego], Result], input: Value, store: Store, options: Options
    ) -> Result:
        context = Context(input, store, options)
        return run_within(context, lambda: present(self._rego(context)))

    def _rego(self, context: Context) -> PartialRego:
        """Inlining repeats a rule wherever it is used. Where that costs much, the rules stay."""
        builtins, shallow = self._rules.analysis.builtins, None
        if self._rules.kept != self._shallow.kept:
            with suppress(TooLargeError):
                inlined = self._residual(self._rules, context)
                if (size := _size(inlined)) > _ALWAYS_INLINED:
                    shallow = self._residual(self._shallow, context)
                if not shallow or size < _MOST_GROWTH * _size(shallow):
                    return as_rego(inlined, builtins)
        return as_rego(shallow or self._residual(self._shallow, context), builtins)

    def _residual(self, rules: Rules, context: Context) -> Residual:
        input, data = self._input.cut_into(context.input), self._data.cut_into(context.store.data)
        scope = Scope(input, data, self._documents)
        scope.is_original = True
        evaluator = Evaluator(rules, context)
        tree = evaluator.solutions(self._plan, scope)
        conflicts = tuple(evaluator.conflicts_in(tree))
        for conflict in conflicts:
            if conflict.condition is TRUE:
                raise RegoError(EVAL_CONFLICT_ERROR, conflict.message, conflict.location)
        condition = holds = succeeds(tree)
        if conflicts:
            fails = disjunction(each.condition for each in conflicts)
            condition = conjunction([holds, negation(fails, conflicts[0].location)])
        return Residual(
            condition,
            holds,
            conflicts,
            self._variables,
            generators_of(tree),
            evaluator.definitions(),
        )


def _size(residual: Residual) -> int:
    generators = [
        *residual.solutions,
        *(g for each in residual.definitions for g in each.generators),
    ]
    conflicts = sum(each.condition.size for each in residual.conflicts)
    return conflicts + sum(each.size for each in generators)


def _unknown_refs(plans: list[Plan], unknowns: list[Path]) -> dict[ir.Step, Outcome]:
    """A ref such as `input.docs.owner` has the same result in every evaluation."""
    return {
        step: lookup_names(ROOTS[path[0]], path[1:], step.location, stored=step.stored)
        for plan in plans
        for step, path in plan.reads.items()
        if type(step) is ir.Lookup and len(step.keys) == len(path) - 1
        if any(path[: len(each)] == each for each in unknowns)
    }


def _unknown_rules(root: RuleNode, unknowns: list[Path]) -> dict[Path, Partial]:
    """The rules and packages that are unknown. If a part of a rule's value is, all of it is."""
    found: dict[Path, Partial] = {}
    for path in [path[1:] for path in unknowns if path[0] == "data"]:
        node: RuleNode | None = root
        for name in path:
            if node and node.kind is Kind.NAMESPACE:
                node = node.children.get(name)
        if node:
            found[node.path] = extended(DATA, node.path, NOWHERE) if node.path else DATA
    return found
