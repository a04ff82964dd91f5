"""Kubernetes' quantity library."""

import re
from fractions import Fraction
from math import ceil

from regate.admission.cel.registry import function, method, parser
from regate.admission.cel.values import Opaque
from regate.compat.numbers import INT64

_SYNTAX = re.compile(
    r"([+-]?)0*([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE])i|[eE]([+-]?[0-9]+)|([numkMGTPE]?))"
)
_POWERS = dict(zip(("n", "u", "m", "", *"kMGTPE"), range(-9, 19, 3), strict=True))
_NANO = 10**9
_MAX_EXPONENT = 1000
_MAX_DIGITS = 18  # of a decimal that Kubernetes keeps as an int64


class Quantity(Opaque):
    """Its text counts billionths. Its flag says that Kubernetes holds it as a whole int64."""

    @property
    def nanos(self) -> int:
        return int(self.text)


@parser("quantity", "isQuantity")
def quantity(text: str) -> Quantity:
    if not (text and (found := _SYNTAX.fullmatch(text))):
        raise ValueError(f"not a quantity: {text!r}")
    sign, whole, fraction, binary, exponent, decimal = found.groups("")
    digits = (whole or "0") + fraction
    if binary:
        bits = 10 * ("KMGTPE".index(binary) + 1)
        value = min(Fraction(int(digits) << bits, 10 ** len(fraction)), Fraction(INT64[-1]))
        is_whole = not fraction and len(digits) + bits * 3 // 10 < 15
    else:
        scale = (int(exponent) if exponent else _POWERS[decimal]) - len(fraction)
        if scale > _MAX_EXPONENT:
            raise ValueError(f"the quantity {text} is too large")
        value = int(digits) * Fraction(10) ** max(scale, -len(digits) - 10)
        is_whole = scale >= 0 and len(digits) <= _MAX_DIGITS
    return _of(ceil(value * _NANO) * (-1 if sign == "-" else 1), is_whole)


def _of(nanos: int, is_whole: bool) -> Quantity:
    return Quantity(str(nanos), is_whole and nanos // _NANO in INT64)


@method("isInteger")
def is_integer(value: Quantity) -> bool:
    """As in Kubernetes, this goes by the spelling: `1000m` and `1.0` are not integers."""
    return value.flag


@method("asInteger")
def as_integer(value: Quantity) -> int:
    if not value.flag:
        raise ValueError("cannot convert value to integer")
    return value.nanos // _NANO


@method("asApproximateFloat")
def as_float(value: Quantity) -> float:
    """It rounds as Kubernetes does for the spelling that it stores, such as `700m`."""
    zeros = next(n for n in (9, 6, 3, 0) if value.nanos % 10**n == 0)
    return float(str(value.nanos // 10**zeros)) * float(f"1e{zeros - 9}")


@function("sign")
@method("sign")
def sign(value: Quantity) -> int:
    return (value.nanos > 0) - (value.nanos < 0)


@method("add")
def add(left: Quantity, right: Quantity) -> Quantity:
    if not (left.nanos and right.nanos):  # a zero leaves the other's spelling as it is
        return right if right.nanos else left
    return _of(left.nanos + right.nanos, left.flag and right.flag)


@method("add")
def add_integer(left: Quantity, right: int) -> Quantity:
    return add(left, _of(right * _NANO, True))


@method("sub")
def subtract(left: Quantity, right: Quantity) -> Quantity:
    return add(left, _of(-right.nanos, right.flag))


@method("sub")
def subtract_integer(left: Quantity, right: int) -> Quantity:
    return add_integer(left, -right)


@method("compareTo")
def compare(left: Quantity, right: Quantity) -> int:
    return sign(subtract(left, right))


@method("isGreaterThan")
def is_greater(left: Quantity, right: Quantity) -> bool:
    return left.nanos > right.nanos


@method("isLessThan")
def is_less(left: Quantity, right: Quantity) -> bool:
    return left.nanos < right.nanos
