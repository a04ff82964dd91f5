"""Compiled RE2 patterns, searched the way Go's `regexp` searches.

This calls the extension module beneath `re2`, whose Python wrapper costs several times the match.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from regate.compat import JsonObject as JsonObject
from regate.compat.errors import GoError, TooLargeError
from regate.compat.errors import UnsupportedError as UnsupportedError
from regate.compat.numbers import number_text as number_text
from regate.compat.regex.classes import in_re2_syntax
from regate.compat.regex.shortcut import shortcut
from regate.compat.strings import bytes_string, string_bytes, valid_text
from regate.compat.strings import quote as quote

Spans = list[tuple[int, int]]  # of the match and then each group, in bytes; -1 if absent

# Go takes far larger programs than RE2 does by default, such as `\pL{300}`.
_MEMORY_BUDGETS = (8 << 20, 128 << 20)


class Regex:
    def __init__(self, pattern: str, *, captures: bool) -> None:
        program = _compile(pattern, captures)
        self._match = program.Match
        self._anywhere = program.Anchor.UNANCHORED
        self.group_count: int = program.NumberOfCapturingGroups()
        self.group_names: list[tuple[bytes, int]] = program.NamedCapturingGroups()

    def matches(self, text: str) -> bool:
        try:
            raw = text.encode()
        except UnicodeEncodeError:
            raw = valid_text(text).encode()
        start: int = self._match(self._anywhere, raw, 0, len(raw))[0][0]
        return start >= 0

    def find_all(self, raw: bytes) -> Iterator[Spans]:
        if not raw.isascii():
            try:
                raw.decode()
            except UnicodeDecodeError:
                return self._find_in_invalid(bytes_string(raw))
        return self._find_in_valid(raw)

    def _find_in_invalid(self, text: str) -> Iterator[Spans]:
        """Go reads a byte that is not UTF-8 as U+FFFD, which is two bytes longer."""
        replaced, size = [], 0
        for char in text:
            valid = valid_text(char)
            if valid != char:
                replaced.append(size)
            size += len(valid.encode())

        def original(offset: int) -> int:
            return offset - 2 * bisect_left(replaced, offset)

        for spans in self._find_in_valid(valid_text(text).encode()):
            yield [(original(start), original(end)) for start, end in spans]

    def _find_in_valid(self, raw: bytes) -> Iterator[Spans]:
        """Successive matches. An empty one counts neither right after another nor mid-character."""
        position, previous_end = 0, -1
        while position <= len(raw):
            spans = self._match(self._anywhere, raw, position, len(raw))
            start, end = spans[0]
            if start < 0:
                return
            if end > start:
                position = previous_end = end
                yield spans
                continue
            position = end + 1
            if start != previous_end and (start == len(raw) or raw[start] & 0xC0 != 0x80):
                yield spans


@lru_cache(maxsize=256)
def compile_regex(pattern: str, captures: bool = False) -> Regex:
    return Regex(pattern, captures=captures)


@lru_cache(maxsize=1024)
def compile_matcher(pattern: str) -> Callable[[str], bool]:
    """The test of whether a text has a match anywhere. Raises `GoError` if invalid."""
    matches = Regex(pattern, captures=False).matches
    search, longest = shortcut(pattern) or (None, 0)
    if search is None:
        return matches
    return lambda text: search(text) is not None if len(text) <= longest else matches(text)


def _compile(pattern: str, captures: bool) -> Any:
    from re2 import _re2  # type: ignore[import-untyped]

    source = string_bytes(in_re2_syntax(pattern))
    options = _re2.RE2.Options()
    options.log_errors = False
    options.never_capture = not captures
    for budget in _MEMORY_BUDGETS:
        options.max_mem = budget
        program = _re2.RE2(source, options)
        if program.ok():
            return program
    if program.error().startswith(b"pattern too large"):  # Go may yet take it
        raise TooLargeError("a regular expression is too large to compile")
    raise GoError(f"error parsing regexp: {bytes_string(program.error())}")
