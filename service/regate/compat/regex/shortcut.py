"""Matching simple patterns with Python's `re`, which is quicker to call.

A pattern qualifies only if every token of it means the same in both syntaxes. If it can make `re`
backtrack, it is given only texts so short that trying every path is still quick.
"""

import re
from collections.abc import Callable

from regate.compat.limits import LONG_TEXT, before_reading, check_length, check_time
from regate.compat.patterns import lazy_pattern
from regate.compat.strings import bytes_string, string_bytes

_STEP_BUDGET = 1_000_000
_LONGEST_TEXT = 256
_LONGEST_PATTERN = 500

_ESCAPE = r"\\[!-/:-@\[-`{-~]"
_PERL_CLASS = r"\\[dDwW]"  # not `\s`, which in Python also takes a vertical tab
_CLASS = (
    rf"\[\^?+(?:[0-9]-[0-9]|[a-z]-[a-z]|[A-Z]-[A-Z]|[^-\\\[\]&|~]|{_ESCAPE}|{_PERL_CLASS})++-?\]"
)
_CHARACTER = rf"(?:[^\\^$|?*+()\[\]{{}}]|{_ESCAPE}|{_PERL_CLASS}|{_CLASS})"
_CHARACTER_OR_RUN = lazy_pattern(rf"{_CHARACTER}\+?")
_SPACES = {r"\s": "[\t\n\f\r ]", r"\s+": "[\t\n\f\r ]+"}
_COUNT = "[1-9][0-9]?"
_TOKEN = lazy_pattern(
    rf"""{_CHARACTER}
         (?: (?P<repeat>[*+] | \{{{_COUNT},(?:{_COUNT})?\}}) | \{{{_COUNT}\}} | (?P<optional>\?) )?
       | \((?:\?:)? | \)(?P<optional_group>\?)? | (?P<alternative>\|) | \^ | \$""",
    re.VERBOSE,
)


def shortcut(pattern: str) -> tuple[Callable[[str], object], int] | None:
    """For a valid RE2 pattern: an equivalent search, and the longest text to use it on."""
    body = pattern.removeprefix("(?s)")
    if len(body) > _LONGEST_PATTERN or body.count("(") > 20:
        return None
    tokens = list(_TOKEN.finditer(body))
    if sum(len(token[0]) for token in tokens) != len(body):
        return None
    kinds = [token.lastgroup for token in tokens]
    is_anchored = body.startswith("^") and "alternative" not in kinds
    repeats = kinds.count("repeat")
    choices = len(kinds) - kinds.count(None) - repeats
    # Each repeat, and the start of the match, can end at any position of the text.
    positions = repeats + (not is_anchored)
    room = _STEP_BUDGET // (2**choices * (len(body) + 1))
    longest = min(int(room ** (1 / max(positions, 1))) - 1, _LONGEST_TEXT)
    if longest < 1 or "\ufffd" in body:
        return None
    source = "".join(r"\Z" if token[0] == "$" else token[0] for token in tokens)
    compiled = re.compile(source, re.ASCII | (re.DOTALL if body != pattern else re.NOFLAG))
    return (compiled.match if is_anchored else compiled.search), longest


def character_replacer(pattern: str) -> Callable[[str, str], str] | None:
    """A fast way to replace one character or a run of them, as `[^a-z]` and `[0-9]+` match.

    Such a pattern never backtracks, so the text may have any length. None for other patterns.
    """
    source = _SPACES.get(pattern, pattern)
    if len(source) > _LONGEST_PATTERN or "\ufffd" in source:
        return None
    if not _CHARACTER_OR_RUN.fullmatch(source):
        return None
    compiled = re.compile(source, re.ASCII)

    def replace(text: str, new: str) -> str:
        before_reading(text)
        pieces, start, length = [], 0, 0
        while start < len(text):
            end = start + LONG_TEXT
            if run := compiled.match(text, end):  # which must not be cut in two
                end = run.end()
            gaps = compiled.split(text[start:end])
            length += sum(map(len, gaps)) + len(new) * (len(gaps) - 1)
            check_length(length)
            check_time()
            pieces.append(new.join(gaps))
            start = end
        result = "".join(pieces)
        # Bytes that were not UTF-8 may have come together as a character.
        return result if result.isascii() else bytes_string(string_bytes(result))

    return replace
