"""Adds size checks where a value whose parts repeat could pass the limit on items.

`[a, a]` costs nothing to build, so forty such steps make a value that is too large to hash, compare
or write out. Checking every value would slow every decision. So this pass estimates how many copies
of its sources each value can hold, and adds a check only where that is many. A checked value then
counts as a source itself, or every later step would be checked too.
The pass runs even when optimisation is off.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import prod
from typing import NamedTuple

from msgspec import Struct, field

from regate.rego import ir
from regate.rego.analysis.tree import Path, RuleNode
from regate.rego.ir.walk import calls, free_locals
from regate.rego.values import COLLECTION_TYPES

_MANY = 1024
_LOOP = 32  # the copies that a loop is taken to make of a collection built outside it
_DEEPEST = 8
# These can hold all of their operands. Any other built-in holds no more than its largest.
_JOINING = ("array.concat", "object.union", "json.patch")

# The copies in a value, in any one of its items, in any one of theirs, and so on. The last number
# stands for all that is deeper.
Copies = tuple[int, ...]
_SCALAR: Copies = (0,)
_SOURCE: Copies = (1,)
_CHECKED: Copies = (1, 1)


class Growth(NamedTuple):
    """How many copies of its operands, the input or the data a rule can put in one value."""

    result: Copies = _SOURCE
    passed: int = 1  # in an argument, or the input, of what it calls


_NO_GROWTH = Growth()


def insert_size_checks(
    procedure: ir.Procedure, root: RuleNode, rules: Mapping[Path, Growth]
) -> Growth:
    """`rules` holds what this returned for the rules that the procedure uses."""
    estimator = _Estimator(procedure.context, root, rules)
    return Growth(estimator.collect(procedure.result), estimator.passed)


class _Estimator(Struct):
    context: ir.Local
    root: RuleNode
    rules: Mapping[Path, Growth]
    copies: dict[ir.Local, Copies] = field(default_factory=dict)
    passed: int = 1
    rule_of: dict[ir.Operand, ir.Operand] = field(default_factory=dict)  # whose value a local is

    def of(self, operand: ir.Operand) -> Copies:
        if type(operand) is ir.Local:
            return self.copies.get(operand, _SOURCE)
        return self.of(operand.context) if type(operand) is ir.Root else _SCALAR

    def collect(self, collect: ir.Collect) -> Copies:
        total, emitted = 0, set[Copies]()
        is_value = collect.kind in ("single", "first")
        for body in collect.bodies:
            self._body(body)
            parts = (emit := body[-1]).operands()
            copies = 0 if is_value else sum(self.of(part)[0] for part in parts)
            if copies and total + (copies := copies * self._repeats(body)) >= _MANY:
                emitted.add(_CHECKED)
                body.insert(
                    -1, self._check("check_member_size", emit, ir.Const(ir.Token()), *parts)
                )
            else:
                total += copies
                emitted.update(map(self.of, parts))
        return _most(*emitted) if is_value else _holding(total, _most(*emitted))

    def _repeats(self, body: list[ir.Step]) -> int:
        """How many times over the body can emit the same copies."""
        scans = [step for step in body if type(step) is ir.Scan]
        times = prod(max(1, self.of(s.source)[0] // max(1, self.of(s.value)[0])) for s in scans)
        if not (scans and (emitted := self._built(body[-1].operands()))):
            return times
        own = set[ir.Operand](scans[-1].targets())  # the last loop's item, and what is built of it
        for step in body[body.index(scans[-1]) + 1 : -1]:
            if own.intersection(read := free_locals([step])) and own.issuperset(self._built(read)):
                own.update(step.targets())
        return times if own.issuperset(emitted) else times * _LOOP

    def _built(self, operands: Iterable[ir.Operand]) -> list[ir.Operand]:
        return [each for each in operands if self.of(each) not in (_SCALAR, _SOURCE)]

    def _body(self, body: list[ir.Step]) -> None:
        steps: list[ir.Step] = []
        for step in body:
            if type(step) is ir.Lookup or type(step) is ir.Scan:
                source = self.of(step.source)
                copies = source[len(step.keys) if type(step) is ir.Lookup else 1 :] or source[-1:]
            elif type(step) is ir.Invoke:
                copies = self._invoked(step, steps)
            elif type(step) is ir.Apply:
                copies = self._applied(step)
            elif type(step) is ir.Build:
                copies = self._collection(step)
            elif type(step) is ir.Collect:
                copies = self.collect(step)
            else:
                for inner in step.bodies:
                    self._body(inner)
                steps.append(step)
                continue
            steps.append(step)
            if copies[0] >= _MANY and isinstance(step, ir.Build | ir.Apply | ir.Invoke):
                steps.append(self._check("check_size", step, step.target))
                copies = _CHECKED
            for target in step.targets() if copies != _SOURCE else ():
                self.copies[target] = copies
        body[:] = steps

    def _collection(self, step: ir.Build) -> Copies:
        built = [self.rule_of.get(item, item) for item in self._built(step.items)]
        if len(set(built)) < len(built):  # seldom written, so it can be checked each time
            return (_MANY,)
        items = list(map(self.of, step.items))
        return _holding(sum(item[0] for item in items), _most(*set(items)))

    def _applied(self, step: ir.Apply) -> Copies:
        types = step.builtin.result_types
        if types is not None and types.isdisjoint(COLLECTION_TYPES):
            return _SCALAR
        args = list(map(self.of, step.args))
        most = _most(_SOURCE, *args)
        if step.builtin.name in _JOINING:
            return _holding(sum(arg[0] for arg in args), most[1:] or most)
        return most

    def _invoked(self, call: ir.Invoke, before: list[ir.Step]) -> Copies:
        """Checks the arguments that have grown here, and that can grow much more further down."""
        if call.args == (self.context,):
            self.rule_of[call.target] = call.function
        args, callee = list(map(self.of, call.args)), self._callee(call)
        given = _most(_SOURCE, *args)
        if callee and given[0] > 1 and given[0] * callee.passed >= _MANY:
            for arg in dict.fromkeys(call.args):
                if (copies := self.of(arg)[0]) > 1 and copies * callee.passed >= _MANY:
                    token = ir.Const(ir.Token())
                    before.append(self._check("check_argument_size", call, token, arg))
        elif callee:
            self.passed = max(self.passed, callee.passed * given[0])
        return _returned((callee or _NO_GROWTH).result, given)

    def _callee(self, call: ir.Invoke) -> Growth | None:
        """None if the call evaluates no rule."""
        for link in call.operands():
            if type(link) is ir.RuleLink or type(link) is ir.DocumentLink:
                # `with_data` names the root document, but evaluates none of it.
                node = None if calls(call, "with_data") else self.root.find(link.path)
                if not (node and node.children):
                    return self.rules.get(link.path, _NO_GROWTH)
                depth = len(link.path)
                known = [each for path, each in self.rules.items() if path[:depth] == link.path]
                grown = sum(each.result[0] for each in known if each.result[0] > 1)
                return Growth(_holding(grown, ()), max([1, *(each.passed for each in known)]))
        return None

    def _check(self, operation: str, step: ir.Step, *args: ir.Operand) -> ir.Invoke:
        function = ir.Runtime(operation)
        return ir.Invoke(step.location, ir.Local(), function, (self.context, *args), partial=False)


@lru_cache(1024)
def _most(*values: Copies) -> Copies:
    values = values or (_SCALAR,)
    depth = max(map(len, values))
    return tuple(max(each[min(at, len(each) - 1)] for each in values) for at in range(depth))


@lru_cache(1024)
def _returned(result: Copies, given: Copies) -> Copies:
    *made, last = result
    return _bounded((*(n * given[0] for n in made), *(n * last for n in given)))


@lru_cache(1024)
def _holding(total: int, items: Copies) -> Copies:
    return _bounded((max(1, total), *items))


def _bounded(copies: Copies) -> Copies:
    return tuple(min(_MANY, each) for each in copies[:_DEEPEST])
