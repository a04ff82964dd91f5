"""The ways in which OPA tests a stretch of bytes against part of a glob, with their faults.

OPA's library, gobwas/glob 0.2.3, does not give a glob its textbook meaning. A policy has been
tested against what the library does, so each departure is kept here, and marked by an example.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import TypeAlias

from regate.compat.errors import TooLargeError, UnsupportedError
from regate.compat.limits import check_time, paced
from regate.compat.strings import bytes_string, string_bytes, valid_text

# Where a matcher first applies, and each place at which it can end from there.
Found: TypeAlias = tuple[int, Sequence[int]] | None

_MOST_STEPS = 250_000


class Attempt:
    """One call of `glob.match`. Remembering answers keeps it polynomial, which OPA is not."""

    def __init__(self) -> None:
        self.answers: dict[tuple[Matcher, bytes], bool] = {}
        self._steps = 0

    def spend(self, steps: int) -> None:
        check_time()
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise TooLargeError(f"glob.match passed {_MOST_STEPS:,} steps")


class Matcher:
    width: int | None = None  # in characters, if OPA takes it to be fixed

    def fits(self, raw: bytes, attempt: Attempt) -> bool:
        raise NotImplementedError

    def find(self, raw: bytes, attempt: Attempt) -> Found:
        return None


@dataclass(eq=False)
class Literal(Matcher):
    text: bytes

    def __post_init__(self) -> None:
        self.width = len(bytes_string(self.text))

    def fits(self, raw: bytes, attempt: Attempt) -> bool:
        return raw == self.text

    def find(self, raw: bytes, attempt: Attempt) -> Found:
        start = raw.find(self.text)
        return None if start < 0 else (start, [start + len(self.text)])


@dataclass(eq=False)
class One(Matcher):
    accepts: Callable[[str], bool]
    excluded: str | None  # if it accepts all but a list of characters
    width = 1

    def fits(self, raw: bytes, attempt: Attempt) -> bool:
        text = bytes_string(raw[:5])
        return len(text) <= 1 and self.accepts(valid_text(text) or "\ufffd")  # `?` matches ""

    def find(self, raw: bytes, attempt: Attempt) -> Found:
        for start, character in _characters(raw):
            attempt.spend(1)
            if self.accepts(character):
                return start, [start + len(character.encode())]
        return None


@dataclass(eq=False)
class Run(Matcher):
    """A wildcard, perhaps after some text."""

    delimiters: str
    prefix: bytes = b""

    def fits(self, raw: bytes, attempt: Attempt) -> bool:
        rest = raw[len(self.prefix) :]
        return raw.startswith(self.prefix) and _delimiter(rest.find, self.delimiters) is None

    def find(self, raw: bytes, attempt: Attempt) -> Found:
        if (start := raw.find(self.prefix)) < 0:
            return None
        rest = raw[(begin := start + len(self.prefix)) :]
        return start, _boundaries(rest[: _delimiter(rest.find, self.delimiters)], begin)


@dataclass(eq=False)
class RunThenText(Matcher):
    delimiters: str
    suffix: bytes

    def fits(self, raw: bytes, attempt: Attempt) -> bool:
        run = raw.removesuffix(self.suffix)
        return raw.endswith(self.suffix) and _delimiter(run.find, self.delimiters) is None

    def find(self, raw: bytes, attempt: Attempt) -> Found:
        if (end := raw.find(self.suffix)) < 0:  # the first only: `{*a,b}*c` misses "aa/c"
            return None
        last = _delimiter(raw[:end].rfind, self.delimiters)
        return 0 if last is None else last + 1, [end + len(self.suffix)]


@dataclass(eq=False)
class Ends(Matcher):
    """The two ends may overlap: `a/**/b` matches "a/b"."""

    prefix: bytes
    suffix: bytes

    def fits(self, raw: bytes, attempt: Attempt) -> bool:
        return raw.startswith(self.prefix) and raw.endswith(self.suffix)

    def find(self, raw: bytes, attempt: Attempt) -> Found:
        start, limit, ends = raw.find(self.prefix), len(raw), []
        while start >= 0 and (limit := raw.rfind(self.suffix, start, limit)) >= 0:
            check_time()
            ends.append(limit + len(self.suffix))
        return (start, ends) if ends else None


@dataclass(eq=False)
class Containing(Matcher):
    text: bytes

    def fits(self, raw: bytes, attempt: Attempt) -> bool:
        return self.text in raw

    def find(self, raw: bytes, attempt: Attempt) -> Found:
        found = Run("", self.text).find(raw, attempt)
        return found and (0, found[1])


@dataclass(eq=False)
class Counted(Matcher):
    """Wildcards in a row. Several delimiters count only all together: `??` matches "a:"."""

    least: int
    most: int | None
    banned: bytes

    def fits(self, raw: bytes, attempt: Attempt) -> bool:
        count = len(bytes_string(raw))
        is_banned = bool(self.banned) and self.banned in raw
        return self.least <= count <= (self.most or count) and not is_banned

    def find(self, raw: bytes, attempt: Attempt) -> Found:
        counted = islice(_characters(raw), self.least - 1, self.most)
        ends = {start + len(character.encode()) for start, character in counted}
        if self.banned:
            ends.intersection_update(_boundaries(raw.partition(self.banned)[0]))
        return (0, sorted(ends)) if ends else None


class Row(Matcher):
    """Parts of fixed width. Each gets one byte of its last character, so `?a` misses "éa"."""

    def __init__(self, members: Sequence[Matcher]) -> None:
        self._members = members
        self.width = self._width = sum(member.width or 0 for member in members)

    def fits(self, raw: bytes, attempt: Attempt) -> bool:
        return len(bytes_string(raw)) == self._width and self._begins(raw, attempt)

    def find(self, raw: bytes, attempt: Attempt) -> Found:
        for start, _ in _characters(raw):
            if len(raw) - start >= self._width and self._begins(raw[start:], attempt):
                return start, [start + self._width]
        return None

    def _begins(self, raw: bytes, attempt: Attempt) -> bool:
        for member in self._members:
            attempt.spend(1 + len(raw) // 256)
            # A part that seems to have no width is given all that is left.
            starts = [start for start, _ in islice(_characters(raw), member.width or None)]
            attempt.spend(len(starts))
            if len(starts) < (member.width or 0):
                return False
            if not starts:  # as `a{/*,}` does with "a"
                message = "glob.match: OPA crashes on this pattern and text"
                hint = "write the empty alternative first"
                raise UnsupportedError(message, hint)
            taken, raw = raw[: starts[-1] + 1], raw[starts[-1] + 1 :]
            if not member.fits(taken, attempt):
                return False
        return True


class Choice(Matcher):
    def __init__(self, members: Sequence[Matcher]) -> None:
        self._members = members
        # Leading alternatives of no fixed width are overlooked: `/{a/*,b}` misses "/a/x".
        widths = [member.width for member in members]
        while len(widths) > 1 and widths[0] is None:
            del widths[0]
        self.width = widths[0] if len(set(widths)) == 1 else None

    def fits(self, raw: bytes, attempt: Attempt) -> bool:
        attempt.spend(len(self._members))
        return any(member.fits(raw, attempt) for member in self._members)

    def find(self, raw: bytes, attempt: Attempt) -> Found:
        attempt.spend(len(self._members) * (1 + len(raw) // 16))
        found = [each for member in self._members if (each := member.find(raw, attempt))]
        if not found:
            return None
        first = min(start for start, _ in found)
        return first, sorted({end for start, ends in found if start == first for end in ends})


@dataclass(eq=False)
class Split(Matcher):
    """Looks for the middle, then tests each side. Within braces it is never found itself."""

    left: Matcher
    middle: Matcher
    right: Matcher

    def fits(self, raw: bytes, attempt: Attempt) -> bool:
        if (self, raw) not in attempt.answers:
            attempt.answers[self, raw] = self._search(raw, attempt)
        return attempt.answers[self, raw]

    def _search(self, raw: bytes, attempt: Attempt) -> bool:
        # Widths are taken for bytes, and nothing is found in no text: `***` misses "".
        offset, limit = self.left.width or 0, len(raw) - (self.right.width or 0)
        cost = 1 + len(raw) // 256
        while offset < limit and (found := self.middle.find(raw[offset:limit], attempt)):
            start, ends = offset + found[0], found[1]
            attempt.spend(cost * (1 + len(ends)))
            if self.left.fits(raw[:start], attempt) and any(
                self.right.fits(raw[offset + end :], attempt) for end in sorted(ends, reverse=True)
            ):
                return True
            offset = start + len(string_bytes(bytes_string(raw[start : start + 4])[:1]) or b" ")
        return False


def _characters(raw: bytes) -> Iterator[tuple[int, str]]:
    """Each character with its offset. A byte that is not UTF-8 reads as U+FFFD."""
    text = bytes_string(raw)
    return zip(_offsets(text, 0), paced(valid_text(text)), strict=False)


def _boundaries(raw: bytes, base: int = 0) -> list[int]:
    return list(_offsets(bytes_string(raw), base))


def _offsets(text: str, base: int) -> Iterable[int]:
    if text.isascii():
        return range(base, base + len(text) + 1)
    return accumulate((len(string_bytes(character)) for character in paced(text)), initial=base)


def _delimiter(find: Callable[[bytes], int], delimiters: str) -> int | None:
    """The place of the first listed delimiter that occurs, which need not be the nearest."""
    places = (find(string_bytes(delimiter)) for delimiter in delimiters)
    return next((place for place in places if place >= 0), None)
