import random
import time

import pytest

from regate.compat.time.layouts import NAMED_LAYOUTS
from regate.rego.runtime.host import Host
from regate.rego.values import parse_number
from tests.support.judged_calls import assert_same_as_opa, call, new_decision, opa_outcomes

ZONES = ["", "UTC", "Local", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe"]
ZONES += ["Europe/Dublin", "America/Sao_Paulo", "Pacific/Apia", "Etc/GMT+5", "Africa/Monrovia"]
ELEMENTS = [
    *("2006", "06", "January", "Jan", "1", "01", "Monday", "Mon", "2", "_2", "02", "__2", "002"),
    *("15", "3", "03", "4", "04", "5", "05", "PM", "pm", "MST", ".000", ",999", ".9999999999"),
    *("-07", "-0700", "-07:00", "-070000", "-07:00:00", "Z07", "Z0700", "Z07:00", "Z07:00:00"),
    *("_2006", "Janet", "Month", ".001", "0", "é"),
]
HOUR = 3600 * 10**9
# Half an hour before New York's clocks went forward, and before they went back, in 2021.
CHANGES = [1615703400 * 10**9, 1636263000 * 10**9]


@pytest.fixture
def rng():
    return random.Random(20260101)


def instant(rng):
    near_change = rng.choice(CHANGES) + rng.randint(-50, 50) * HOUR // 2
    anywhere = rng.randrange(-(2**63), 2**63)
    return rng.choice([near_change, anywhere, anywhere // 4, -1, 2**63 - 1, -(2**63)])


def layout(rng):
    pieces = [rng.choice(ELEMENTS) + rng.choice(["", " ", " ", "  ", ":", "T"]) for _ in range(4)]
    return rng.choice([rng.choice(list(NAMED_LAYOUTS)), *["2006 " + "".join(pieces)] * 3])


def mistyped(rng, text):
    at = rng.randrange(len(text) + 1)
    return text[:at] + rng.choice(["", *"0169 .,+-ZTa"]) + text[at + rng.randint(0, 1) :]


def test_reading_the_calendar(rng):
    names = ["time.date", "time.clock", "time.weekday", "time.format"]
    assert_same_as_opa([(name, [instant(rng), rng.choice(ZONES)]) for name in names * 60])


def test_formatting_and_parsing_back(rng):
    times = [[instant(rng), rng.choice(ZONES), layout(rng)] for _ in range(500)]
    calls = [("time.format", time) for time in times]
    assert_same_as_opa(calls)
    written = [(time[2], text) for time, (_, text) in zip(times, opa_outcomes(calls), strict=True)]
    written += [(form, mistyped(rng, text)) for form, text in written]
    outcomes = assert_same_as_opa([("time.parse_ns", *each) for each in written])
    assert sum(outcome[0] == "value" for outcome in outcomes.values()) > 300


def test_rfc3339(rng):
    stamps = [call("time.format", [instant(rng), rng.choice(ZONES)]) for _ in range(200)]
    stamps += [mistyped(rng, stamp) for stamp in stamps] + ["2031-04-05T24:00:00Z"]
    assert_same_as_opa([("time.parse_rfc3339_ns", stamp) for stamp in stamps])


def test_arithmetic(rng):
    def time():
        return [instant(rng), rng.choice(ZONES)]

    steps = [0, 0, 1, -1, 2, 13, -31, 400]
    calls = [("time.add_date", time(), *rng.choices(steps, k=3)) for _ in range(200)]
    calls += [
        ("time.add_date", [change - 24 * HOUR + half * HOUR // 2, "America/New_York"], 0, 0, 1)
        for change in CHANGES
        for half in range(-2, 6)
    ]
    assert_same_as_opa(calls + [("time.diff", time(), time()) for _ in range(200)])


def test_durations(rng):
    numbers = ["0", "1", "90", "1.5", ".25", "3.", "0.333333333333333333333", "292", "", "."]
    units = ["ns", "us", "µs", "μs", "ms", "s", "m", "h", "h", "d", "w", "y", "", "x", " "]
    texts = ["", "0", "-0", "+", "9223372036854775807ns", "9223372036854775808ns"]
    texts += ["-9223372036854775808ns", "1" * 5000 + "s", "0." + "1" * 5000 + "s", "1e3s", "٣s"]
    for _ in range(400):
        terms = [rng.choice(numbers) + rng.choice(units) for _ in range(rng.randint(1, 2))]
        texts.append(rng.choice(["", "", "-", "+"]) + "".join(terms))
    assert_same_as_opa([("time.parse_duration_ns", text) for text in texts])


def test_errors_have_opas_words():
    stamps = ["2031-04-05T06:07:08", "2031-02-30T00:00:00Z", "2031-13-01T00:00:00Z", "", "x"]
    stamps += ["2031-04-05T06:07:60Z", "2031-04-05 06:07:08Z", "2031-04-05t06:07:08z"]
    stamps += ["2031-04-05T6:07:08,5Z", "2031-04-05T06:07:08+25:00", "2031-04-05T06:07:08Z\n"]
    stamps += ["0000-01-01T00:00:00Z", "2031-04-05T06:07:08.1234567891234+24:60"]
    names = ["CEST", "GMT+3", "GMT+33", "+03", "ChST", "WITA", "ABCD", "ABCDET", "Z", "UTCX", "+3"]
    times = [[], ["1"], [1, 2], [1, "", 3], [1, "Nowhere"], [1, "../x"], [1, "zone.tab.x"], 1.5]
    assert_same_as_opa(
        [
            *[("time.parse_rfc3339_ns", stamp) for stamp in stamps],
            *[("time.parse_ns", "RFC822", f"05 Apr 31 06:07 {name}") for name in names],
            *[("time.format", time) for time in [*times, 2**63, parse_number("1e9")]],
            *[("time.parse_duration_ns", text) for text in ["1", "1x", "s", "1d2", "1000y"]],
            ("time.add_date", 0, 1.0, 0, 0),
            ("time.add_date", 0, 10**9, 0, 0),
        ],
        messages=True,
    )


def test_names_that_are_no_zones():
    names = ["America", "zone.tab", "a\0b", "utc", "x" * 5000, "__init__.py", "a/" * 2000 + "b"]
    assert_same_as_opa([("time.date", [0, name]) for name in names])


def test_a_decision_reads_the_clock_once():
    host = Host(clock_ns=iter([7, 8]).__next__)
    first, second = new_decision(host), new_decision(host)
    assert [call("time.now_ns", context=each) for each in (first, second, first)] == [7, 8, 7]


@pytest.mark.parametrize("zone", ["Europe/Moscow", "America/Sao_Paulo", "America/New_York"])
def test_abbreviations_that_the_local_zone_has_had(zone):
    names = ["MSK", "MSD", "EEST", "LMT", "EST", "EDT", "EWT", "EPT", "-02", "-03", "XYZ"]
    texts = [f"{year}-07-01 {name}" for year in (1900, 1985, 2012, 2025) for name in names]
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            assert_same_as_opa([("time.parse_ns", "2006-01-02 MST", text) for text in texts])
    finally:
        time.tzset()
