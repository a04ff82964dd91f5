"""Go's `regexp`, on RE2.

This calls the extension module beneath `re2`, whose Python wrapper costs several times the match.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property, partial
from itertools import islice
from operator import attrgetter
from time import monotonic
from typing import Any, TypeVar

from regate.compat.caches import MIB, cached
from regate.compat.errors import GoError, TooLargeError
from regate.compat.limits import (
    MAX_STRING_LENGTH,
    before_long_work,
    check_length,
    check_time,
    paced,
)
from regate.compat.patterns import lazy_pattern
from regate.compat.regex.classes import in_re2_syntax
from regate.compat.regex.shortcut import character_replacer, shortcut
from regate.compat.strings import bytes_string, string_bytes, valid_text

Spans = list[tuple[int, int]]  # of the match and then each group, in bytes; -1 if absent
Result = TypeVar("Result")

# RE2 fills its budget with the automaton that it builds as it reads, so a pattern gets the smallest
# that leaves room for one. Go takes far larger programs than RE2's usual 8 MiB, as for `\pL{300}`.
_MEMORY_BUDGETS = (MIB // 8, MIB // 2, 2 * MIB, 8 * MIB, 128 * MIB)
_USUAL_BUDGET = 8 * MIB
_BYTES_PER_INSTRUCTION = 512
# At worst, a search takes a step for each byte of the text and each instruction of the program.
_STEPS_ON_THE_LOOP = 2_000_000
_STEPS_WITHOUT_A_DEADLINE = 30_000_000
# In bytes. RE2 holds the GIL while it compiles, and floods standard error past a million nodes.
_LONGEST_PATTERN = 1_000_000
_TOO_LARGE = "a regular expression is too large to compile"  # though Go may take it
_SECONDS_BETWEEN_CHECKS = 0.0005
_REFERENCE = lazy_pattern(r"\$(?:(\$)|\{(\w+)\}|(\w+))")
_GROUP_NUMBER = lazy_pattern(r"0|[1-9][0-9]{0,7}")


class Regex:
    """Raises `GoError` if the pattern is invalid. `memory` is the most bytes that it can take."""

    def __init__(self, pattern: str, *, captures: bool = False) -> None:
        program, self.memory = _compile(pattern, captures)
        self._pattern = pattern
        self._match = program.Match
        self._anywhere = program.Anchor.UNANCHORED
        self._instructions: int = program.ProgramSize()
        self._longest_on_the_loop = _STEPS_ON_THE_LOOP // self._instructions
        self._group_count: int = program.NumberOfCapturingGroups()
        self._group_names: list[tuple[bytes, int]] = program.NamedCapturingGroups()

    @cached_property
    def matcher(self) -> Callable[[str], bool]:
        """The quickest test of whether a text has a match anywhere."""
        matches = copy(self).matches  # a cycle through `self` would outlive its place in the cache
        search, longest = shortcut(self._pattern) or (bool, -1)
        match, anywhere, on_the_loop = self._match, self._anywhere, self._longest_on_the_loop

        def has_match(text: str) -> bool:
            if (size := len(text)) <= longest:
                return search(text) is not None
            if size > on_the_loop or not text.isascii():
                return matches(text)
            start: int = match(anywhere, text.encode(), 0, size)[0][0]
            return start >= 0

        return has_match

    def matches(self, text: str) -> bool:
        try:
            raw = text.encode()
        except UnicodeEncodeError:
            raw = valid_text(text).encode()
        if (size := len(raw)) > self._longest_on_the_loop:
            spans = self._run(partial(self._match, self._anywhere, raw, 0, size), raw)
        else:
            spans = self._match(self._anywhere, raw, 0, size)
        start: int = spans[0][0]
        return start >= 0

    def find_all(self, text: str, limit: int) -> list[str]:
        """The text of each match. A negative limit is none."""
        raw = string_bytes(text)
        found = islice(self._matches_in(raw), None if limit < 0 else limit)
        return self._run(lambda: [bytes_string(raw[slice(*each[0])]) for each in found], raw)

    def find_groups(self, text: str, limit: int) -> list[list[str]]:
        raw = string_bytes(text)
        found = islice(self._matches_in(raw), None if limit < 0 else limit)
        return self._run(lambda: [[bytes_string(raw[a:b]) for a, b in each] for each in found], raw)

    def split(self, text: str) -> list[str]:
        raw = string_bytes(text)
        return [""] if self._pattern and not text else self._run(partial(self._split, raw), raw)

    def _split(self, raw: bytes) -> list[str]:
        parts = []
        resume = start = 0
        for spans in self._matches_in(raw):
            start, end = spans[0]
            if end > 0:
                parts.append(bytes_string(raw[resume:start]))
            resume = end
        return parts if start == len(raw) else [*parts, bytes_string(raw[resume:])]

    def replace(self, text: str, template: str) -> str:
        """In the template, `$1` and `${name}` stand for groups."""
        if self._replace_characters and "$" not in template:
            return self._replace_characters(text, template)
        raw = string_bytes(text)
        return self._run(partial(self._replace, raw, _parse_template(template)), raw)

    @cached_property
    def _replace_characters(self) -> Callable[[str, str], str] | None:
        return character_replacer(self._pattern)

    def _replace(self, raw: bytes, pieces: list[bytes | int | str]) -> str:
        result = bytearray()
        resume = 0
        for spans in self._matches_in(raw):
            result += raw[resume : spans[0][0]]
            for piece in pieces:
                result += piece if isinstance(piece, bytes) else self._group(raw, spans, piece)
                if len(result) > MAX_STRING_LENGTH:
                    check_length(len(result))
            resume = spans[0][1]
        return bytes_string(bytes(result) + raw[resume:])

    def _group(self, raw: bytes, spans: Spans, name: int | str) -> bytes:
        if isinstance(name, int):
            return raw[slice(*spans[name])] if name <= self._group_count else b""
        named = (spans[group] for each, group in self._group_names if each == name.encode())
        return next((raw[start:end] for start, end in named if start >= 0), b"")

    def _run(self, search: Callable[[], Result], raw: bytes) -> Result:
        """RE2 releases the GIL, but cannot be stopped in the middle of a search."""
        if len(raw) > self._longest_on_the_loop:
            if len(raw) * self._instructions > _STEPS_WITHOUT_A_DEADLINE:
                from regate.compat.spare_threads import run_abandonable  # slow to import

                return run_abandonable(search)
            before_long_work()
        return search()

    def _matches_in(self, raw: bytes) -> Iterator[Spans]:
        if not raw.isascii():
            try:
                raw.decode()
            except UnicodeDecodeError:
                return self._matches_in_invalid(bytes_string(raw))
        return self._matches_in_valid(raw)

    def _matches_in_invalid(self, text: str) -> Iterator[Spans]:
        """Go reads a byte that is not UTF-8 as U+FFFD, which is two bytes longer."""
        replaced, size = [], 0
        for char in paced(text):
            valid = valid_text(char)
            if valid != char:
                replaced.append(size)
            size += len(valid.encode())

        def original(offset: int) -> int:
            return offset - 2 * bisect_left(replaced, offset)

        for spans in self._matches_in_valid(valid_text(text).encode()):
            yield [(original(start), original(end)) for start, end in spans]

    def _matches_in_valid(self, raw: bytes) -> Iterator[Spans]:
        """Successive matches. An empty one counts neither right after another nor mid-character."""
        match, anywhere, size = self._match, self._anywhere, len(raw)
        position, previous_end, next_check = 0, -1, monotonic() + _SECONDS_BETWEEN_CHECKS
        while position <= size:
            if monotonic() > next_check:  # by time, as one search may read the whole text
                check_time()
                next_check = monotonic() + _SECONDS_BETWEEN_CHECKS
            spans = match(anywhere, raw, position, size)
            start, end = spans[0]
            if start < 0:
                return
            if end > start:
                position = previous_end = end
                yield spans
                continue
            position = end + 1
            if start != previous_end and (start == size or raw[start] & 0xC0 != 0x80):
                yield spans


# Nearly all of these budgets goes unused, as few patterns ever need a large automaton.
compile_regex = cached(size_of=attrgetter("memory"), max_bytes=128 * MIB)(Regex)
compile_with_groups = cached(size_of=attrgetter("memory"), max_bytes=32 * MIB)(
    partial(Regex, captures=True)
)


def compile_matcher(pattern: str) -> Callable[[str], bool]:
    """The test of whether a text has a match anywhere."""
    return compile_regex(pattern).matcher


def _compile(pattern: str, captures: bool) -> tuple[Any, int]:
    """RE2's program, and its memory budget."""
    from re2 import _re2  # type: ignore[import-untyped]

    source = string_bytes(pattern if len(pattern) > _LONGEST_PATTERN else in_re2_syntax(pattern))
    if len(source) > _LONGEST_PATTERN:
        raise TooLargeError(_TOO_LARGE)
    options = _re2.RE2.Options()
    options.log_errors = False
    options.never_capture = not captures
    for budget in _MEMORY_BUDGETS:
        if budget < len(source) * 8:  # the size of an instruction
            continue
        if budget > MIB:
            before_long_work()
        options.max_mem = budget
        program = _re2.RE2(source, options)
        if program.ok():
            if budget >= min(program.ProgramSize() * _BYTES_PER_INSTRUCTION, _USUAL_BUDGET):
                return program, budget
        elif not program.error().startswith(b"pattern too large"):
            raise GoError(f"error parsing regexp: {bytes_string(program.error())}")
    raise TooLargeError(_TOO_LARGE)


@cached(growth=16)
def _parse_template(template: str) -> list[bytes | int | str]:
    """Literal text as bytes, and the number or the name of each group that it refers to."""
    pieces: list[bytes | int | str] = []
    resume = 0
    for found in _REFERENCE.finditer(template):
        check_time()
        pieces.append(string_bytes(template[resume : found.start()]))
        resume = found.end()
        name = found[2] or found[3]
        pieces.append(b"$" if found[1] else int(name) if _GROUP_NUMBER.fullmatch(name) else name)
    return [piece for piece in (*pieces, string_bytes(template[resume:])) if piece != b""]
