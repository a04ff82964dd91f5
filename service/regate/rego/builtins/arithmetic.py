"""Arithmetic, which is exact, and the built-ins on integers."""

import math
from fractions import Fraction

from regate.compat.limits import before_long_work
from regate.rego.builtins.registry import builtin, wrong_type
from regate.rego.errors import EVAL_LIMIT_ERROR, BuiltinError, OperandError, RegoError
from regate.rego.runtime.context import Context
from regate.rego.values import Number, Set, from_ratio, number_text, to_ratio, whole_number
from regate.rego.values.numbers import MAX_DIGITS, parse_number

_MAX_BITS = math.ceil((MAX_DIGITS + 1) * math.log2(10))
_SLOW_BITS = 20_000  # arithmetic on longer numbers takes milliseconds
_TOO_MANY_DIGITS = f"a number passed the limit of {MAX_DIGITS:,} digits"
_OPA_PRECISION = 64
_BASE_FORMATS = {2: "b", 8: "o", 16: "x"}


def check_bits(bits: int) -> None:
    if bits > _SLOW_BITS:
        if bits > _MAX_BITS:
            raise RegoError(EVAL_LIMIT_ERROR, _TOO_MANY_DIGITS)
        before_long_work()


def bounded_number(text: str) -> Number:
    """The number that valid number text spells."""
    try:
        return parse_number(text)
    except ValueError:
        raise RegoError(EVAL_LIMIT_ERROR, _TOO_MANY_DIGITS) from None


def bounded(ratio: Fraction | int) -> Fraction | int:
    check_bits(max(ratio.numerator.bit_length(), ratio.denominator.bit_length()))
    return ratio


@builtin("plus")
def plus(left: Number, right: Number) -> Number:
    if type(left) is int and type(right) is int:
        return left + right
    return from_ratio(bounded(to_ratio(left) + to_ratio(right)))


@builtin("minus")
def minus(left: Number | Set, right: Number | Set) -> Number | Set:
    if type(left) is int and type(right) is int:
        return left - right
    if isinstance(left, frozenset):
        if isinstance(right, frozenset):
            return left - right
        raise wrong_type(2, right, "set")
    if isinstance(right, frozenset):
        raise wrong_type(2, right, "number")
    return from_ratio(bounded(to_ratio(left) - to_ratio(right)))


@builtin("mul")
def multiply(left: Number, right: Number) -> Number:
    if type(left) is int and type(right) is int:
        product = left * right
        if product.bit_length() <= _MAX_BITS:
            return product
    return from_ratio(bounded(to_ratio(left) * to_ratio(right)))


@builtin("div")
def divide(left: Number, right: Number) -> Number:
    if right == 0:
        raise BuiltinError("divide by zero")
    if type(left) is int and type(right) is int and left % right == 0:
        return left // right
    return from_ratio(bounded(Fraction(to_ratio(left), to_ratio(right))))


@builtin("rem")
def remainder(left: Number, right: Number) -> int:
    if type(left) is int and type(right) is int and 0 <= left < 2**64 and 0 < right < 2**64:
        return left % right
    dividend, divisor = whole_number(left), whole_number(right)
    if dividend is None or divisor is None:
        raise BuiltinError("modulo on floating-point number")
    if divisor == 0:
        raise BuiltinError("modulo by zero")
    magnitude = _as_opa_reads(abs(dividend)) % _as_opa_reads(abs(divisor))
    return -magnitude if dividend < 0 else magnitude


def _as_opa_reads(magnitude: int) -> int:
    """Rounded to 64 bits. An exact remainder would put a hash in another bucket than OPA's."""
    dropped = max(0, magnitude.bit_length() - _OPA_PRECISION)
    return round(Fraction(magnitude, 1 << dropped)) << dropped


@builtin("abs")
def absolute(number: Number) -> Number:
    ratio = to_ratio(number)
    return from_ratio(-ratio if ratio < 0 else ratio)


@builtin("round")
def round_half_away(number: Number) -> int:
    ratio = to_ratio(number)
    magnitude = (2 * abs(ratio.numerator) + ratio.denominator) // (2 * ratio.denominator)
    return -magnitude if ratio.numerator < 0 else magnitude


@builtin("ceil")
def ceil(number: Number) -> int:
    ratio = to_ratio(number)
    return 1 if -1 < ratio < 0 else math.ceil(ratio)  # OPA takes the sign after truncating


@builtin("floor")
def floor(number: Number) -> int:
    ratio = to_ratio(number)
    return 0 if -1 < ratio < 0 else math.floor(ratio)  # likewise


@builtin("format_int")
def format_int(number: Number, base: Number) -> str:
    if type(base) is not int or (base != 10 and base not in _BASE_FORMATS):
        raise OperandError(2, "must be one of {2, 8, 10, 16}")
    whole = math.trunc(to_ratio(number))
    return number_text(whole) if base == 10 else format(whole, _BASE_FORMATS[base])


@builtin("numbers.range")
def number_range(context: Context, first: int, last: int) -> list[int]:
    return range_step(context, first, last, 1)


@builtin("numbers.range_step")
def range_step(context: Context, first: int, last: int, step: int) -> list[int]:
    if step <= 0:
        raise BuiltinError("step must be a positive integer")
    words = 1 + max(first.bit_length(), last.bit_length()) // 256
    context.reserve((abs(last - first) // step + 1) * words)
    return list(range(first, last + 1, step) if first <= last else range(first, last - 1, -step))


@builtin("bits.and")
def bits_and(left: int, right: int) -> int:
    return left & right


@builtin("bits.or")
def bits_or(left: int, right: int) -> int:
    return left | right


@builtin("bits.xor")
def bits_xor(left: int, right: int) -> int:
    return left ^ right


@builtin("bits.negate")
def bits_negate(number: int) -> int:
    return ~number


@builtin("bits.lsh")
def shift_left(number: int, places: int) -> int:
    _check_shift(places)
    if number == 0:
        return 0
    check_bits(number.bit_length() + places)
    return number << places


@builtin("bits.rsh")
def shift_right(number: int, places: int) -> int:
    _check_shift(places)
    return number >> places


def _check_shift(places: int) -> None:
    if places < 0:
        raise OperandError(2, "must be an unsigned integer number but got a negative integer")
