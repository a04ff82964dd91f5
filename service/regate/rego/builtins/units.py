"""Quantities with SI or binary suffixes, such as `250m` and `1.5Gi`."""

import re
from fractions import Fraction

from regate.compat.caches import cached
from regate.rego.builtins.arithmetic import bounded, bounded_number
from regate.rego.builtins.registry import builtin
from regate.rego.builtins.strings import lower
from regate.rego.errors import BuiltinError
from regate.rego.values import Number, number_text, to_ratio

_SCALES = {"": 1} | {
    letter + suffix: base**power
    for power, letter in enumerate("kmgtpe", start=1)
    for suffix, base in (("", 1000), ("i", 1024))
}
_BYTE_SCALES = _SCALES | {f"{unit}b": scale for unit, scale in _SCALES.items() if unit}
# OPA's thousandth is the nearest float, so `1000m` is `1.0000000000` and no integer.
_MILLI = Fraction.from_float(0.001)
_PLACES = 10
_MAX_EXPONENT_DIGITS = 6  # OPA's own limit

_AMOUNT = re.compile(r"(?:[-+.0-9]++|[eE](?=[-+0-9]))++")
_DECIMAL = re.compile(r"([-+]?)((?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?([0-9]+))?)")


@builtin("units.parse")
def parse(quantity: str) -> Number:
    return _parse(quantity)


@builtin("units.parse_bytes")
def parse_bytes(quantity: str) -> int:
    return _parse_bytes(quantity)


@cached()
def _parse(quantity: str) -> Number:
    amount, unit = _split(quantity, "amount")
    scale = _MILLI if unit == "m" else _SCALES.get(unit.lower()) if unit.isascii() else None
    if scale is None:
        raise BuiltinError(f"unit {unit} not recognized")
    value = bounded(_ratio(amount, "amount") * scale)
    if value.denominator == 1:
        return value.numerator
    digits = number_text(int(abs(value) * 10**_PLACES + Fraction(1, 2))).zfill(_PLACES + 1)
    return bounded_number(f"{'-' if value < 0 else ''}{digits[:-_PLACES]}.{digits[-_PLACES:]}")


@cached()
def _parse_bytes(quantity: str) -> int:
    amount, unit = _split(lower(quantity), "byte amount")
    if unit not in _BYTE_SCALES:
        raise BuiltinError(f"byte unit {unit} not recognized")
    return int(bounded(_ratio(amount, "byte amount") * _BYTE_SCALES[unit]))


def _split(quantity: str, noun: str) -> tuple[str, str]:
    text = quantity.replace('"', "")
    if " " in text:
        raise BuiltinError("spaces not allowed in resource strings")
    if not (amount := _AMOUNT.match(text)):
        raise BuiltinError(f"no {noun} provided")
    return amount[0], text[amount.end() :]


def _ratio(amount: str, noun: str) -> Fraction | int:
    found = _DECIMAL.fullmatch(amount)
    if not found:
        raise BuiltinError(f"could not parse {noun} to a number")
    if len(found[3] or "") > _MAX_EXPONENT_DIGITS:
        raise BuiltinError("exponent too large")
    magnitude = to_ratio(bounded_number(found[2]))
    return -magnitude if found[1] == "-" else magnitude
