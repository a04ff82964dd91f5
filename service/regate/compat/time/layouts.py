"""Go's time layouts, which show how to write Mon Jan 2 15:04:05 MST 2006."""

import re
from collections.abc import Callable
from datetime import datetime

from regate.compat.caches import cached
from regate.compat.limits import check_time, paced
from regate.compat.time.instants import Instant, utc_offset

NAMED_LAYOUTS = {
    "ANSIC": "Mon Jan _2 15:04:05 2006",
    "UnixDate": "Mon Jan _2 15:04:05 MST 2006",
    "RubyDate": "Mon Jan 02 15:04:05 -0700 2006",
    "RFC822": "02 Jan 06 15:04 MST",
    "RFC822Z": "02 Jan 06 15:04 -0700",
    "RFC850": "Monday, 02-Jan-06 15:04:05 MST",
    "RFC1123": "Mon, 02 Jan 2006 15:04:05 MST",
    "RFC1123Z": "Mon, 02 Jan 2006 15:04:05 -0700",
    "RFC3339": "2006-01-02T15:04:05Z07:00",
    "RFC3339Nano": "2006-01-02T15:04:05.999999999Z07:00",
}
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_ELEMENT = re.compile(
    r"""( January | Jan(?![a-z]) | Monday | Mon(?![a-z]) | MST | PM | pm
        | 0[1-6] | 002 | 15 | 2006 | _2(?!006) | __2 | [1-5]
        | [-Z]07(?: 0000 | :00:00 | 00 | :00 )?
        | [.,](?: 0+ | 9+ )(?![0-9]) )""",
    re.VERBOSE,
)
_WRITERS: dict[str, Callable[[datetime], object]] = {
    "2006": lambda clock: clock.year,
    "06": lambda clock: f"{clock.year % 100:02}",
    "January": lambda clock: MONTHS[clock.month - 1],
    "Jan": lambda clock: MONTHS[clock.month - 1][:3],
    "1": lambda clock: clock.month,
    "01": lambda clock: f"{clock.month:02}",
    "Monday": lambda clock: WEEKDAYS[clock.weekday()],
    "Mon": lambda clock: WEEKDAYS[clock.weekday()][:3],
    "2": lambda clock: clock.day,
    "_2": lambda clock: f"{clock.day:2}",
    "02": lambda clock: f"{clock.day:02}",
    "__2": lambda clock: f"{clock.timetuple().tm_yday:3}",
    "002": lambda clock: f"{clock.timetuple().tm_yday:03}",
    "15": lambda clock: f"{clock.hour:02}",
    "3": lambda clock: clock.hour % 12 or 12,
    "03": lambda clock: f"{clock.hour % 12 or 12:02}",
    "4": lambda clock: clock.minute,
    "04": lambda clock: f"{clock.minute:02}",
    "5": lambda clock: clock.second,
    "05": lambda clock: f"{clock.second:02}",
    "PM": lambda clock: "PM" if clock.hour >= 12 else "AM",
    "pm": lambda clock: "pm" if clock.hour >= 12 else "am",
    "MST": lambda clock: clock.tzname(),
}


@cached(growth=64)
def split_layout(layout: str) -> tuple[tuple[str, str], ...]:
    """Pairs of literal text and the element after it. The last pair's element is empty."""
    pairs, resume = [], 0
    for found in _ELEMENT.finditer(layout):
        check_time()
        pairs.append((layout[resume : found.start()], found[0]))
        resume = found.end()
    return (*pairs, (layout[resume:], ""))


def format_instant(instant: Instant, layout: str) -> str:
    return "".join(text + _write(instant, element) for text, element in paced(split_layout(layout)))


def _write(instant: Instant, element: str) -> str:
    if not element:
        return ""
    if element in _WRITERS:
        return str(_WRITERS[element](instant.clock))
    if element[0] in "-Z":
        return _write_offset(utc_offset(instant.clock), element)
    digits = f"{instant.nanosecond:09}"[: len(element) - 1]
    if element[1] == "9":
        digits = digits.rstrip("0")
    return element[0] + digits if digits else ""


def _write_offset(offset: int, element: str) -> str:
    if offset == 0 and element[0] == "Z":
        return "Z"
    minutes, seconds = divmod(abs(offset), 60)
    fields = (*divmod(minutes, 60), seconds)[: len(element.replace(":", "")) // 2]
    separator = ":" if ":" in element else ""
    return ("-" if offset <= -60 else "+") + separator.join(f"{field:02}" for field in fields)
