"""When an atom can follow `not`, which does not cover the operands of a call."""

from collections.abc import Hashable
from typing import TypeGuard

from regate.rego.partial.formulas import defined_by, note_defined
from regate.rego.partial.lowering.normal_form import Binder, Binding, Way, without_defined
from regate.rego.partial.residual import (
    INPUT,
    Call,
    Collection,
    Comprehension,
    Constant,
    Equal,
    Formula,
    Holds,
    Not,
    Ref,
    Term,
    Use,
    Variable,
)


def _lifted(atom: Holds | Equal) -> list[Term]:
    """What Rego evaluates outside a `not` before this atom. If it is undefined, the line fails."""
    found: list[Term] = []
    for side in (atom.left, atom.right) if type(atom) is Equal else (atom.term,):
        if type(side) is Ref:
            found += side.path if type(side.head) is Variable else (side.head, *side.path)
        elif type(side) is Use and not side.args:
            continue
        elif type(atom) is Holds and (type(side) is Call or type(side) is Use):
            found += side.args
        elif type(side) is not Variable:
            found.append(side)
    return found


def can_negate(atom: Formula, defined: set[Hashable]) -> TypeGuard[Holds | Equal]:
    if type(atom) is Holds or (type(atom) is Equal and not atom.as_index):
        return all(_is_defined(term, defined) for term in _lifted(atom))
    return False


def _is_defined(term: Term, defined: set[Hashable]) -> bool:
    if type(term) is Collection:
        return all(_is_defined(item, defined) for item in term.items)
    is_certain = type(term) in (Constant, Comprehension, Variable) and term is not INPUT
    return is_certain or term.identity in defined


def without_lifted(way: Way, defined: set[Hashable]) -> Way:
    """Notes what the lines show to be defined. `not f(input.x)` itself demands `input.x`."""
    for line in way:
        if type(line) is Binder:
            note_defined(line.domain, defined)
        elif not isinstance(line, Binding | Binder):
            defined |= defined_by(line)
    demanded: set[Hashable] = set()
    for line in way:
        if type(line) is Not and can_negate(line.part, defined):
            for term in _lifted(line.part):
                note_defined(term, demanded)
    return without_defined(way, demanded)
