"""Reads a glob into parts. Parts compare by value."""

import re
from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

from regate.compat.errors import GoError, TooLargeError
from regate.compat.limits import check_time
from regate.compat.strings import valid_text

# Brackets hold one range or a list of characters, never both: `[a-z0-9]` is an error.
_DEEPEST_BRACES = 32
_CLASS = re.compile(r"\[(!?+)(?:(.)-(.)|(?!.-)((?:\\.|[^\\\]])++))\]", re.DOTALL)
# A NUL ends a run of text, and anywhere else it ends the pattern.
_TEXT = re.compile(r"((?:\\[^\0]|[^\\\0*?\[{])*+)\\?\0?")
_TEXT_IN_BRACES = re.compile(r"((?:\\[^\0]|[^\\\0*?\[{,}])*+)\\?\0?")
_WILDCARD = re.compile(r"\*\*?|\?")
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)


class Wildcard(Enum):
    ONE = "?"
    RUN = "*"
    ANY_RUN = "**"


@dataclass(frozen=True)
class Class:
    characters: str  # of a range, its two ends
    is_range: bool
    negated: bool

    def accepts(self, character: str) -> bool:
        if self.is_range:
            return (self.characters[0] <= character <= self.characters[1]) != self.negated
        return (character in self.characters) != self.negated


@dataclass
class Braces:
    alternatives: list[list["Part"]]


Part: TypeAlias = str | Wildcard | Class | Braces


def parse_glob(pattern: str) -> list[Part]:
    """Braces that are still open at the end are closed there."""
    if "\ufffd" in valid_text(pattern):
        raise GoError("could not read rune")
    whole = Braces([[]])
    opened = [whole]
    position = 0
    while position < len(pattern) and (character := pattern[position]) != "\0":
        check_time()
        parts, in_braces = opened[-1].alternatives[-1], len(opened) > 1
        found = None
        if character == "{":
            if len(opened) > _DEEPEST_BRACES:
                message = f"glob.match: braces nest more than {_DEEPEST_BRACES} deep"
                raise TooLargeError(message)
            opened.append(Braces([[]]))
            parts.append(opened[-1])
        elif character == "," and in_braces:
            opened[-1].alternatives.append([])
        elif character == "}" and in_braces:
            opened.pop()
        elif character == "[":
            parts.append(_class(found := _CLASS.match(pattern, position)))
        elif found := _WILDCARD.match(pattern, position):
            parts.append(Wildcard(found[0]))
        elif found := (_TEXT_IN_BRACES if in_braces else _TEXT).match(pattern, position):
            parts += filter(None, [_ESCAPED.sub(r"\1", found[1])])
        position = found.end() if found else position + 1
    return whole.alternatives[0]


def _class(found: re.Match[str] | None) -> Class:
    if not found or "\0" in found[0]:
        raise GoError("expected one range or a list of characters, and a closing ]")
    negation, low, high, listed = found.groups()
    if listed:
        return Class(_ESCAPED.sub(r"\1", listed), False, bool(negation))
    if high < low:
        raise GoError(f"hi character '{high}' should be greater than lo '{low}'")
    return Class(low + high, True, bool(negation))
