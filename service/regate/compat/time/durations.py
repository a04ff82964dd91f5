"""Durations such as `1h30m`."""

import re
from decimal import Decimal

from regate.compat.errors import GoError
from regate.compat.limits import FEW_ITEMS, before_reading, check_time
from regate.compat.numbers import INT64
from regate.compat.patterns import lazy_pattern
from regate.compat.time.instants import SECOND, quote

_UNITS = {
    "ns": 1,
    "us": 1000,
    "\N{MICRO SIGN}s": 1000,
    "\N{GREEK SMALL LETTER MU}s": 1000,
    "ms": 1000_000,
    "s": SECOND,
    "m": 60 * SECOND,
    "h": 3600 * SECOND,
}
_HOURS_IN = {"d": 24, "w": 7 * 24, "y": 365 * 24}
_TERM = lazy_pattern(r"(?=.)([0-9]*)(?:\.([0-9]*))?([^0-9.]*)", re.DOTALL)
_LONG_TERM = lazy_pattern(r"(?<![0-9.])([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([dwy])")
_INT64_DIGITS = 19


def parse_long_duration(text: str) -> int:
    """Nanoseconds in a duration that may also count days, weeks and years."""
    before_reading(text)
    if not any(unit in text for unit in _HOURS_IN):
        return parse_duration(text)
    if "\N{GREEK SMALL LETTER MU}" in text:  # OPA knows only the micro sign beside these units
        raise _invalid(text)
    try:
        return parse_duration(_LONG_TERM.sub(_in_hours, text))
    except GoError:
        raise _invalid(text) from None


def parse_duration(text: str) -> int:
    """Nanoseconds in a duration as Go reads it."""
    terms = text[1:] if text.startswith(("-", "+")) else text
    if terms == "0":
        return 0
    total = sum(_term_ns(text, *term.groups("")) for term in _TERM.finditer(terms))
    if text.startswith("-"):
        total = -total
    if not terms or total not in INT64:
        raise _invalid(text)
    return total


def _term_ns(text: str, whole: str, fraction: str, unit: str) -> int:
    if len(text) > FEW_ITEMS:
        check_time()
    if not (whole or fraction) or len(whole := whole.lstrip("0")) > _INT64_DIGITS:
        raise _invalid(text)
    if not unit:
        raise GoError(f"time: missing unit in duration {quote(text)}")
    if unit not in _UNITS:
        raise GoError(f"time: unknown unit {quote(unit)} in duration {quote(text)}")
    # Go keeps the digits of a fraction that fit 63 bits, and scales them in floating point.
    fraction = fraction[: 2 * _INT64_DIGITS]
    while int(fraction or 0) > INT64.stop:
        fraction = fraction[:-1]
    part = int(int(fraction or 0) * (_UNITS[unit] / 10.0 ** len(fraction)))
    return int(whole or 0) * _UNITS[unit] + part


def _in_hours(term: re.Match[str]) -> str:
    check_time()
    return f"{Decimal(repr(float(term[1]) * _HOURS_IN[term[2]])):f}h"


def _invalid(text: str) -> GoError:
    return GoError(f"time: invalid duration {quote(text)}")


def duration_text(nanoseconds: int) -> str:
    """As Go writes one that is not negative: `1.5ms`, `2m0.25s`."""
    for unit, digits in (("ns", 0), ("µs", 3), ("ms", 6)):
        if 0 < nanoseconds < 10 ** (digits + 3):
            return f"{Decimal(nanoseconds).scaleb(-digits).normalize():f}{unit}"
    minutes, rest = divmod(nanoseconds, 60 * 10**9)
    hours = f"{minutes // 60}h" * (minutes >= 60)
    return hours + f"{minutes % 60}m" * (minutes > 0) + f"{Decimal(rest).scaleb(-9).normalize():f}s"
