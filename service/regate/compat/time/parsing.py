"""Reading a time by a Go layout, with Go's leniencies and Go's messages."""

import re
from contextlib import suppress
from datetime import date, datetime

from regate.compat.errors import GoError
from regate.compat.limits import paced
from regate.compat.time.instants import (
    SECOND,
    days_in_month,
    days_since_epoch,
    in_range,
    local_offset,
    quote,
)
from regate.compat.time.layouts import MONTHS, NAMED_LAYOUTS, WEEKDAYS, split_layout

_ONE_OR_TWO, _TWO = "[0-9]{1,2}", "[0-9]{2}"
_NUMBERS = {
    element: (field, re.compile(pattern))
    for element, field, pattern in [
        ("2006", "year", "[0-9]{4}"),
        ("06", "year", "[-+0-9][0-9]"),
        ("1", "month", _ONE_OR_TWO),
        ("01", "month", _TWO),
        ("2", "day", _ONE_OR_TWO),
        ("_2", "day", " ?" + _ONE_OR_TWO),
        ("02", "day", _TWO),
        ("__2", "day-of-year", " {0,2}[0-9]{1,3}"),
        ("002", "day-of-year", "[0-9]{3}"),
        ("15", "hour", _ONE_OR_TWO),
        ("3", "hour", _ONE_OR_TWO),
        ("03", "hour", _TWO),
        ("4", "minute", _ONE_OR_TWO),
        ("04", "minute", _TWO),
        ("5", "second", _ONE_OR_TWO),
        ("05", "second", _TWO),
    ]
}
_RANGES = {"month": range(1, 13), "hour": range(24), "minute": range(60), "second": range(60)}
_NAMES = {
    "January": MONTHS,
    "Jan": tuple(name[:3] for name in MONTHS),
    "Monday": WEEKDAYS,
    "Mon": tuple(name[:3] for name in WEEKDAYS),
}
_FRACTION = re.compile("[.,]([0-9]+)")
_HOURS = "[-+]0*(?:2[0-3]|1?[0-9])(?![0-9])"
_ZONE_NAME = re.compile(
    f"UTC|ChST|MeST|GMT(?:{_HOURS})?|(?=...){_HOURS}|(?:WITA|[A-Z]{{3,4}}T|[A-Z]{{3}})(?![A-Z])",
    re.DOTALL,
)
_USUAL_RFC3339 = re.compile(
    r"(\d{4}-\d\d-\d\dT(?:[01]\d|2[0-3]):\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[-+]\d\d:[0-5]\d)", re.ASCII
)


class _MismatchError(Exception):
    """The text does not go on as the layout does."""


def parse_time(layout: str, text: str) -> int:
    """Nanoseconds since 1970."""
    return in_range(_Reader(layout, text).read())


def parse_rfc3339(text: str) -> int:
    """Like `parse_time` with this layout, but several times faster for the usual form."""
    if usual := _USUAL_RFC3339.fullmatch(text):
        clock, fraction, zone = usual.groups("")
        with suppress(ValueError):
            seconds = int(datetime.fromisoformat(clock + zone).timestamp())
            return in_range(seconds * SECOND + int(fraction.ljust(9, "0")))
    return parse_time(NAMED_LAYOUTS["RFC3339"], text)


class _Reader:
    def __init__(self, layout: str, text: str) -> None:
        self.layout = layout
        self.text = text
        self.at = 0
        self.fields: dict[str, int] = {}
        self.halves: set[str] = set()  # "AM", "PM"
        self.is_utc = False
        self.offset: int | None = None
        self.zone_name = ""

    def read(self) -> int:
        pairs = split_layout(self.layout)
        for index, (literal, element) in enumerate(paced(pairs)):
            expected = literal
            try:
                self._skip(literal)
                if expected := element:
                    self._read_element(element, following=pairs[index + 1][1])
            except _MismatchError:
                where = f"parsing time {quote(self.text)} as {quote(self.layout)}"
                rest = quote(self.text[self.at :])
                raise GoError(f"{where}: cannot parse {rest} as {quote(expected)}") from None
        if self.at < len(self.text):
            raise self._error(f"extra text: {quote(self.text[self.at :])}")
        clock = self._days() * 86400 + self._seconds_of_day()
        return (clock - self._utc_offset(clock)) * SECOND + self.fields.get("nanosecond", 0)

    def _error(self, complaint: str) -> GoError:
        return GoError(f"parsing time {quote(self.text)}: {complaint}")

    def _take(self, pattern: re.Pattern[str] | str) -> re.Match[str]:
        match = re.compile(pattern).match(self.text, self.at)
        if not match:
            raise _MismatchError
        self.at = match.end()
        return match

    def _skip(self, literal: str) -> None:
        for index, char in enumerate(paced(literal)):
            if char == " ":
                if index == 0 or literal[index - 1] != " ":
                    self._take(r" +|\Z")
            elif self.text.startswith(char, self.at):
                self.at += 1
            else:
                raise _MismatchError

    def _read_element(self, element: str, following: str) -> None:
        if element in _NUMBERS:
            self._read_number(element)
            # Seconds may have a fraction that the layout does not mention.
            if element in ("5", "05") and not following.startswith((".", ",")):
                self._read_optional_fraction()
        elif element in _NAMES:
            names = _NAMES[element]
            name = self._take(f"(?ai){'|'.join(names)}")[0]
            if element.startswith("Jan"):
                self.fields["month"] = names.index(name.capitalize()) + 1
        elif element in ("PM", "pm"):
            self.halves.add(self._take("[AP]M" if element == "PM" else "[ap]m")[0].upper())
        elif element == "MST":
            self.zone_name = self._take(_ZONE_NAME)[0]
            self.is_utc |= self.zone_name == "UTC"
        elif element[0] in "-Z":
            self._read_offset(element)
        elif element[1] == "9":
            self._read_optional_fraction()
        else:
            self._set_fraction(self._take(f"[.,]([0-9]{{{len(element) - 1}}})")[1])

    def _read_number(self, element: str) -> None:
        field, pattern = _NUMBERS[element]
        number = int(self._take(pattern)[0])
        if element == "06":
            number += 1900 if number >= 69 else 2000
        allowed = range(13) if element in ("3", "03") else _RANGES.get(field)
        if allowed and number not in allowed:
            raise self._error(f"{field} out of range")
        self.fields[field] = number

    def _read_optional_fraction(self) -> None:
        if _FRACTION.match(self.text, self.at):
            self._set_fraction(self._take(_FRACTION)[1])

    def _set_fraction(self, digits: str) -> None:
        self.fields["nanosecond"] = int(digits[:9].ljust(9, "0"))

    def _read_offset(self, element: str) -> None:
        if element[0] == "Z" and self.text.startswith("Z", self.at):
            self.at += 1
            self.is_utc = True
            return
        sign, *parts = self._take("([-+])" + re.sub("0.", "([0-9]{2})", element[1:])).groups()
        offset = 0
        units = [("hour", 24, 3600), ("minute", 60, 60), ("second", 60, 1)]
        for part, (unit, most, seconds) in zip(parts, units, strict=False):
            if int(part) > most:
                raise self._error(f"time zone offset {unit} out of range")
            offset += int(part) * seconds
        self.offset = -offset if sign == "-" else offset

    def _days(self) -> int:
        fields = self.fields
        year = fields.get("year", 0)
        if "day-of-year" in fields:
            self._apply_day_of_year(year, fields["day-of-year"])
        month, day = fields.get("month", 1), fields.get("day", 1)
        if not 1 <= day <= days_in_month(year, month):
            raise self._error("day out of range")
        return days_since_epoch(year, month, day)

    def _apply_day_of_year(self, year: int, number: int) -> None:
        alike = 2000 if days_in_month(year, 2) == 29 else 2001
        found = date.fromordinal(date(alike, 1, 1).toordinal() + number - 1)
        if found.year != alike:
            raise self._error("day-of-year out of range")
        for field, value in (("month", found.month), ("day", found.day)):
            if self.fields.setdefault(field, value) != value:
                raise self._error(f"day-of-year does not match {field}")

    def _seconds_of_day(self) -> int:
        hour = self.fields.get("hour", 0)
        if "PM" in self.halves and hour < 12:
            hour += 12
        elif "AM" in self.halves and hour == 12:
            hour = 0
        return hour * 3600 + self.fields.get("minute", 0) * 60 + self.fields.get("second", 0)

    def _utc_offset(self, clock: int) -> int:
        if self.is_utc:
            return 0
        if self.offset is not None:
            return self.offset
        return local_offset(self.zone_name, clock) if self.zone_name else 0
