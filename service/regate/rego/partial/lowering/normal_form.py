"""Spreads a formula into alternatives, each a flat list of the lines of a Rego body."""

from collections.abc import Callable, Hashable, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias, final

from regate.compat.limits import check_time, paced
from regate.rego.partial.formulas import negation
from regate.rego.partial.residual import (
    MAX_SIZE,
    And,
    Constant,
    Defined,
    Equal,
    Exists,
    Formula,
    Generator,
    Holds,
    Not,
    Or,
    Ref,
    Term,
    TooLargeError,
    Variable,
    When,
    Yield,
    too_large,
)
from regate.rego.partial.variables import renamed

# Alternatives multiply under `And`. Past this many, a part stays whole, to become a support rule.
_MOST_PRODUCT = 256
# Spread out, a residual may have this many nodes, and this many for each of its own.
_SMALL, _MOST_REPEATS = 4096, 8


@final
@dataclass(slots=True, eq=False)
class Binder:
    """The lines after it run for each entry of the domain."""

    key: Variable
    value: Variable
    domain: Term


@final
@dataclass(slots=True, eq=False)
class Binding:
    """Gives a variable of the query its value."""

    name: str
    term: Term


Line: TypeAlias = Formula | Binder | Binding
Way: TypeAlias = list[Line]


def _ways_of(formula: Formula) -> list[Way]:
    check_time()
    if type(formula) is Or:
        return [way for part in formula.parts for way in _ways_of(part)]
    if type(formula) is And:
        ways: list[Way] = [[]]
        for part in formula.parts:
            ways = _product(ways, _within_limit(part, len(ways)))
        return ways
    if type(formula) is Exists:
        binder, body = _opened(formula)
        return [[binder, *way] for way in _ways_of(body)]
    if type(formula) is Not and type(inner := formula.part) is Or:
        return _ways_of(And(tuple(map(negation, inner.parts))))
    if type(formula) is Not and type(inner := formula.part) is And:
        opposites = list(map(negation, inner.parts))
        if all(type(each) is not Not or _is_plain(each.part) for each in opposites):
            return _ways_of(Or(tuple(opposites)))
    return [[formula]]


def one_way(formula: Formula, *, repeats: bool = True) -> Way:
    """For a place that has room for one body. Unless it `repeats`, it has one solution at most."""
    lines: Way = []
    for part in formula.parts if type(formula) is And else [formula]:
        if type(part) is Exists and repeats:
            binder, body = _opened(part)
            lines += [binder, *one_way(body)]
        elif type(part) is Not and type(part.part) is Or:
            lines += one_way(And(tuple(map(negation, part.part.parts))), repeats=repeats)
        else:
            lines.append(part)
    return lines


def spread(generators: Sequence[Generator]) -> list[tuple[Way, Yield]]:
    """As `compact`, but with each alternative a way of its own, unless that repeats too much."""
    with suppress(TooLargeError):
        ways = _ways_to_yield(generators, _within_limit)
        allowed = _SMALL + _MOST_REPEATS * sum(each.size for each in generators)
        if sum(getattr(line, "size", 1) for way, _ in paced(ways) for line in way) <= allowed:
            return ways
    return compact(generators)


def compact(generators: Sequence[Generator]) -> list[tuple[Way, Yield]]:
    """The ways to each value. They do not keep the order of the values, or their repeats."""
    return _ways_to_yield(generators, _unrepeated)


def _ways_to_yield(
    generators: Sequence[Generator], ways_for: Callable[[Formula, int], list[Way]]
) -> list[tuple[Way, Yield]]:
    """`ways_for` is given a condition, and the number of ways that follow it."""
    found: list[tuple[Way, Yield]] = []
    for each in paced({each.identity: each for each in generators}.values()):
        if isinstance(each, Yield):
            found.append(([], each))
            continue
        rests = _ways_to_yield(each.then, ways_for)
        if isinstance(each, When):
            starts = ways_for(each.condition, len(rests))
        else:
            starts = [[Binder(each.key, each.value, each.domain)]]
        ways = _product(starts, [way for way, _ in rests])
        found += zip(ways, [given for _, given in rests] * len(starts), strict=True)
    return found


def _unrepeated(formula: Formula, times: int) -> list[Way]:
    if times > 1:
        return [[formula]]
    if type(formula) is Exists:
        binder, body = _opened(formula)
        return [[binder, *way] for way in _unrepeated(body, times)]
    return list(map(one_way, formula.parts if type(formula) is Or else [formula]))


def without_defined(way: Way, terms: Set[Hashable]) -> Way:
    """Without the lines that only ask for one of these terms, given by their identities."""
    return [line for line in way if type(line) is not Defined or line.term.identity not in terms]


def _opened(loop: Exists) -> tuple[Binder, Formula]:
    """With new variables: two loops can share theirs, and one body is to hold both."""
    binder = Binder(Variable(loop.key.name), Variable(loop.value.name), loop.domain)
    return binder, renamed(loop.body, {loop.key: binder.key, loop.value: binder.value})


def _within_limit(formula: Formula, times: int) -> list[Way]:
    ways = _ways_of(formula)
    is_too_many = times > 1 and len(ways) > 1 and times * len(ways) > _MOST_PRODUCT
    return [one_way(formula)] if is_too_many else ways


def _product(starts: list[Way], rests: list[Way]) -> list[Way]:
    if len(starts) == len(rests) == 1:
        starts[0] += rests[0]
        return starts
    if len(rests) * sum(map(len, starts)) + len(starts) * sum(map(len, rests)) > MAX_SIZE:
        raise too_large()
    return [start + rest for start in starts for rest in rests]


def _is_plain(formula: Formula) -> bool:
    """Whether it is an atom of which `not` covers every part, wherever it stands."""
    if type(formula) is Equal:
        return not formula.as_index and _is_path(formula.left) and _is_path(formula.right)
    return type(formula) is Holds and _is_path(formula.term)


def _is_path(term: Term) -> bool:
    if type(term) is Ref:
        return type(term.head) is Variable and all(type(step) is Constant for step in term.path)
    return type(term) is Constant or type(term) is Variable
