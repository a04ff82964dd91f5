"""Writes flat lines of a residual as one Rego body.

As in OPA, a loop's item is written as a ref, such as `input.tags[_].name`, which is also the loop.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count, groupby
from typing import Protocol

from regate.compat.limits import check_time
from regate.rego.analysis.terms import extend
from regate.rego.location import NOWHERE
from regate.rego.partial.lowering.negation import can_negate, without_lifted
from regate.rego.partial.lowering.normal_form import Binder, Binding, Way, one_way
from regate.rego.partial.lowering.syntax import collection, literal, unify, untyped, wildcard
from regate.rego.partial.residual import (
    DATA,
    INPUT,
    Call,
    Collection,
    Comprehension,
    Constant,
    Defined,
    Definition,
    Each,
    Equal,
    ForAll,
    Formula,
    Generator,
    Holds,
    Node,
    Not,
    Ref,
    Term,
    Use,
    Variable,
    When,
    Yield,
)
from regate.rego.partial.variables import free_variables, parts_of
from regate.rego.syntax import nodes

_LARGEST_INLINE = 48  # a larger comprehension becomes a support rule, and so is written only once


class Support(Protocol):
    hides_types: bool  # write each term so that the type checker takes it for any value

    def count(self, size: int) -> None: ...

    def test(self, formula: Formula, purpose: str) -> Holds: ...

    def value(self, term: Comprehension) -> Use: ...

    def path_of(self, definition: Definition) -> tuple[str, ...]: ...


@dataclass(slots=True, eq=False)
class _Loop:
    """One that is not yet written, as a line that reads its item can stand for it."""

    item: Variable
    keys: set[Variable]  # with those of the loops that its domain stands for
    items: set[Variable]


class BodyWriter:
    """For one query or rule."""

    def __init__(self, support: Support) -> None:
        self._support = support
        self._numbers = count()
        self._names: dict[Variable, str] = {INPUT: "input", DATA: "data"}
        self._items: dict[Variable, tuple[Term, Variable]] = {}  # the domain and the key of each
        self._uses: dict[str, list[nodes.Var]] = {}

    def parameter(self, variable: Variable) -> nodes.Var:
        return self._declare(variable)

    def whole(self, way: Way, *results: Term) -> tuple[nodes.Body, list[nodes.Term]]:
        body = self._body(way, set())
        values = list(map(self._written, results))
        for place, result in enumerate(results):
            if _has_comprehension(result):  # in a rule's head, OPA finds its `_` unsafe
                body.append(unify(self._use(name := self._new_name()), values[place]))
                values[place] = self._use(name)
        for first, *others in self._uses.values():
            if not others:
                first.name = "_"
        return tuple(body), values

    def _body(
        self, way: Way, defined: set[Hashable], *, in_order: bool = False
    ) -> list[nodes.Expr]:
        """`defined` has the identities of the terms that are, and gains those of the way."""
        check_time()
        body: list[nodes.Expr] = []
        waiting: list[_Loop] = []
        if not self._support.hides_types and any(type(line) is Not for line in way):
            way = without_lifted(way, defined)
        for line in way:
            if type(line) is Binder:
                waiting = self._loop(line, waiting, body)
                if not in_order:
                    continue
            elif waiting and (rest := _not_run_by(line, waiting)) is not None:
                body.append(self._line(line, defined))
                waiting = rest
                continue
            body += self._loops(waiting)
            waiting = []
            if type(line) is not Binder:
                body.append(self._line(line, defined))
        return body + self._loops(waiting)

    def _loop(self, binder: Binder, waiting: list[_Loop], body: list[nodes.Expr]) -> list[_Loop]:
        """Returns the loops that are then waiting."""
        domain, loop = binder.domain, _Loop(binder.value, {binder.key}, {binder.value})
        head = domain.head if type(domain) is Ref else domain
        rest = _not_run_by(Defined(domain, NOWHERE), waiting)
        if rest is None or type(head) is not Variable:
            body += self._loops(waiting)
            waiting = rest = []
        for outer in [each for each in waiting if each not in rest]:
            loop.keys |= outer.keys
            loop.items |= outer.items
        if type(domain) is Call and domain.name == "walk":
            operands = self._term(domain.args[0]), self._declare(binder.value)
            body.append(nodes.Expr(nodes.Call(("walk",), operands, NOWHERE), NOWHERE))
            return []
        if type(head) is not Variable:
            value, domain = self._term(domain), Variable("domain")
            body.append(unify(self._declare(domain), value))
        self._names[binder.key] = self._new_name()
        self._names.pop(binder.value, None)
        self._items[binder.value] = domain, binder.key
        return [*rest, loop]

    def _loops(self, waiting: list[_Loop]) -> list[nodes.Expr]:
        return [unify(wildcard(), self._term(loop.item)) for loop in waiting]

    def _line(self, line: Formula | Binding, defined: set[Hashable]) -> nodes.Expr:
        if isinstance(line, Binding):
            return unify(nodes.Var(line.name, NOWHERE), self._term(line.term))
        if type(line) is Defined:
            return unify(wildcard(), self._term(line.term))
        if type(line) is Holds:
            return nodes.Expr(self._written(line.term), NOWHERE)
        if type(line) is Equal:
            left, right = self._term(line.left), self._term(line.right)
            if line.as_index and type(line.right) is Constant:
                spelling = nodes.Call(("json", "marshal"), (left,), NOWHERE)
                return unify(spelling, literal(str(line.right.value)))
            return unify(right, left) if line.is_swapped else unify(left, right)
        if type(line) is ForAll:
            return self._every(line, defined)
        if type(line) is not Not:
            return self._line(self._support.test(line, "any"), defined)
        atom = line.part
        if self._support.hides_types or not can_negate(atom, defined):
            atom = self._support.test(atom, "not")
        return nodes.Expr(self._line(atom, defined).form, NOWHERE, negated=True)

    def _every(self, loop: ForAll, defined: set[Hashable]) -> nodes.Expr:
        domain, used = self._term(loop.domain), free_variables([loop.body])
        key = self._declare(loop.key) if loop.key in used else None
        value = self._declare(loop.value)
        body = self._body(one_way(loop.body), set(defined)) or [nodes.Expr(literal(True), NOWHERE)]
        return nodes.Expr(nodes.Every(key, value, domain, tuple(body)), NOWHERE)

    def _term(self, term: Term) -> nodes.Term:
        if type(term) is Comprehension and term.size > _LARGEST_INLINE:
            term = self._support.value(term)
        has_type = type(term) is not Variable and type(term) is not Ref
        written = self._written(term)
        return untyped(written) if has_type and self._support.hides_types else written

    def _step(self, key: Term) -> nodes.Term:
        return self._written(key) if type(key) is Constant else self._term(key)

    def _written(self, term: Term) -> nodes.Term:
        self._support.count(term.size if type(term) is Constant else 1)
        match term:
            case Constant():
                return literal(term.value)
            case Variable():
                if term in self._names:
                    return self._use(self._names[term])
                domain, key = self._items[term]
                return extend(self._term(domain), [self._term(key)], NOWHERE)
            case Ref():
                return extend(self._term(term.head), map(self._step, term.path), NOWHERE)
            case Call():
                return nodes.Call(tuple(term.name.split(".")), self._terms(term.args), NOWHERE)
            case Use():
                path = self._support.path_of(term.definition)
                if term.args:
                    return nodes.Call(("data", *path), self._terms(term.args), NOWHERE)
                return extend(nodes.Var("data", NOWHERE), map(literal, path), NOWHERE)
            case Collection():
                return collection(term.kind, self._terms(term.items))
            case Comprehension():
                return self._comprehension(term, term.generators, as_array=False)

    def _terms(self, terms: Iterable[Term]) -> tuple[nodes.Term, ...]:
        return tuple(map(self._term, terms))

    def _comprehension(
        self, of: Comprehension, generators: Sequence[Generator], *, as_array: bool
    ) -> nodes.Term:
        """`as_array` gives its entries as an array, and those of an object as pairs."""
        way: Way = []
        in_order = of.kind == "array"
        while len(generators) == 1 and not isinstance(only := generators[0], Yield):
            if type(only) is When:
                way += one_way(only.condition, repeats=not in_order)
            elif type(only) is Each:
                way.append(Binder(only.key, only.value, only.domain))
            generators = only.then
        body = self._body(way, set(), in_order=in_order)
        if len(generators) == 1 and type(given := generators[0]) is Yield:
            key, value = given.key and self._term(given.key), self._term(given.value)
        else:  # a body has no alternatives, so it loops over an array for each
            arrays = collection("array", tuple(self._alternatives(of, generators)))
            name = self._new_name()
            body.append(unify(self._use(name), extend(arrays, [wildcard(), wildcard()], NOWHERE)))
            if of.kind == "object":
                key, value = (extend(self._use(name), [literal(i)], NOWHERE) for i in (0, 1))
            else:
                key, value = None, self._use(name)
        lines = tuple(body) or (nodes.Expr(literal(True), NOWHERE),)
        if not as_array:
            return nodes.Comprehension(of.kind, key, value, lines, NOWHERE)
        item = collection("array", (key, value)) if key else value
        return nodes.Comprehension("array", None, item, lines, NOWHERE)

    def _alternatives(
        self, of: Comprehension, generators: Sequence[Generator]
    ) -> Iterable[nodes.Term]:
        for is_certain, run in groupby(generators, lambda each: type(each) is Yield):
            if not is_certain:
                yield from (self._comprehension(of, [each], as_array=True) for each in run)
                continue
            entries = [self._terms(parts_of(each)) for each in run]  # type: ignore[arg-type]
            items = [collection("array", each) if each[1:] else each[0] for each in entries]
            yield collection("array", tuple(items))

    def _new_name(self) -> str:
        return f"__local{next(self._numbers)}__1"  # OPA's compiler makes those without a suffix

    def _declare(self, variable: Variable) -> nodes.Var:
        self._names[variable] = name = self._new_name()
        return self._use(name)

    def _use(self, name: str) -> nodes.Var:
        variable = nodes.Var(name, NOWHERE)
        if name not in nodes.ROOTS:
            self._uses.setdefault(name, []).append(variable)
        return variable


def _not_run_by(line: Formula | Binding, waiting: list[_Loop]) -> list[_Loop] | None:
    """The loops that the line does not read. None if it reads one that it cannot stand for."""
    atom = Defined(line.term, NOWHERE) if isinstance(line, Binding) else line
    used = set(free_variables([atom]))
    if not (read := [loop for loop in waiting if used & (loop.keys | loop.items)]):
        return waiting
    if type(atom) not in (Defined, Holds, Equal) or _has_comprehension(atom):
        return None
    if any(loop.item not in used or used & loop.keys for loop in read):
        return None
    return [loop for loop in waiting if loop not in read]


def _has_comprehension(node: Node) -> bool:
    return type(node) is Comprehension or any(map(_has_comprehension, parts_of(node)))
