"""Globs as OPA matches them. One that has its textbook meaning becomes a regular expression."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from regate.compat.caches import MIB, cached
from regate.compat.glob.matchers import Attempt
from regate.compat.glob.planning import plan
from regate.compat.glob.syntax import Braces, Class, Part, Wildcard, parse_glob
from regate.compat.limits import paced
from regate.compat.regex import Regex
from regate.compat.strings import escape_with_backslashes, string_bytes

_PUNCTUATION = re.compile(r"[!-/:-@\[-^`{-~]")
_RUNS = (Wildcard.RUN, Wildcard.ANY_RUN)


class Glob(NamedTuple):
    matches: Callable[[str], bool]
    memory: int = 0  # the most bytes that its regular expression can take
    regex: str = ""  # if one matches exactly the same texts


def compile_glob(pattern: str, delimiters: tuple[str, ...] | None) -> Callable[[str], bool]:
    """The test of whether a text matches. No delimiters is `None`: an empty list means `.`."""
    return glob_of((pattern, delimiters)).matches


@cached(growth=100, size_of=attrgetter("memory"), max_bytes=128 * MIB)
def glob_of(key: tuple[str, tuple[str, ...] | None]) -> Glob:
    pattern, delimiters = key
    stops = "" if delimiters is None else "".join(delimiters) or "."
    parts = parse_glob(pattern)
    matcher = cache(lambda: plan(parts, stops))

    def as_opa_does(text: str) -> bool:
        return matcher().fits(string_bytes(text), Attempt())

    if not stops:
        parts = [Wildcard.ANY_RUN if part is Wildcard.RUN else part for part in parts]
    match parts:
        case [str(prefix), Wildcard.ANY_RUN, str(suffix)]:  # the two may overlap
            return Glob(lambda text: text.startswith(prefix) and text.endswith(suffix))
    if not _is_textbook(parts):
        return Glob(as_opa_does)
    regex = Regex(written := f"(?s)^{''.join(_regex(part, stops) for part in paced(parts))}$")
    matches = regex.matcher
    if all(isinstance(part, str) or part in _RUNS for part in parts):
        return Glob(matches, regex.memory, written)
    return Glob(
        lambda text: matches(text) if text.isascii() and text else as_opa_does(text), regex.memory
    )


def _is_textbook(parts: Sequence[Part]) -> bool:
    """Whether OPA's faults cannot show, at least on text that is ASCII and not empty."""
    for pair in pairwise(paced(parts)):
        if not any(map(_is_solid, pair)) or all(isinstance(part, str) for part in pair):
            return False
    return not any(map(_is_intricate, parts))


def _is_solid(part: Part) -> bool:
    """Text, or a class that OPA does not take for a wildcard."""
    return part.is_range or not part.negated if isinstance(part, Class) else isinstance(part, str)


def _is_intricate(part: Part) -> bool:
    """A class of one character, or braces that are not simply a list of different texts."""
    if isinstance(part, Braces):
        texts = [each[0] for each in part.alternatives if len(each) == 1 and type(each[0]) is str]
        return len(texts) < len(part.alternatives) or len(set(texts)) == 1
    return isinstance(part, Class) and len(part.characters) == 1 and not part.negated


def _regex(part: Part, stops: str) -> str:
    one = f"[^{_escape(stops)}]" if stops else "."
    match part:
        case str():
            return _escape(part)
        case Class():
            members = ("-" if part.is_range else "").join(map(_escape, paced(part.characters)))
            return f"[{'^' * part.negated}{members}]"
        case Braces():
            return f"(?:{'|'.join(_regex(text, stops) for (text,) in part.alternatives)})"
    return {Wildcard.ONE: one, Wildcard.RUN: f"{one}*", Wildcard.ANY_RUN: ".*"}[part]


def _escape(text: str) -> str:
    return escape_with_backslashes(_PUNCTUATION, text)
