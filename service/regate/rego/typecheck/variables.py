"""The types of local variables, and of the constants and collections made of them.

A variable takes its type from its first use. For a function's argument that may be a call, so
`f(x) if upper(x)` takes only strings.
"""

from collections import ChainMap
from collections.abc import Iterable
from functools import partial

from regate.rego.analysis.terms import ROOTS, scan
from regate.rego.syntax.nodes import ArrayTerm, Constant, ObjectTerm, SetTerm, Term, Var
from regate.rego.syntax.tree import Node
from regate.rego.typecheck.relations import element_type, overlap, select
from regate.rego.typecheck.types import (
    ANY,
    ANY_OBJECT,
    Type,
    object_of,
    record_of,
    set_of,
    tuple_of,
    type_of_value,
    union,
)
from regate.rego.values import to_key


class Variables:
    def __init__(self, outer: "Variables | None" = None) -> None:
        """What a closure learns about the variables of `outer` stays inside it."""
        self._types: ChainMap[str, Type] = outer._types.new_child() if outer else ChainMap()

    def is_typed(self, term: Term) -> bool:
        if isinstance(term, Var):
            return term.name in self._types or term.name in ROOTS
        return isinstance(term, Constant) or all(map(self.is_typed, scan([term])[0]))

    def type_of(self, term: Term, *, as_pattern: bool = False) -> Type:
        """Where OPA matches a term against a type, it overlooks what is under a computed key."""
        part = partial(self.type_of, as_pattern=as_pattern)
        match term:
            case Var():
                return self._types.get(term.name, ANY)
            case Constant():
                return type_of_value(term.value)
            case ArrayTerm():
                return tuple_of(map(part, term.items))
            case SetTerm():
                return set_of(*map(part, term.items))
            case ObjectTerm():
                fields = {
                    to_key(key.value): part(value)
                    for key, value in term.entries
                    if isinstance(key, Constant)
                }
                if len(fields) == len(term.entries):
                    return record_of(fields)
                keys, values = (union(map(part, side)) for side in zip(*term.entries, strict=True))
                return ANY_OBJECT if as_pattern else object_of(keys, values)
        return ANY

    def match(self, term: Term, expected: Type) -> bool:
        """Whether the term can be of that type. Either way, each of its variables has one after."""
        fits = overlap(self.type_of(term, as_pattern=True), expected)
        if not (isinstance(term, Var) and self.is_typed(term)):
            self._absorb(term, expected if fits else ANY)
        return fits

    def _absorb(self, term: Term, expected: Type) -> None:
        match term:
            case Var() if term.name not in ROOTS:
                # OPA widens a variable inside a collection: after `count([x])`, x may be anything.
                known = self._types.get(term.name)
                self._types[term.name] = union([known, expected]) if known else expected
            case ArrayTerm():
                for index, item in enumerate(term.items):
                    self._absorb(item, select(expected, index) or ANY)
            case SetTerm():
                for item in term.items:
                    self._absorb(item, element_type(expected) or ANY)
            case ObjectTerm():
                for key, value in term.entries:
                    self._absorb(key, ANY)
                    found = select(expected, key.value) if isinstance(key, Constant) else None
                    self._absorb(value, found or ANY)

    def settle(self, nodes: Iterable[Node]) -> None:
        """Give `any` to those variables of the nodes that have no type yet."""
        for variable in scan(nodes)[0]:
            self._types.setdefault(variable.name, ANY)

    def forget(self, nodes: Iterable[Node]) -> None:
        """Give `any` to all variables of the nodes."""
        for variable in scan(nodes)[0]:
            self._types[variable.name] = ANY
