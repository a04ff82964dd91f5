"""Rego numbers: `int`, `float`, and `Exact` for what a float would round or respell.

A float stands for the decimal that `repr` shows, so `0.1` is one tenth.
"""

import math
from decimal import Decimal
from fractions import Fraction
from typing import Self, TypeAlias

from regate.compat.numbers import TWENTY_DIGITS, shortest_text
from regate.rego.errors import ForeignValueError

Number: TypeAlias = int | float

# OPA's parser draws the line at about the same place.
MAX_DIGITS = 100_000
# Below this, a whole float equals the integer that it spells.
EXACT_FLOAT_BOUND = 2.0**53
# Python converts longer integers from text only through `Decimal`.
_INT_TEXT_DIGITS = 4_000


class Exact(float):
    """A number that keeps its spelling (`2.50`, `1e3`) and its exact value (`1/3`, `1e400`)."""

    __slots__ = ("_ratio", "text")
    text: str
    _ratio: Fraction | None

    def __new__(cls, text: str, ratio: Fraction | None = None) -> Self:
        try:
            number = super().__new__(cls, text if ratio is None else ratio)
        except OverflowError:
            number = super().__new__(cls, text)
        number.text = text
        number._ratio = ratio
        return number

    @property
    def ratio(self) -> Fraction:
        if self._ratio is None:
            self._ratio = Fraction(Decimal(self.text))
        return self._ratio

    def __reduce__(self) -> tuple[type[Self], tuple[str, Fraction | None]]:
        return type(self), (self.text, self._ratio)

    def __repr__(self) -> str:
        return self.text

    def __hash__(self) -> int:
        if abs(self) < EXACT_FLOAT_BOUND:
            return float.__hash__(self)
        exact = self._ratio or Decimal(self.text)  # hashes as an equal integer does
        return hash(exact) if math.isinf(self) or exact == int(exact) else float.__hash__(self)

    def _compare(self, other: float) -> int:
        # Rounding keeps order, so the nearest floats decide unless they are the same.
        is_float = isinstance(other, float) or abs(other) < EXACT_FLOAT_BOUND
        if is_float and float.__ne__(self, other):
            return 1 if float.__gt__(self, other) else -1
        exact, other_exact = self.ratio, to_ratio(other)
        return (exact > other_exact) - (exact < other_exact)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, int | float) and self._compare(other) == 0

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __lt__(self, other: float) -> bool:
        return self._compare(other) < 0 if isinstance(other, int | float) else NotImplemented

    def __le__(self, other: float) -> bool:
        return self._compare(other) <= 0 if isinstance(other, int | float) else NotImplemented

    def __gt__(self, other: float) -> bool:
        return self._compare(other) > 0 if isinstance(other, int | float) else NotImplemented

    def __ge__(self, other: float) -> bool:
        return self._compare(other) >= 0 if isinstance(other, int | float) else NotImplemented


NUMBER_TYPES = frozenset({int, float, Exact})


class NumberTooBigError(ValueError):
    """A number has more than `MAX_DIGITS` digits, or a larger exponent than that."""


def parse_number(text: str) -> Number:
    """The number that valid JSON number text spells."""
    if len(text) < _INT_TEXT_DIGITS and text.lstrip("-").isdigit() and text != "-0":
        return int(text)
    number = float(text)
    if repr(number) == text and abs(number) < EXACT_FLOAT_BOUND:
        return number
    exponent = text.lower().partition("e")[2].lstrip("+-0")
    if len(text) > MAX_DIGITS or len(exponent) > 6 or int(exponent or 0) > MAX_DIGITS:
        raise NumberTooBigError("number too big")
    return Exact(text)


def to_ratio(number: Number) -> Fraction | int:
    """The exact value of a number, for arithmetic."""
    if isinstance(number, int):
        return number
    if isinstance(number, Exact):
        return number.ratio
    if not math.isfinite(number):
        raise ForeignValueError(repr(number))
    return Fraction(Decimal(repr(number)))


def from_ratio(ratio: Fraction | int) -> Number:
    """The result of arithmetic as a number. Its text has 20 significant digits at most."""
    if ratio.denominator == 1:
        return ratio.numerator
    top, bottom = ratio.numerator, ratio.denominator
    if 10_000 % bottom == 0 and abs(top) < 1_000_000 * bottom:
        return top / bottom  # so few digits that the float spells them exactly
    rounded = TWENTY_DIGITS.divide(Decimal(top), Decimal(bottom))
    text = shortest_text(rounded)
    number = float(text)
    if repr(number) == text and abs(number) < EXACT_FLOAT_BOUND and Fraction(rounded) == ratio:
        return number
    return Exact(text, Fraction(ratio))


def whole_number(number: Number) -> int | None:
    """The integer that a number equals, such as 2 for `2.0`, or None."""
    if type(number) is float and not math.isfinite(number):
        return None
    ratio = to_ratio(number)
    return ratio.numerator if ratio.denominator == 1 else None
