"""Adds size checks where a value whose parts repeat could pass the limit on items.

`[a, a]` costs nothing to build, so forty such steps make a value that is too large to hash, compare
or write out. Checking every value would slow every decision. So this pass estimates how many copies
of its sources each value can hold, and adds a check only where that is many. A checked value then
counts as a source itself, or every later step would be checked too.
The pass runs even when optimisation is off.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from regate.rego.analysis.tree import Path, RuleNode
from regate.rego.optimise.inference import result_types
from regate.rego.optimise.plans import calls, free_locals, inner_bodies, operands_of, targets_of
from regate.rego.planning.steps import (
    Apply,
    Build,
    Collect,
    Const,
    DocumentLink,
    Invoke,
    Local,
    Lookup,
    Operand,
    Procedure,
    Root,
    RuleLink,
    Scan,
    Step,
)
from regate.rego.runtime.overrides import with_data
from regate.rego.runtime.sizes import check_member_size, check_size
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


def insert_size_checks(
    procedure: Procedure, root: RuleNode, rules: Mapping[Path, Growth]
) -> Growth:
    """`rules` holds what this returned for the rules that the procedure uses."""
    estimator = _Estimator(procedure.context, root, rules)
    return Growth(estimator.collect(procedure.result), estimator.passed)


@dataclass
class _Estimator:
    context: Local
    root: RuleNode
    rules: Mapping[Path, Growth]
    copies: dict[Local, Copies] = field(default_factory=dict)
    passed: int = 1
    rule_of: dict[Operand, Operand] = field(default_factory=dict)  # whose value a local is

    def of(self, operand: Operand) -> Copies:
        if isinstance(operand, Root):
            return self.of(operand.context)
        return self.copies.get(operand, _SOURCE) if isinstance(operand, Local) else _SCALAR

    def collect(self, collect: Collect) -> Copies:
        total, emitted = 0, list[Copies]()
        for body in collect.bodies:
            self._body(body)
            parts = operands_of(emit := body[-1])
            if collect.kind in ("single", "first"):
                emitted += map(self.of, parts)
            else:
                copies = sum(self.of(part)[0] for part in parts) * self._repeats(body)
                if total + copies < _MANY:
                    total += copies
                    emitted += map(self.of, parts)
                else:
                    emitted.append(_CHECKED)
                    args = (self.context, Const(object()), *parts)
                    size_check = Invoke(
                        emit.location, Local(), Const(check_member_size), args, False
                    )
                    body.insert(-1, size_check)
        if collect.kind in ("single", "first"):
            return _most(emitted)
        return _bounded((max(1, total), *_most(emitted)))

    def _repeats(self, body: list[Step]) -> int:
        """How many times over the body can emit the same copies."""
        times, own = 1, set[Operand]()  # what is part of the last loop's item, or built from it
        for step in body[:-1]:
            if type(step) is Scan:
                times *= max(1, self.of(step.source)[0] // max(1, self.of(step.value)[0]))
                own = set(targets_of(step))
            elif own.intersection(read := free_locals([step])) and own >= set(self._built(read)):
                own.update(targets_of(step))
        is_shared = own and not own.issuperset(self._built(operands_of(body[-1])))
        return times * _LOOP if is_shared else times

    def _built(self, operands: Iterable[Operand]) -> list[Operand]:
        return [each for each in operands if self.of(each) not in (_SCALAR, _SOURCE)]

    def _body(self, body: list[Step]) -> None:
        steps: list[Step] = []
        for step in body:
            for arg in self._arguments_to_check(step) if type(step) is Invoke else ():
                steps.append(self._size_check(step, arg))
            steps.append(step)
            copies = self._made_by(step)
            if copies[0] >= _MANY and isinstance(step, Build | Apply | Invoke):
                steps.append(self._size_check(step, step.target))
                copies = _CHECKED
            for target in targets_of(step):
                self.copies[target] = copies
        body[:] = steps

    def _made_by(self, step: Step) -> Copies:
        match step:
            case Lookup() | Scan():
                depth = len(step.keys) if isinstance(step, Lookup) else 1
                return self.of(step.source)[depth:] or self.of(step.source)[-1:]
            case Build():
                built = [self.rule_of.get(item, item) for item in self._built(step.items)]
                if len(set(built)) < len(built):  # seldom written, so it can be checked each time
                    return (_MANY,)
                items = [self.of(item) for item in step.items]
                return _bounded((max(1, sum(item[0] for item in items)), *_most(items)))
            case Apply():
                types = result_types(step.builtin)
                if types is not None and types.isdisjoint(COLLECTION_TYPES):
                    return _SCALAR
                args = [self.of(arg) for arg in step.args]
                most = _most([_SOURCE, *args])
                if step.builtin.name in _JOINING:
                    return _bounded((max(1, sum(arg[0] for arg in args)), *(most[1:] or most)))
                return most
            case Invoke():
                if step.args == (self.context,):
                    self.rule_of[step.target] = step.function
                given = _most([_SOURCE, *map(self.of, step.args)])
                *made, last = self._callee(step).result
                return _bounded((*(n * given[0] for n in made), *(n * last for n in given)))
            case Collect():
                return self.collect(step)
        for body in inner_bodies(step):
            self._body(body)
        return _SCALAR

    def _arguments_to_check(self, call: Invoke) -> list[Local]:
        """The arguments that have grown here, and that can grow much more further down."""
        if not any(isinstance(each, RuleLink | DocumentLink) for each in operands_of(call)):
            return []
        onward = self._callee(call).passed
        given = {arg: self.of(arg)[0] for arg in call.args if isinstance(arg, Local)}
        large = [arg for arg, copies in given.items() if copies > 1 and copies * onward >= _MANY]
        if not large:
            self.passed = max(self.passed, onward * max([1, *given.values()]))
        return large

    def _callee(self, call: Invoke) -> Growth:
        if calls(call, with_data):  # it names the root document, but evaluates none of it
            return Growth()
        for link in operands_of(call):
            if isinstance(link, RuleLink | DocumentLink) and (node := self.root.find(link.path)):
                if not node.children:
                    return self.rules.get(node.path, Growth())
                known = [self.rules.get(each.path, Growth()) for each in node.rule_nodes()]
                grown = sum(each.result[0] for each in known if each.result[0] > 1)
                return Growth(_bounded((max(1, grown),)), max([1, *(g.passed for g in known)]))
        return Growth()

    def _size_check(self, step: Step, value: Operand) -> Invoke:
        return Invoke(
            step.location, Local(), Const(check_size), (self.context, value), partial=False
        )


def _most(values: Iterable[Copies]) -> Copies:
    distinct = set(values) or {_SCALAR}
    depth = max(map(len, distinct))
    return tuple(max(each[min(at, len(each) - 1)] for each in distinct) for at in range(depth))


def _bounded(copies: Copies) -> Copies:
    return tuple(min(_MANY, each) for each in copies[:_DEEPEST])
