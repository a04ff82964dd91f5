"""A query with its unknowns, prepared once and then evaluated on any known input and data."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from regate.compat.limits import run_within
from regate.rego import ir
from regate.rego.analysis.pipeline import Analysis, analyse_query
from regate.rego.analysis.terms import written_name
from regate.rego.analysis.tree import Kind, Path, RuleNode
from regate.rego.errors import EVAL_CONFLICT_ERROR, RegoError
from regate.rego.location import NOWHERE
from regate.rego.partial.branches import conflicts_in, generators_of, succeeds
from regate.rego.partial.evaluator import Evaluator, Rules
from regate.rego.partial.formulas import conjunction, disjunction, negation
from regate.rego.partial.plans import Plan, Plans
from regate.rego.partial.residual import DATA, TRUE, Residual
from regate.rego.partial.scopes import Scope
from regate.rego.partial.unknowns import Holes, document_path, overlaps
from regate.rego.partial.values import Partial, extended
from regate.rego.query import QueryText, named_variables
from regate.rego.runtime.context import Context, Options, Store
from regate.rego.values import Value

# Gives the compiled code of rules.
Linker: TypeAlias = Callable[[Sequence[ir.RuleLink]], Mapping[ir.RuleLink, Callable[..., Value]]]


class PartialEvaluator:
    """Of one policy."""

    def __init__(self, analysis: Analysis, link: Linker) -> None:
        self._analysis, self._link = analysis, link
        self._mocked = {name for usage in analysis.usage.values() for name in usage.mocked}
        self._plans = Plans(analysis, self._mocked)

    def prepare(
        self,
        text: QueryText,
        unknown_refs: Sequence[str],
        disable_inlining: Sequence[str],
        shallow_inlining: bool,
        nondeterministic: bool,
    ) -> "PartialQuery":
        """The rules at and below `disable_inlining` stay in the residual, as a `Use`. With
        `shallow_inlining`, so do all that read an unknown. With `nondeterministic`, built-ins such
        as `http.send` are called where their operands are known.
        """
        analysis = self._analysis
        unknowns = [document_path(each, "an unknown") for each in unknown_refs]
        disabled = [document_path(each, "a rule to keep") for each in disable_inlining]
        body, usage = analyse_query(analysis, text.body, text.package, text.imports)
        mocked = self._mocked | usage.mocked
        planner = self._plans if mocked == self._mocked else Plans(analysis, mocked)
        variables = named_variables(body)
        query, plans = planner.of_query(body, variables, usage.rules)
        paths = {link.path for link in plans}
        kept = {p for p in paths if any(("data", *p)[: len(each)] == each for each in disabled)}
        dependent = self._dependent(plans, unknowns, kept, nondeterministic)
        compiled = self._link([link for link in plans if link.path not in dependent])
        if shallow_inlining:
            kept = dependent
        rules = Rules(analysis.tree.root, plans, compiled, kept, nondeterministic)
        return PartialQuery(query, tuple(map(written_name, variables)), rules, unknowns)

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
            reads = ("data", *link.path), *plan.reads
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
        self, plan: Plan, variables: tuple[str, ...], rules: Rules, unknowns: list[Path]
    ) -> None:
        self._plan, self._variables, self._rules = plan, variables, rules
        self._input, self._data = Holes.of("input", unknowns), Holes.of("data", unknowns)
        self._documents = _unknown_rules(rules.root, unknowns)

    def evaluate(self, input: Value, store: Store, options: Options) -> Residual:
        context = Context(input, store, options)
        return run_within(context, self._residual, context)

    def _residual(self, context: Context) -> Residual:
        input, data = self._input.cut_into(context.input), self._data.cut_into(context.store.data)
        scope = Scope(input, data, self._documents)
        scope.is_original = True
        tree = Evaluator(self._rules, context).solutions(self._plan, scope)
        conflicts = tuple(conflicts_in(tree, stops_early=False))
        for conflict in conflicts:
            if conflict.condition is TRUE:
                raise RegoError(EVAL_CONFLICT_ERROR, conflict.message, conflict.location)
        condition = holds = succeeds(tree)
        if conflicts:
            fails = disjunction(each.condition for each in conflicts)
            condition = conjunction([holds, negation(fails, conflicts[0].location)])
        return Residual(condition, holds, conflicts, self._variables, generators_of(tree))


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
