"""Joins formulas, and leaves out what is plainly true, false or said twice."""

from collections.abc import Hashable, Iterable

from regate.rego.location import NOWHERE, Location
from regate.rego.partial.residual import (
    FALSE,
    TRUE,
    And,
    Call,
    Collection,
    Constant,
    Defined,
    Equal,
    Exists,
    ForAll,
    Formula,
    Holds,
    Not,
    Or,
    Ref,
    Term,
    Use,
    Variable,
)
from regate.rego.values import equal


def conjunction(parts: Iterable[Formula]) -> Formula:
    given = [part for part in parts if part is not TRUE]
    if len(given) < 2:
        return given[0] if given else TRUE
    if FALSE in given:
        return FALSE
    distinct = _flattened(given, And)
    kept = list(distinct.values())
    kinds = set(map(type, kept))
    if (Not in kinds and _has_opposites(distinct, And)) or (Equal in kinds and _clash(kept)):
        return FALSE
    if ForAll in kinds and Not in kinds:
        kept = _with_every(kept)
    if Defined in kinds:
        kept = _without_implied(kept)
    return kept[0] if len(kept) == 1 else And(tuple(kept))


def disjunction(parts: Iterable[Formula]) -> Formula:
    given = [part for part in parts if part is not FALSE]
    if len(given) < 2:
        return given[0] if given else FALSE
    if TRUE in given:
        return TRUE
    distinct = _flattened(given, Or)
    if _has_opposites(distinct, Or):
        return TRUE
    kept = tuple(distinct.values())
    return kept[0] if len(kept) == 1 else Or(kept)


def negation(part: Formula, location: Location = NOWHERE) -> Formula:
    if part is TRUE or part is FALSE:
        return FALSE if part is TRUE else TRUE
    return part.part if type(part) is Not else Not(part, location)


def exists(key: Variable, value: Variable, domain: Term, body: Formula, at: Location) -> Formula:
    return FALSE if body is FALSE else Exists(key, value, domain, body, at)


def restates(atom: Formula, earlier: Formula) -> bool:
    """A quick test of whether the earlier only says that an operand of the atom is defined."""
    if type(earlier) is not Defined:
        return False
    if type(atom) is Equal:
        return atom.left is earlier.term or atom.right is earlier.term
    if type(atom) is Holds or type(atom) is Defined:
        term = atom.term
        return term is earlier.term or (type(term) is Call and earlier.term in term.args)
    return False


def defined_by(formula: Formula) -> set[Hashable]:
    """The identities of the terms that are defined wherever the formula is true."""
    found: set[Hashable] = set()
    _note_formula(formula, found)
    return found


def _note_formula(formula: Formula, found: set[Hashable]) -> None:
    if type(formula) is Equal:
        note_defined(formula.left, found)
        note_defined(formula.right, found)
    elif type(formula) is Holds or type(formula) is Defined:
        note_defined(formula.term, found)
    elif type(formula) is And:
        for part in formula.parts:
            _note_formula(part, found)
    elif type(formula) is Or and formula.parts:
        common = defined_by(formula.parts[0])
        for part in formula.parts[1:]:
            if not common:
                break
            common &= defined_by(part)
        found |= common
    elif type(formula) is Exists:
        note_defined(formula.domain, found)
        _note_formula(formula.body, found)
    elif type(formula) is ForAll:
        note_defined(formula.domain, found)


def note_defined(term: Term, found: set[Hashable], *, itself: bool = True) -> None:
    """Adds the identities of the term, and of all that is defined if it is."""
    if type(term) is Constant:
        return
    if itself:
        found.add(term.identity)
    inner: tuple[Term, ...] = ()
    if type(term) is Ref:
        assert type(term.identity) is tuple
        for length in range(3, len(term.identity)):  # the shorter refs
            found.add(term.identity[:length])
        inner = term.head, *term.path
    elif type(term) is Call or type(term) is Use:
        inner = term.args
    elif type(term) is Collection:
        inner = term.items
    for each in inner:
        if type(each) is not Constant:
            note_defined(each, found)


def _flattened(parts: list[Formula], joined_by: type[And] | type[Or]) -> dict[Hashable, Formula]:
    """Each once, by its identity."""
    distinct: dict[Hashable, Formula] = {}
    for part in parts:
        for each in part.parts if isinstance(part, joined_by) else (part,):
            distinct.setdefault(each.identity, each)
    return distinct


def _has_opposites(distinct: dict[Hashable, Formula], joined_by: type[And] | type[Or]) -> bool:
    for part in distinct.values():
        # An author's `p` or `not p` stays, as a database filter can leave out NULL from both.
        if type(part) is Not and (joined_by is And or part.location is NOWHERE):
            inner = part.part.parts if isinstance(part.part, joined_by) else (part.part,)
            if all(each.identity in distinct for each in inner):
                return True
    return False


def _clash(parts: list[Formula]) -> bool:
    """Whether a term would have to equal two different constants."""
    values = {}
    for part in parts:
        if type(part) is Equal and type(part.right) is Constant:
            if (subject := part.left.identity) not in values:
                values[subject] = part.right.value
            elif not equal(values[subject], part.right.value):
                return True
    return False


def _with_every(parts: list[Formula]) -> list[Formula]:
    """`every` is planned as two tests: the domain is a collection, and no entry fails."""
    kept: list[Formula] = []
    for part in parts:
        last = kept[-1] if kept else None
        if (
            type(last) is ForAll
            and last.body is TRUE
            and type(part) is Not
            and type(loop := part.part) is Exists
            and loop.domain.identity == last.domain.identity
        ):
            kept[-1] = ForAll(loop.key, loop.value, loop.domain, negation(loop.body), loop.location)
        else:
            kept.append(part)
    return kept


def _without_implied(parts: list[Formula]) -> list[Formula]:
    implied: set[Hashable] = set()
    for part in parts:
        if type(part) is Defined:
            note_defined(part.term, implied, itself=False)
        else:
            _note_formula(part, implied)
    return [p for p in parts if type(p) is not Defined or p.term.identity not in implied]
