"""Matching simple patterns against short texts with Python's `re`, which is quicker to call.

A pattern qualifies only if every token of it means the same in both syntaxes. As `re`
backtracks, it is given only texts so short that trying every path is still quick.
"""

import re
from collections.abc import Callable

_STEP_BUDGET = 1_000_000
_LONGEST_TEXT = 256
_LONGEST_PATTERN = 500

_ESCAPE = r"\\[!-/:-@\[-`{-~]"
_PERL_CLASS = r"\\[dDwW]"  # not `\s`, which in Python also takes a vertical tab
_CLASS = (
    rf"\[\^?+(?:[0-9]-[0-9]|[a-z]-[a-z]|[A-Z]-[A-Z]|[^-\\\[\]&|~]|{_ESCAPE}|{_PERL_CLASS})++-?\]"
)
_COUNT = "[1-9][0-9]?"
_TOKEN = re.compile(
    rf"""(?:[^\\^$|?*+()\[\]{{}}] | {_ESCAPE} | {_PERL_CLASS} | {_CLASS})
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
