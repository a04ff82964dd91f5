"""Groups the parts of a glob as OPA groups them, since its answers depend on the grouping."""

from collections.abc import Sequence
from itertools import accumulate

from regate.compat.errors import TooLargeError
from regate.compat.glob.matchers import (
    Choice,
    Containing,
    Counted,
    Ends,
    Literal,
    Matcher,
    One,
    Row,
    Run,
    RunThenText,
    Split,
)
from regate.compat.glob.syntax import Braces, Class, Part, Wildcard
from regate.compat.strings import string_bytes

_NOTHING = Literal(b"")
_MOST_PARTS = 256


def plan(parts: Sequence[Part], delimiters: str) -> Matcher:
    if len(parts) > _MOST_PARTS:
        raise TooLargeError(f"glob.match: more than {_MOST_PARTS} parts in a row")
    return _sequence([_part(part, delimiters) for part in parts])


def _part(part: Part, delimiters: str) -> Matcher:
    match part:
        case str():
            return Literal(string_bytes(part))
        case Class(characters, is_range=False, negated=False) if len(characters) == 1:
            return Literal(string_bytes(characters))
        case Class(characters, is_range=False, negated=True):
            return One(part.accepts, characters)
        case Class():
            return One(part.accepts, None)
        case Wildcard.ONE:
            return One(lambda character: character not in delimiters, delimiters)
        case Braces():
            return _braces(part.alternatives, delimiters)
    return Run(delimiters if part is Wildcard.RUN else "")


def _braces(alternatives: list[list[Part]], delimiters: str, *, factor: bool = True) -> Matcher:
    before, after = _shared_ends(alternatives) if factor else (0, 0)
    if not before and not after:
        members = [plan(each, delimiters) for each in alternatives]
        return Choice(members) if len(members) > 1 else members[0]
    middles: list[list[Part]] = []
    for each in alternatives:
        if (middle := each[before : len(each) - after]) not in middles:
            middles.append(middle)
    first = alternatives[0]
    pieces = [plan(first[:before], delimiters)] if before else []
    pieces += [_braces(middles, delimiters, factor=all(middles))] if any(middles) else []
    pieces += [plan(first[-after:], delimiters)] if after else []
    return _sequence(pieces)


def _shared_ends(alternatives: list[list[Part]]) -> tuple[int, int]:
    """How many parts all alternatives start with, and end with. The two counts grow in turn."""
    others = list(alternatives)
    shortest = others.pop(others.index(min(others, key=len)))
    before = after = 0
    for step in range(len(shortest) if others else 0):
        if before + after >= len(shortest):
            break
        starts = [before == step and other[step] == shortest[step] for other in others]
        ends = after == step and all(other[~step] == shortest[~step] for other in others)
        is_claimed = starts[0] and 2 * step + 1 >= len(shortest)
        before += all(starts)
        after += ends and not is_claimed
    return before, after


def _sequence(members: list[Matcher]) -> Matcher:
    while stretch := _stretch_to_join(members):
        members[stretch] = [_joined(members[stretch])]
    return _tree(members)


def _stretch_to_join(members: Sequence[Matcher]) -> slice | None:
    """Going from the left, a stretch displaces an earlier one that is shorter or narrower."""
    wild, fixed = _run_lengths(members)
    widths = [0, *accumulate(member.width or 0 for member in members)]
    best, best_count, best_width = None, 1, None
    for start, count in enumerate(map(max, wild, fixed)):
        width = None if wild[start] == count else widths[start + count] - widths[start]
        is_wider = width is not None and best_width is not None and width > best_width
        if count > best_count or (count > 1 and is_wider):
            best, best_count, best_width = slice(start, start + count), count, width
    return best


def _run_lengths(members: Sequence[Matcher]) -> tuple[list[int], list[int]]:
    """The lengths of two runs that start at each member: like wildcards, and fixed widths."""
    wild, fixed, following = [0], [0], None
    for member in reversed(members):
        excluded = _excluded(member)
        wild.append(0 if excluded is None else 1 + wild[-1] * (excluded == following))
        fixed.append(0 if member.width is None else 1 + fixed[-1])
        following = excluded
    return wild[:0:-1], fixed[:0:-1]


def _excluded(member: Matcher) -> str | None:
    """What a bare wildcard cannot match. None for anything else."""
    if isinstance(member, Run) and not member.prefix:
        return member.delimiters
    return member.excluded if isinstance(member, One) else None


def _joined(members: Sequence[Matcher]) -> Matcher:
    excluded, *others = set(map(_excluded, members))
    if others or excluded is None:
        return Row(members)
    singles = sum(isinstance(member, One) for member in members)
    if not singles:
        return Run(excluded)
    return Counted(singles, singles if singles == len(members) else None, string_bytes(excluded))


def _tree(members: Sequence[Matcher]) -> Matcher:
    """Splits at the last of the widest members, or else at the first member."""
    if len(members) < 2:
        return members[0] if members else _NOTHING
    widths = [(each.width, index) for index, each in enumerate(members) if each.width is not None]
    index = max(widths)[1] if widths else 0
    left, middle, right = _tree(members[:index]), members[index], _tree(members[index + 1 :])
    if isinstance(middle, Literal) and middle.text and (known := _around(left, middle.text, right)):
        return known
    return Split(left, middle, right)


def _around(left: Matcher, text: bytes, right: Matcher) -> Matcher | None:
    match left, right:
        case Run("", b""), Run("", b""):
            return Containing(text)
        case Run(delimiters, b""), Literal(b""):
            return RunThenText(delimiters, text)
        case Literal(b""), Run(delimiters, b""):
            return Run(delimiters, text)
        case Literal(b""), RunThenText("", suffix):
            return Ends(text, suffix)
        case Run("", prefix), Literal(b""):
            return Ends(prefix, text)
    return None
