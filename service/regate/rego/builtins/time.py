"""`time.*`. A time is nanoseconds since 1970, alone or as `[ns, zone]` or `[ns, zone, layout]`."""

from datetime import UTC, datetime

from regate.compat.numbers import INT64
from regate.compat.time.durations import parse_long_duration
from regate.compat.time.instants import (
    SECOND,
    Zone,
    clock_to_utc,
    days_in_month,
    days_since_epoch,
    find_zone,
    in_range,
    instant_at,
)
from regate.compat.time.layouts import NAMED_LAYOUTS, WEEKDAYS, format_instant
from regate.compat.time.parsing import parse_rfc3339, parse_time
from regate.rego.builtins.operands import machine_int
from regate.rego.builtins.registry import builtin, wrong_type
from regate.rego.errors import BuiltinError
from regate.rego.runtime.context import Context
from regate.rego.values import NUMBER_TYPES, Array, Number, whole_number

Time = Number | Array


@builtin("time.now_ns", nondeterministic=True)
def now_ns(context: Context) -> int:
    return context.now_ns()


@builtin("time.parse_ns")
def parse_ns(layout: str, text: str) -> int:
    return parse_time(NAMED_LAYOUTS.get(layout, layout), text)


@builtin("time.parse_rfc3339_ns")
def parse_rfc3339_ns(text: str) -> int:
    return parse_rfc3339(text)


@builtin("time.parse_duration_ns")
def parse_duration_ns(text: str) -> int:
    return parse_long_duration(text)


@builtin("time.format")
def format_time(time: Time) -> str:
    ns, zone, layout = _unpack(time)
    layout = layout or "RFC3339Nano"
    return format_instant(instant_at(ns, zone), NAMED_LAYOUTS.get(layout, layout))


@builtin("time.date")
def date(time: Time) -> list[int]:
    return _fields(_clock(time))[:3]


@builtin("time.clock")
def clock(time: Time) -> list[int]:
    return _fields(_clock(time))[3:]


@builtin("time.weekday")
def weekday(time: Time) -> str:
    return WEEKDAYS[_clock(time).weekday()]


@builtin("time.add_date")
def add_date(time: Time, years: Number, months: Number, days: Number) -> int:
    ns, zone, _ = _unpack(time)
    start, nanosecond = instant_at(ns, zone)
    day = days_since_epoch(
        start.year + machine_int(years, 2),
        start.month + machine_int(months, 3),
        start.day + machine_int(days, 4),
    )
    seconds = day * 86400 + start.hour * 3600 + start.minute * 60 + start.second
    return in_range(clock_to_utc(seconds, zone) * SECOND + nanosecond)


@builtin("time.diff")
def diff(first: Time, second: Time) -> list[int]:
    """Years, months, days, hours, minutes and seconds between two times, in the first's zone."""
    ns, zone, _ = _unpack(first)
    start, end = (instant_at(each, zone).clock for each in sorted([ns, _unpack(second)[0]]))
    spans = [late - early for early, late in zip(_fields(start), _fields(end), strict=True)]
    sizes = [0, 12, days_in_month(start.year, start.month), 24, 60, 60]
    for place in range(5, 0, -1):
        if spans[place] < 0:
            spans[place] += sizes[place]
            spans[place - 1] -= 1
    return spans


def _clock(time: Time) -> datetime:
    ns, zone, _ = _unpack(time)
    return instant_at(ns, zone).clock


def _fields(clock: datetime) -> list[int]:
    return [clock.year, clock.month, clock.day, clock.hour, clock.minute, clock.second]


def _unpack(time: Time) -> tuple[int, Zone, str]:
    if not isinstance(time, list):
        return _timestamp(time), UTC, ""
    if not time:
        raise wrong_type(1, time, "either number (ns) or [number (ns), string (tz)]")
    number = time[0]
    zone, layout, *_ = *time[1:3], "", ""
    if type(number) not in NUMBER_TYPES:
        raise wrong_type(1, number, "number")
    for text in (zone, layout):
        if type(text) is not str:
            raise wrong_type(1, text, "string")
    return _timestamp(number), find_zone(zone), layout


def _timestamp(number: Number) -> int:
    ns = whole_number(number)
    if ns is None or ns not in INT64:
        raise BuiltinError("timestamp too big")
    return ns
