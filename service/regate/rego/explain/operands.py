"""The values that a reader needs beside an expression."""

from collections.abc import Iterator
from typing import cast

from regate.rego.analysis.terms import ROOTS, Interpolation, is_root, written_name
from regate.rego.explain.documents import InputPaths
from regate.rego.explain.moments import Condition, is_lifted
from regate.rego.explain.wording import brief, listing, source
from regate.rego.syntax.nodes import (
    ArrayTerm,
    Call,
    Constant,
    ObjectTerm,
    Ref,
    SetTerm,
    Term,
    Unify,
    Var,
)
from regate.rego.syntax.tree import children
from regate.rego.values import UNDEFINED, Value

_MOST_TERMS, _MOST_VALUES = 6, 3


def operand_values(
    attempts: list[Condition], paths: InputPaths, *, more: bool = False
) -> dict[str, str]:
    """The values of each term, over several attempts at one condition and perhaps `more`."""
    found: dict[str, dict[str, None]] = {}
    for condition in attempts:
        for term, value in _values(condition):
            if value is not UNDEFINED and (term in found or len(found) < _MOST_TERMS):
                shown = paths.shown(value, condition.moments[-1].step.context.input)
                found.setdefault(term, {})[brief(value) if shown == term else shown] = None
    return {term: _in_turn(list(values), more) for term, values in found.items()}


def _in_turn(values: list[str], more: bool) -> str:
    if len(values) == 1:
        return values[0]
    shown = values[: 1 if len(values[0]) > 40 else _MOST_VALUES]
    return "in turn " + listing(shown, more=more or len(shown) < len(values))


def _values(condition: Condition) -> Iterator[tuple[str, Value]]:
    """Each variable, ref and call with its values, unless the source already tells them."""
    form, last = condition.expr.form, condition.moments[-1]
    sides = (form.left, form.right) if isinstance(form, Unify) else ()
    has_constant = any(isinstance(side, Constant) for side in sides)
    is_assignment = condition.is_assignment and not is_lifted(condition.expr)
    # The value of these is the constant on the other side, or that of the variable assigned.
    told = {side.location for side in sides if last.is_true and (has_constant or is_assignment)}
    told = told if last.expr is condition.expr else set()
    mocks = min((modifier.location.start for modifier in condition.expr.withs), default=None)
    for moment in condition.moments:
        if mocks is not None and moment.expr.location.start >= mocks:
            continue
        for term in moment.terms:
            for variable in _operands(term):
                if variable.name in moment.binds or variable.location not in told:
                    yield written_name(variable.name), moment.value(variable)
            if term in moment.seen and term.location not in told and _is_telling(term, condition):
                earlier = () if moment.passed else moment.step.earlier
                yield from ((_label(term), value) for each, value in earlier if each is term)
                yield _label(term), moment.seen[term]


def _operands(term: Term) -> Iterator[Var]:
    """The named variables that a term uses whole."""
    if isinstance(term, Var):
        if term.name not in ROOTS and written_name(term.name) not in ("", "_"):
            yield term
    elif isinstance(term, Ref | Call | ArrayTerm | SetTerm | ObjectTerm):
        for part in term.path if isinstance(term, Ref) else children(term):
            yield from _operands(cast(Term, part))


def _is_telling(term: Term, condition: Condition) -> bool:
    """That a whole expression is true or false goes without saying."""
    last = condition.moments[-1]
    if term is condition.expr.form and type(last.seen.get(term)) is bool:
        return isinstance(term, Ref) and last.seen[term] is False and not is_root(term, "data")
    if term is condition.expr.form and last.binds:  # `deny[msg]`, where `msg` tells it
        return False
    return not isinstance(term, Interpolation)


def _label(term: Term) -> str:
    if isinstance(term, Ref) and term.path[-1].location.start < term.location.start:
        return f"{source(term.location, 40)}[_]"  # the domain of `some x in`
    return source(term.location, 50)
