"""Turns a scan that ends in an equality test into a lookup.

In `some u in data.users; u.name == input.user` the loop stays as it is, but is given only the
users that an index holds under that name. The index of base data lasts as long as the data. That
of any other collection lasts for a decision, and is made only where a scan repeats.
"""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field
from itertools import zip_longest

from regate.rego.optimise.caching import remembered_comprehension
from regate.rego.optimise.facts import Facts
from regate.rego.optimise.plans import free_locals, inner_bodies, is_silent, locals_read, targets_of
from regate.rego.planning.steps import (
    Apply,
    Build,
    Collect,
    Const,
    Emit,
    Equal,
    Holds,
    Invoke,
    Local,
    Lookup,
    Operand,
    PartLink,
    Procedure,
    Root,
    RuleLink,
    Scan,
    Step,
)
from regate.rego.runtime.access import has_items
from regate.rego.runtime.indexes import candidates_in_data, candidates_in_decision

# How far past a scan its test is looked for. This keeps the pass linear.
_REACH = 24


@dataclass
class _Test:
    """`inner`, which follows from the scanned item alone, must equal or hold `outer`."""

    inner: Local
    outer: Operand
    is_membership: bool
    derivation: list[Step]  # the steps that compute `inner`
    hoisted: list[Step]  # the steps after the scan that compute `outer`, or guard that


@dataclass
class _Indexer:
    procedure: Procedure
    facts: Facts
    is_rule: bool  # a query comes and goes, and must leave no index behind
    lasting: set[Local] = field(default_factory=set)  # parts of base data, or of static rules
    fixed: set[Operand] = field(default_factory=set)  # the same throughout a decision
    given: set[Operand] = field(default_factory=set)  # the same throughout a call

    def body(self, body: list[Step], in_loop: bool) -> bool:
        """Rewrites the body. True if it now has an index that lasts for a decision."""
        indexed, position = False, 0
        while position < len(body):
            step = body[position]
            self._classify(step)
            if isinstance(step, Scan):
                lasts, repeats = self._lasts(step.source), self._repeats(step.source, in_loop)
                if (lasts or repeats) and (test := self._best_test(step, body, position)):
                    position += self._narrow(step, test, body, position, lasts)
                    indexed |= not lasts
                in_loop = True
            else:
                groups = sum(self.body(inner, in_loop) for inner in inner_bodies(step))
                if groups and in_loop and isinstance(step, Collect) and step.target.types:
                    body[position] = remembered_comprehension(step, self.procedure)
            position += 1
        return indexed

    def _lasts(self, operand: Operand) -> bool:
        if not self.is_rule:
            return False
        if isinstance(operand, Root):
            return operand == Root(self.procedure.context, "data")
        return isinstance(operand, Const) or operand in self.lasting

    def _repeats(self, source: Operand, in_loop: bool) -> bool:
        """Whether a decision can come to scan the same collection again."""
        is_function = len(self.procedure.params) > 1
        if source in self.fixed:
            return in_loop or is_function
        return in_loop and source in self.given

    def _classify(self, step: Step) -> None:
        match step:
            case Scan() if self._lasts(step.source):
                self.lasting.add(step.value)
            case Lookup():
                is_constant = all(isinstance(key, Const) for key in step.keys)
                if self._lasts(step.source) and (is_constant or step.stored):
                    self.lasting.add(step.target)
                for known in (self.fixed, self.given):
                    if is_constant and step.source in known:
                        known.add(step.target)
            case Invoke(function=RuleLink(path=path), args=(self.procedure.context,)):
                lasts = self.is_rule and path in self.facts.static
                (self.lasting if lasts else self.fixed).add(step.target)
            case Collect() | Apply() if self.given.issuperset(free_locals([step])):
                self.given.add(step.target)

    def _best_test(self, scan: Scan, body: list[Step], position: int) -> _Test | None:
        """A test against a variable tells items apart better than one against a constant."""
        tests = list(self._tests(scan, body[position + 1 : position + _REACH]))
        if isinstance(scan.source, Const) or not self._lasts(scan.source):
            tests = [test for test in tests if not isinstance(test.outer, Const)]
        return min(tests, key=lambda test: isinstance(test.outer, Const), default=None)

    def _tests(self, scan: Scan, following: list[Step]) -> Iterator[_Test]:
        context = self.procedure.context
        own: dict[Local, Step | None] = dict.fromkeys(targets_of(scan))  # from the item alone
        foreign: dict[Local, Step] = {}  # from anything but the item
        mixed: set[Local] = set()
        guards: list[Step] = []  # foreign tests, which may be there to keep `outer` from failing
        for step, after in zip_longest(following, following[1:]):
            for inner, outer, is_membership in _comparisons(step, after):
                if (
                    isinstance(inner, Local)
                    and inner in own
                    and not (outer in own or outer in mixed)
                ):
                    moved = {*guards, *_needed([outer, *free_locals(guards)], foreign)}
                    hoisted = [each for each in following if each in moved]
                    yield _Test(inner, outer, is_membership, _needed([inner], own), hoisted)
            reads = set(free_locals([step]))
            is_foreign = reads.isdisjoint(own) and reads.isdisjoint(mixed)
            if not (is_silent(step) or (is_foreign and self._is_rule_value(step))):
                return
            if is_foreign and _can_hoist(step, scan):
                foreign.update(dict.fromkeys(targets_of(step), step))
                guards += [step] if isinstance(step, Equal | Holds) else []
            elif not is_foreign and _derives(step) and reads - {context} <= own.keys():
                own.update(dict.fromkeys(targets_of(step), step))
            else:
                mixed.update(targets_of(step))

    def _is_rule_value(self, step: Step) -> bool:
        """Of a rule that can be evaluated early, or not at all, and nobody notice."""
        link = step.function if isinstance(step, Invoke) else None
        return isinstance(link, RuleLink) and link.path not in self.facts.acting

    def _narrow(self, scan: Scan, test: _Test, body: list[Step], at: int, lasts: bool) -> int:
        """Returns how many steps it put before the scan."""
        context, location = self.procedure.context, scan.location
        index_of = PartLink(_index_maker(f"{self.procedure.name} index", context, scan, test))
        function = Const(candidates_in_data if lasts else candidates_in_decision)
        args = (context, index_of, Const(scan.listing), scan.source, test.outer)
        lookup = Invoke(location, Local("candidates"), function, args, partial=False)
        before = [*test.hoisted, lookup]
        if not all(map(is_silent, test.hoisted)):  # a rule that nothing reads raises no conflict
            any_items = Invoke(location, Local(), Const(has_items), (scan.source,), partial=False)
            before[:0] = [any_items, Holds(location, any_items.target)]
        scan.source, scan.listed = lookup.target, True
        stay = [step for step in body[at : at + _REACH] if step not in test.hoisted]
        body[at : at + _REACH] = [*before, *stay]
        return len(before)


def index_scans(procedure: Procedure, facts: Facts, *, is_rule: bool) -> None:
    fixed: set[Operand] = {Root(procedure.context, "input"), Root(procedure.context, "data")}
    indexer = _Indexer(procedure, facts, is_rule, fixed=fixed, given=set(procedure.params))
    for body in procedure.result.bodies:
        indexer.body(body, in_loop=False)


def _index_maker(name: str, context: Local, scan: Scan, test: _Test) -> Procedure:
    """Takes the list that the scan would loop over, and files its items by the test's `inner`."""
    at, items, key = scan.location, Local("items"), test.inner
    steps = [copy(step) for step in test.derivation]  # the originals may be indexed next
    if test.is_membership:
        steps.append(Scan(at, None, key := Local(), test.inner, ordered=False))
    if any(type(step) is Scan for step in steps):  # an item may have the same key twice
        keys = Collect(at, Local(types=frozenset({frozenset})), "set", [[*steps, Emit(at, key)]])
        steps = [keys, Scan(at, None, key := Local(), keys.target, ordered=False)]
    item = scan.value
    if scan.key:
        steps.append(Build(at, item := Local(), list, (scan.key, scan.value)))
    body = [Scan(at, scan.key, scan.value, items, listed=True), *steps, Emit(at, item, key)]
    return Procedure(name, (context, items), Collect(at, Local(), "groups", [body]))


def _comparisons(step: Step, after: Step | None) -> list[tuple[Operand, Operand, bool]]:
    if isinstance(step, Equal):
        return [(step.left, step.right, False), (step.right, step.left, False)]
    is_membership = isinstance(step, Apply) and step.builtin.name == "internal.member_2"
    if is_membership and isinstance(step, Apply) and isinstance(after, Holds):
        return [(step.args[1], step.args[0], True)] if after.operand is step.target else []
    return []


def _derives(step: Step) -> bool:
    if isinstance(step, Apply):
        return not step.builtin.takes_context
    reads_root = isinstance(step, Lookup | Scan) and isinstance(step.source, Root)
    return isinstance(step, Lookup | Scan | Build) and not reads_root


def _can_hoist(step: Step, scan: Scan) -> bool:
    return not scan.ordered if isinstance(step, Scan) else not inner_bodies(step)


def _needed(operands: list[Operand], definitions: Mapping[Local, Step | None]) -> list[Step]:
    """The steps among the definitions that compute the operands, in their order."""
    wanted = set(operands)
    steps: dict[Step, None] = {}
    for local, step in reversed(list(definitions.items())):
        if step and local in wanted:
            steps[step] = None
            wanted.update(locals_read(step))
    return list(reversed(steps))
