"""The range of Go's integers, and numbers as Go writes them."""

from decimal import Context, Decimal

INT64 = range(-(2**63), 2**63)
TWENTY_DIGITS = Context(prec=20, Emax=10**9, Emin=-(10**9))

# Python converts longer integers to text only through `Decimal`.
_INT_TEXT_BITS = 13_000


def number_text(number: int | float) -> str:
    """A number as JSON writes it, however many digits it has."""
    if type(number) is int and number.bit_length() > _INT_TEXT_BITS:
        return str(Decimal(number))
    return repr(number)


def shortest_text(number: Decimal) -> str:
    """Go's `%g` with the fewest digits, which is how OPA writes a computed fraction."""
    number = number.normalize(TWENTY_DIGITS)
    exponent = number.adjusted()
    if -4 <= exponent < 6:
        return format(number, "f")
    mantissa = format(number, "e").partition("e")[0]
    return f"{mantissa}e{exponent:+03d}"
