"""Turns a scan that ends in an equality test into a lookup.

In `some u in data.users; u.name == input.user` the loop stays as it is, but is given only the
users that an index holds under that name. The index of base data lasts as long as the data. That
of any other collection lasts for a decision, and is made only where a scan repeats.
"""

from collections.abc import Iterator, Mapping
from itertools import zip_longest

from msgspec import Struct, field
from msgspec.structs import replace

from regate.rego import ir
from regate.rego.ir.walk import free_locals, is_silent, locals_read
from regate.rego.optimise.caching import remembered_comprehension
from regate.rego.optimise.facts import Facts

# How far past a scan its test is looked for. This keeps the pass linear.
_REACH = 24
_COMPREHENSIONS = ("array", "set", "object")


class _Test(Struct):
    """`inner`, which follows from the scanned item alone, must equal or hold `outer`."""

    inner: ir.Local
    outer: ir.Operand
    is_membership: bool
    derivation: list[ir.Step]  # the steps that compute `inner`
    hoisted: list[ir.Step]  # the steps after the scan that compute `outer`, or guard that


class _Indexer(Struct):
    procedure: ir.Procedure
    facts: Facts
    is_rule: bool  # a query comes and goes, and must leave no index behind
    lasting: set[ir.Local] = field(default_factory=set)  # parts of base data, or of static rules
    fixed: set[ir.Operand] = field(default_factory=set)  # the same throughout a decision
    given: set[ir.Operand] = field(default_factory=set)  # the same throughout a call

    def body(self, body: list[ir.Step], in_loop: bool) -> bool:
        """Rewrites the body. True if it now has an index that lasts for a decision."""
        indexed, position = False, 0
        while position < len(body):
            step = body[position]
            self._classify(step)
            if type(step) is ir.Scan:
                lasts, repeats = self._lasts(step.source), self._repeats(step.source, in_loop)
                if (lasts or repeats) and (test := self._best_test(step, body, position)):
                    position += self._narrow(step, test, body, position, lasts)
                    indexed |= not lasts
                in_loop = True
            else:
                groups = sum(self.body(inner, in_loop) for inner in step.bodies)
                if groups and in_loop and type(step) is ir.Collect and step.kind in _COMPREHENSIONS:
                    body[position] = remembered_comprehension(step, self.procedure)
            position += 1
        return indexed

    def _lasts(self, operand: ir.Operand) -> bool:
        if not self.is_rule:
            return False
        if type(operand) is ir.Root:
            return operand == ir.Root(self.procedure.context, "data")
        return type(operand) is ir.Const or operand in self.lasting

    def _repeats(self, source: ir.Operand, in_loop: bool) -> bool:
        """Whether a decision can come to scan the same collection again."""
        is_function = len(self.procedure.params) > 1
        if source in self.fixed:
            return in_loop or is_function
        return in_loop and source in self.given

    def _classify(self, step: ir.Step) -> None:
        match step:
            case ir.Scan() if self._lasts(step.source):
                self.lasting.add(step.value)
            case ir.Lookup():
                is_constant = all(type(key) is ir.Const for key in step.keys)
                if self._lasts(step.source) and (is_constant or step.stored):
                    self.lasting.add(step.target)
                for known in (self.fixed, self.given):
                    if is_constant and step.source in known:
                        known.add(step.target)
            case ir.Invoke(function=ir.RuleLink(path=path), args=(self.procedure.context,)):
                lasts = self.is_rule and path in self.facts.static
                (self.lasting if lasts else self.fixed).add(step.target)
            case ir.Collect() | ir.Apply() if self.given.issuperset(free_locals([step])):
                self.given.add(step.target)

    def _best_test(self, scan: ir.Scan, body: list[ir.Step], position: int) -> _Test | None:
        """A test against a variable tells items apart better than one against a constant."""
        tests = list(self._tests(scan, body[position + 1 : position + _REACH]))
        if type(scan.source) is ir.Const or not self._lasts(scan.source):
            tests = [test for test in tests if type(test.outer) is not ir.Const]
        return min(tests, key=lambda test: type(test.outer) is ir.Const, default=None)

    def _tests(self, scan: ir.Scan, following: list[ir.Step]) -> Iterator[_Test]:
        context = self.procedure.context
        own: dict[ir.Local, ir.Step | None] = dict.fromkeys(scan.targets())  # from the item alone
        foreign: dict[ir.Local, ir.Step] = {}  # from anything but the item
        mixed: set[ir.Local] = set()
        guards: list[ir.Step] = []  # foreign tests, which may be there to keep `outer` from failing
        for step, after in zip_longest(following, following[1:]):
            for inner, outer, is_membership in _comparisons(step, after):
                if (
                    type(inner) is ir.Local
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
                foreign.update(dict.fromkeys(step.targets(), step))
                guards += [step] if isinstance(step, ir.Equal | ir.Holds) else []
            elif not is_foreign and _derives(step) and reads - {context} <= own.keys():
                own.update(dict.fromkeys(step.targets(), step))
            else:
                mixed.update(step.targets())

    def _is_rule_value(self, step: ir.Step) -> bool:
        """Of a rule that can be evaluated early, or not at all, and nobody notice."""
        link = step.function if type(step) is ir.Invoke else None
        return type(link) is ir.RuleLink and link.path not in self.facts.acting

    def _narrow(self, scan: ir.Scan, test: _Test, body: list[ir.Step], at: int, lasts: bool) -> int:
        """Returns how many steps it put before the scan."""
        context, location = self.procedure.context, scan.location
        index_of = ir.PartLink(_index_maker(f"{self.procedure.name} index", context, scan, test))
        function = ir.Runtime("candidates_in_data" if lasts else "candidates_in_decision")
        args = (context, index_of, scan.listing, scan.source, test.outer)
        lookup = ir.Invoke(location, ir.Local("candidates"), function, args, partial=False)
        before = [*test.hoisted, lookup]
        if not all(map(is_silent, test.hoisted)):  # a rule that nothing reads raises no conflict
            any_items = ir.Invoke(
                location, ir.Local(), ir.Runtime("has_items"), (scan.source,), partial=False
            )
            before[:0] = [any_items, ir.Holds(location, any_items.target)]
        scan.source, scan.listed = lookup.target, True
        stay = [step for step in body[at : at + _REACH] if step not in test.hoisted]
        body[at : at + _REACH] = [*before, *stay]
        return len(before)


def index_scans(procedure: ir.Procedure, facts: Facts, *, is_rule: bool) -> None:
    fixed: set[ir.Operand] = {
        ir.Root(procedure.context, "input"),
        ir.Root(procedure.context, "data"),
    }
    indexer = _Indexer(procedure, facts, is_rule, fixed=fixed, given=set(procedure.params))
    for body in procedure.result.bodies:
        indexer.body(body, in_loop=False)


def _index_maker(name: str, context: ir.Local, scan: ir.Scan, test: _Test) -> ir.Procedure:
    """Takes the list that the scan would loop over, and files its items by the test's `inner`."""
    at, items, key = scan.location, ir.Local("items"), test.inner
    steps = [replace(step) for step in test.derivation]  # the originals may be indexed next
    if test.is_membership:
        steps.append(ir.Scan(at, None, key := ir.Local(), test.inner, ordered=False))
    if any(type(step) is ir.Scan for step in steps):  # an item may have the same key twice
        keys = ir.Collect(
            at, ir.Local(types=frozenset({frozenset})), "set", [[*steps, ir.Emit(at, key)]]
        )
        steps = [keys, ir.Scan(at, None, key := ir.Local(), keys.target, ordered=False)]
    item = scan.value
    if scan.key:
        steps.append(ir.Build(at, item := ir.Local(), list, (scan.key, scan.value)))
    body = [ir.Scan(at, scan.key, scan.value, items, listed=True), *steps, ir.Emit(at, item, key)]
    return ir.Procedure(name, (context, items), ir.Collect(at, ir.Local(), "groups", [body]))


def _comparisons(step: ir.Step, after: ir.Step | None) -> list[tuple[ir.Operand, ir.Operand, bool]]:
    if type(step) is ir.Equal:
        return [(step.left, step.right, False), (step.right, step.left, False)]
    is_membership = type(step) is ir.Apply and step.builtin.name == "internal.member_2"
    if is_membership and type(step) is ir.Apply and type(after) is ir.Holds:
        return [(step.args[1], step.args[0], True)] if after.operand is step.target else []
    return []


def _derives(step: ir.Step) -> bool:
    if type(step) is ir.Apply:
        return not step.builtin.takes_context
    reads_root = isinstance(step, ir.Lookup | ir.Scan) and type(step.source) is ir.Root
    return isinstance(step, ir.Lookup | ir.Scan | ir.Build) and not reads_root


def _can_hoist(step: ir.Step, scan: ir.Scan) -> bool:
    return not scan.ordered if type(step) is ir.Scan else not step.bodies


def _needed(
    operands: list[ir.Operand], definitions: Mapping[ir.Local, ir.Step | None]
) -> list[ir.Step]:
    """The steps among the definitions that compute the operands, in their order."""
    wanted = set(operands)
    steps: dict[ir.Step, None] = {}
    for local, step in reversed(list(definitions.items())):
        if step and local in wanted:
            steps[step] = None
            wanted.update(locals_read([step]))
    return list(reversed(steps))
