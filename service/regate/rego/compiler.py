"""Compiles rules as they are asked for: each is planned, optimised and generated.

A rule's code follows from the rule and those that it uses, whatever else has been compiled.
"""

from collections.abc import Callable, Iterable, Iterator, Set
from threading import Lock

from msgspec import Struct

from regate.rego import ir
from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.tree import Kind, Path, RuleNode
from regate.rego.codegen.functions import compile_procedure
from regate.rego.codegen.inline import INLINE_BUILTINS
from regate.rego.ir.rules import RulePlanner
from regate.rego.ir.walk import all_steps, parts_of
from regate.rego.optimise.caching import print_once
from regate.rego.optimise.calls import SmallFunction, small_function
from regate.rego.optimise.facts import facts_of
from regate.rego.optimise.growth import Growth, insert_size_checks
from regate.rego.optimise.guards_first import put_guards_first
from regate.rego.optimise.members import describe_members
from regate.rego.optimise.pipeline import optimise
from regate.rego.optimise.rule_index import split_definitions
from regate.rego.query import Query, QueryText
from regate.rego.units import CompiledRule, Listed, Parts, Rules, Unit


class _Summary(Struct):
    """What the users of a rule are compiled with."""

    growth: Growth
    small: SmallFunction | None
    is_quick: bool
    prints: bool  # it, or anything that it reaches


class _Entry(Struct):
    inputs: object  # what it was compiled from: if that is unchanged, it can be reused
    rule: CompiledRule
    summary: _Summary
    keyed: list[ir.RuleLink]  # the members of partial rules that it asks for


class Compiler:
    """`also_mocked` names functions that a query replaces, beside those that the rules do.

    Rules that are as they were in `previous` are not compiled again. `on_plan` is shown each plan
    just before its code is generated.
    """

    def __init__(
        self,
        analysis: Analysis,
        *,
        optimize: bool = True,
        also_mocked: Set[str] = frozenset(),
        planner: type[RulePlanner] = RulePlanner,
        previous: "Compiler | None" = None,
        on_plan: Callable[[ir.Procedure], object] | None = None,
    ) -> None:
        self.analysis = analysis
        self.mocked = also_mocked | {n for usage in analysis.usage.values() for n in usage.mocked}
        self._facts = facts_of(analysis) if optimize else None
        self._planner = planner
        self._on_plan = on_plan
        self._nodes = {node.path: node for node in analysis.order}
        self._entries: dict[ir.RuleLink, _Entry] = {}
        self._summaries: dict[Path, _Summary] = {}
        self._reusable = dict(previous._entries) if previous else {}
        self._lock = Lock()

    def rules(self, paths: Iterable[Path], keyed: Iterable[ir.RuleLink] = ()) -> Rules:
        """The rules at these paths, and all that they can reach."""
        with self._lock:
            links = [*map(ir.RuleLink, self.analysis.reach(paths)), *keyed]
            rules: Rules = {}
            for link in links:  # which grows
                if link not in rules:
                    rules[link] = (entry := self._entry(link)).rule
                    links += entry.keyed
            self._reusable = {}
            return rules

    def query(self, query: Query) -> tuple[Unit, Rules]:
        used = query.usage.rules
        rules = self.rules(used)
        procedure = self._planner(self.analysis, self.mocked).query(
            query.body, query.results, query.location
        )
        self._optimise(procedure, None, {path: self._summaries[path] for path in used})
        unit = self._generate(procedure)
        return unit, rules | self.rules((), _keyed_links(unit))

    def _earlier(self, path: Path) -> Set[Path]:
        """The rules to compile before this one. A rule below `p[x]` may lead back to `p`."""
        uses = self.analysis.used_by(path)
        if not (self._nodes[path].children and path in self.analysis.reach(uses)):
            return uses
        acyclic = (each for each in uses if path not in self.analysis.reach([each]))
        return self.analysis.uses[path].union(acyclic)

    def _entry(self, wanted: ir.RuleLink) -> _Entry:
        pending = [wanted]  # a chain of rules can be too long to recurse along
        while wanted not in self._entries:
            earlier = self._earlier((link := pending[-1]).path)
            if missing := [path for path in earlier if path not in self._summaries]:
                pending += map(ir.RuleLink, missing)
            elif pending.pop() not in self._entries:
                used = {path: self._summaries[path] for path in earlier}
                self._entries[link] = entry = self._rule(link, self._nodes[link.path], used)
                if not link.keys:
                    self._summaries[link.path] = entry.summary
        return self._entries[wanted]

    def _rule(self, link: ir.RuleLink, node: RuleNode, used: dict[Path, _Summary]) -> _Entry:
        facts = self._facts
        definitions = [each.rules for each in node.rule_nodes()] if node.children else node.rules
        about = facts and facts.about({node.path, *self.analysis.used_by(node.path)})
        inputs = definitions, about, used, self.mocked, self._planner
        if (known := self._reusable.get(link)) and known.inputs == inputs:
            return known
        procedure = self._planner(self.analysis, self.mocked).rule(node, link.keys)
        prints = any(each.prints for each in used.values()) or any(
            "internal.print" in self.analysis.usage[rule].builtins for rule in node.rules
        )
        if prints and node.arity and node.kind is Kind.FUNCTION and not self._planner.shows_calls:
            print_once(procedure)
        growth = self._optimise(procedure, node.path, used)
        listed: Listed = None
        if facts and node.kind is Kind.SET and not link.keys:
            listed = "store" if node.path in facts.static else "decision"
        members = describe_members(procedure) if listed == "decision" else None
        unit = self._generate(procedure)
        is_quick = (
            not node.children
            and all(each.is_quick for each in used.values())
            and all(INLINE_BUILTINS.issuperset(self.analysis.usage[r].builtins) for r in node.rules)
        )
        rule = CompiledRule(unit, listed, is_quick, members)
        small = small_function(procedure) if facts and node.kind is Kind.FUNCTION else None
        if Parts in map(type, unit.links.values()):
            parts = list(parts_of(all_steps([procedure.result])))
            del procedure
            while parts:  # freeing thousands of plans in one step would hold the GIL
                parts.pop()
        summary = _Summary(growth, small, is_quick, prints)
        return _Entry(inputs, rule, summary, list(_keyed_links(unit)))

    def _optimise(
        self, procedure: ir.Procedure, path: Path | None, used: dict[Path, _Summary]
    ) -> Growth:
        growths = {each: summary.growth for each, summary in used.items()}
        growth = insert_size_checks(procedure, self.analysis.tree.root, growths)
        if self._planner is RulePlanner:  # one that traces must see a body run as it is written
            put_guards_first(procedure)
        if self._facts:
            small = {each: summary.small for each, summary in used.items() if summary.small}
            optimise(procedure, path, self._facts, small)
        else:
            procedure.watches_clock = len(procedure.params) > 1
            split_definitions(procedure, None)
        return growth

    def _generate(self, procedure: ir.Procedure) -> Unit:
        if self._on_plan:
            self._on_plan(procedure)
        return compile_procedure(procedure)


def plans_of(analysis: Analysis, text: QueryText, *, optimize: bool) -> list[ir.Procedure]:
    """The plan of a query, and then those of the rules that it reaches, by name."""
    query, plans = Query(analysis, text), list[ir.Procedure]()
    mocked = query.usage.mocked
    Compiler(analysis, optimize=optimize, also_mocked=mocked, on_plan=plans.append).query(query)
    return sorted(plans, key=lambda plan: (plan.name != "query", plan.name, len(plan.params)))


def _keyed_links(unit: Unit) -> Iterator[ir.RuleLink]:
    for target in unit.links.values():
        if type(target) is ir.RuleLink and target.keys:
            yield target
        elif type(target) is Unit:
            yield from _keyed_links(target)
        elif type(target) is Parts:
            yield from (link for part in target.units.values() for link in _keyed_links(part))
