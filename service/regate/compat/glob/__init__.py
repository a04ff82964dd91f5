"""Globs as OPA matches them. One that has its textbook meaning becomes a regular expression."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import pairwise

from regate.compat import JsonObject as JsonObject
from regate.compat.errors import GoError as GoError
from regate.compat.errors import TooLargeError as TooLargeError
from regate.compat.errors import UnsupportedError as UnsupportedError
from regate.compat.glob.matchers import Attempt
from regate.compat.glob.planning import plan
from regate.compat.glob.syntax import Braces, Class, Part, Wildcard, parse_glob
from regate.compat.numbers import number_text as number_text
from regate.compat.regex import compile_matcher
from regate.compat.strings import bytes_string as bytes_string
from regate.compat.strings import quote as quote
from regate.compat.strings import string_bytes
from regate.compat.strings import valid_text as valid_text

_PUNCTUATION = re.compile(r"[!-/:-@\[-^`{-~]")
_RUNS = (Wildcard.RUN, Wildcard.ANY_RUN)


@lru_cache(maxsize=1024)
def compile_glob(pattern: str, delimiters: tuple[str, ...] | None) -> Callable[[str], bool]:
    """The test of whether a text matches. No delimiters is `None`: an empty list means `.`."""
    stops = "" if delimiters is None else "".join(delimiters) or "."
    parts = parse_glob(pattern)
    matcher = cache(lambda: plan(parts, stops))

    def as_opa_does(text: str) -> bool:
        return matcher().fits(string_bytes(text), Attempt())

    if not stops:
        parts = [Wildcard.ANY_RUN if part is Wildcard.RUN else part for part in parts]
    match parts:
        case [str(prefix), Wildcard.ANY_RUN, str(suffix)]:  # the two may overlap
            return lambda text: text.startswith(prefix) and text.endswith(suffix)
    if not _is_textbook(parts):
        return as_opa_does
    matches = compile_matcher(f"(?s)^{''.join(_regex(part, stops) for part in parts)}$")
    if all(isinstance(part, str) or part in _RUNS for part in parts):
        return matches
    return lambda text: matches(text) if text.isascii() and text else as_opa_does(text)


def _is_textbook(parts: Sequence[Part]) -> bool:
    """Whether OPA's faults cannot show, at least on text that is ASCII and not empty."""
    for pair in pairwise(parts):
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
            members = ("-" if part.is_range else "").join(map(_escape, part.characters))
            return f"[{'^' * part.negated}{members}]"
        case Braces():
            return f"(?:{'|'.join(_regex(text, stops) for (text,) in part.alternatives)})"
    return {Wildcard.ONE: one, Wildcard.RUN: f"{one}*", Wildcard.ANY_RUN: ".*"}[part]


def _escape(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", text)
