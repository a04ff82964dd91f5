"""Instants in nanoseconds since 1970, and how they read on a zone's clock."""

import time
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from regate.compat.caches import MIB, cached
from regate.compat.errors import GoError
from regate.compat.limits import in_pieces
from regate.compat.numbers import INT64
from regate.compat.strings import string_bytes

SECOND = 10**9

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_DAY = _EPOCH.toordinal()
_DAYS_IN_400_YEARS = 146_097
_ZONE_BYTES = 16_000  # about the most that the history of a zone takes
_LONGEST_PATH = 4096
_WEEKS_OF_ZONE_HISTORY = range(-(2**32), 2**31, 7 * 86400)  # 1833 to 2038
_ESCAPES = {byte: f"\\x{byte:02x}" for byte in (*range(32), *range(128, 256))}
_ESCAPES |= {ord(char): f"\\{char}" for char in '"\\'}

Zone = tzinfo | None  # None is the machine's own


class Instant(NamedTuple):
    clock: datetime  # in a zone, to the second
    nanosecond: int


def instant_at(ns: int, zone: Zone = UTC) -> Instant:
    seconds, nanosecond = divmod(ns, SECOND)
    return Instant((_EPOCH + timedelta(seconds=seconds)).astimezone(zone), nanosecond)


def utc_offset(clock: datetime) -> int:
    return int((clock.utcoffset() or timedelta()).total_seconds())


def days_since_epoch(year: int, month: int, day: int) -> int:
    """For any year. A month or a day past its range carries over, so 31 April is 1 May."""
    year, month = divmod(year * 12 + month - 1, 12)
    cycles, year = divmod(year - 1, 400)
    first = date(year + 1, month + 1, 1).toordinal() + cycles * _DAYS_IN_400_YEARS
    return first - _EPOCH_DAY + day - 1


def days_in_month(year: int, month: int) -> int:
    return days_since_epoch(year, month + 1, 1) - days_since_epoch(year, month, 1)


def clock_to_utc(seconds: int, zone: Zone) -> int:
    """The instant at which a zone's clock reads `seconds`. In a gap or overlap, as Go picks."""
    if abs(seconds) > 2 * INT64.stop // SECOND:
        return seconds  # out of range in every zone
    guess = seconds - utc_offset(instant_at(seconds * SECOND, zone).clock)
    return seconds - utc_offset(instant_at(guess * SECOND, zone).clock)


def local_offset(abbreviation: str, clock: int) -> int:
    """Go knows every abbreviation that the local zone has had, and reads any other as UTC."""
    offsets = [offset for name, offset in _local_history(time.tzname) if name == abbreviation]
    for offset in offsets:  # Moscow's MSK has been both +3 and +4
        then = time.localtime(clock - offset)
        if then.tm_zone == abbreviation:
            return then.tm_gmtoff
    return offsets[0] if offsets else 0


@lru_cache(maxsize=1)
def _local_history(_names_today: tuple[str, str]) -> list[tuple[str, int]]:
    """Each abbreviation with its offset, oldest first. Python has no call that lists them."""
    samples = map(time.localtime, _WEEKS_OF_ZONE_HISTORY)
    return list(dict.fromkeys((each.tm_zone, each.tm_gmtoff) for each in samples))


def in_range(ns: int) -> int:
    if ns not in INT64:
        raise GoError("time outside of valid range")
    return ns


def quote(text: str) -> str:
    """Quotes text as the errors of Go's `time` do, escaping each byte that is not ASCII."""
    pieces = in_pieces(string_bytes(text).decode("latin-1"))
    return f'"{"".join(piece.translate(_ESCAPES) for piece in pieces)}"'


@cached(size_of=lambda _: _ZONE_BYTES, max_bytes=16 * MIB)
def find_zone(name: str) -> Zone:
    if name in ("", "UTC"):
        return UTC
    if name == "Local":
        return None
    if ".." in name or name[0] in "/\\":
        raise GoError("time: invalid location name")
    from zoneinfo import ZoneInfo

    if len(name) < _LONGEST_PATH:
        with suppress(KeyError, ValueError, OSError, TypeError, RecursionError):
            return ZoneInfo(name)
    raise GoError(f"unknown time zone {name}")
