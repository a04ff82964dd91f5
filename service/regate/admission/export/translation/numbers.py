"""Order and arithmetic. Rego's numbers have any size, and CEL's have 64 bits."""

from collections.abc import Callable, Sequence
from decimal import ROUND_FLOOR, Context, Decimal
from fractions import Fraction

from regate.admission.export.translation.expressions import (
    FALSE,
    TRUE,
    ZERO,
    Expr,
    all_of,
    any_of,
    choice,
    code,
    dyn,
    failure,
    guarded,
    is_of_type,
    matches,
    negation,
    operator,
    refused,
    scalar,
    size,
    truth,
)
from regate.admission.export.translation.operands import (
    NO_INTEGER,
    Operand,
    are_equal,
    constant,
    integer,
    typed,
)
from regate.admission.export.translation.rego import call_builtin
from regate.rego.location import Location
from regate.rego.values import Value
from regate.rego.values.json_text import json_text
from regate.rego.values.numbers import EXACT_FLOAT_BOUND

SYMBOLS = {"lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
MIRRORED = {"lt": "gt", "lte": "gte", "gt": "lt", "gte": "lte"}
_TYPE_ORDER = ("null", "boolean", "number", "string", "array", "object", "set")
_DIGITS = 15  # numbers of this many digits keep their order, and stay apart, as doubles
_SHORT = Context(prec=_DIGITS, rounding=ROUND_FLOOR, Emin=-150)
_MANTISSA = r"^[+-]?([0-9]{1,50}(\.[0-9]{0,50})?|\.[0-9]{1,50})"
_PLAIN = scalar(rf"{_MANTISSA}([eE][+-]?[0-9]{{1,2}})?$")
_UNUSUAL = scalar(r"^[+-]?(0[xX]|[0-9._]+([eE][+-]?[0-9_]+)?$)")
_MALFORMED = scalar(r"^[^0-9]*$|\..*\.")
_UNREAD = "a number must be written in plain decimal digits"


def compared(name: str, left: Operand, right: Operand) -> Expr:
    """Values of different types are in the order of their types."""
    if name in ("gt", "gte"):
        name, left, right = MIRRORED[name], right, left
    ways = []
    for rank, kind in enumerate(_TYPE_ORDER):
        if kind == "null":
            within = truth(name == "lte")
        elif kind in ("number", "string"):
            first, second = left.as_type(kind), right.as_type(kind)
            within = operator(first, SYMBOLS[name], second)
        elif kind == "boolean":
            is_less = [operator(left.as_dyn(), "==", FALSE), operator(right.as_dyn(), "==", TRUE)]
            within = all_of(*is_less) if name == "lt" else any_of(*is_less)
        elif left.is_always(kind) or right.is_always(kind):
            within = refused("CEL cannot tell which of two collections is less", left.at)
        else:
            reason = "two lists or two objects cannot be compared by size"
            within = failure(reason, scalar(name), left.value, right.value)
        ways.append(all_of(left.has_type(kind), right.has_type(kind), within))
        if left.is_always(kind):
            ways.append(right.has_type(*_TYPE_ORDER[rank + 1 :]))
        elif len(left.types) > 1 and len(right.types) > 1:
            ways.append(all_of(left.has_type(kind), right.has_type(*_TYPE_ORDER[rank + 1 :])))
        elif right.is_always(kind):
            ways.append(left.has_type(*_TYPE_ORDER[:rank]))
    return any_of(*ways)


def arithmetic(symbol: str) -> Callable[[Location, Operand, Operand], Operand]:
    def apply(at: Location, left: Operand, right: Operand) -> Operand:
        defined = all_of(left.has_type("number"), right.has_type("number"))
        if symbol == "%":
            defined = all_of(is_whole(left), is_whole(right), _is_divisor(right))
        # A size cannot overflow when a small constant is added to it.
        is_small = left.value.words[:1] == ("size(",) and type(right.known) is int
        is_safe = is_small and symbol in "+-" and abs(right.known) < 2**32
        value = operator(whole(left), symbol, whole(right), may_fail=not is_safe)
        return integer(guarded(defined, value, ZERO), at, defined)

    return apply


def whole(number: Operand) -> Expr:
    """A fraction is refused if it is in the policy, and is an error if it is in the request."""
    if number.is_always("number") and not number.is_integer:
        return refused("CEL's arithmetic is exact only on integers", number.at)
    fraction = failure(NO_INTEGER, number.value)
    other = choice(number.has_type("number"), fraction, dyn(ZERO))
    return choice(number.is_int(), number.value, other)


def is_whole(number: Operand) -> Expr:
    """For an operand that leaves a built-in undefined if it is a fraction."""
    value = whole(number)
    is_checked = is_of_type(value, "int") if value.may_fail or value.refusal else TRUE
    return all_of(number.has_type("number"), is_checked)


def _is_divisor(number: Operand) -> Expr:
    return all_of(number.has_type("number"), negation(are_equal(number, constant(0, number.at))))


def divided(at: Location, left: Operand, right: Operand) -> Operand:
    defined = all_of(left.has_type("number"), _is_divisor(right))
    return typed("number", refused("CEL's division is not exact", at), at, defined)


def to_number(at: Location, source: Operand) -> Operand:
    text = source.as_type("string")
    is_unusual = all_of(matches(text, _UNUSUAL), negation(matches(text, _MALFORMED)))
    is_read = any_of(matches(text, _PLAIN), all_of(is_unusual, failure(_UNREAD, text)))
    defined = any_of(
        source.has_type("null", "boolean", "number"), all_of(source.has_type("string"), is_read)
    )
    reason = "a number from `to_number` can only be scaled by constants and compared with one"
    return typed("number", refused(reason, at), at, defined)


def by_excess(name: str, exceeds: Callable[[str], Expr]) -> Expr:
    """Any comparison of numbers, from the tests for `gt` and `gte`."""
    if name in ("equal", "neq"):
        is_equal = all_of(exceeds("gte"), negation(exceeds("gt")))
        return is_equal if name == "equal" else negation(is_equal)
    if name in ("lt", "lte"):
        return negation(exceeds("gte" if name == "lt" else "gt"))
    return exceeds(name)


def scaled_comparison(
    name: str, source: Operand, steps: Sequence[tuple[str, Value]], bound: Value
) -> Expr:
    """Such as `to_number(source) * 1024 > bound`, for `gt` and `gte`.

    Each step multiplies or divides, by more than 0.
    The product could overflow or be rounded. So Rego's own arithmetic finds the least number that
    passes the bound, and CEL compares the source with that.
    """

    def passes(number: Decimal) -> bool:
        value = call_builtin("to_number", f"{number:f}")
        for step, factor in steps:
            value = call_builtin(step, value, factor)
        return call_builtin(name, value, bound) is True

    edge = Fraction(json_text(bound))
    for step, factor in steps:
        edge *= Fraction(json_text(factor)) ** (-1 if step == "mul" else 1)
    near = _SHORT.divide(edge.numerator, edge.denominator)
    points = [
        _SHORT.next_minus(near),
        near,
        after := _SHORT.next_plus(near),
        _SHORT.next_plus(after),
    ]
    results = list(map(passes, points))
    if results != sorted(results) or len(set(results)) == 1 or abs(near) > 10**150:
        return refused("this comparison needs more digits than CEL has", source.at)
    edges = [float(points[results.index(True) + n]) for n in (-1, 0)]
    below, least = map(scalar, edges)
    number, is_short = _as_double(source, *(scalar(e) for e in edges if abs(e) < EXACT_FLOAT_BOUND))
    is_close = all_of(operator(number, ">=", below), operator(number, "<=", least))
    reason = f"a number this close to its limit can have {_DIGITS} digits at most"
    asked = source.value, scalar(repr((name, steps, bound)))
    is_unsure = all_of(negation(is_short), is_close)
    answer = choice(is_unsure, failure(reason, *asked), operator(number, ">=", least))
    is_plain = matches(source.as_type("string"), _PLAIN)
    is_read = any_of(negation(source.has_type("string")), is_plain)
    return choice(is_read, answer, failure(_UNREAD, *asked))


def _as_double(source: Operand, *short: Expr) -> tuple[Expr, Expr]:
    """Its number, given that any text is plain, and whether that is sure to have few digits."""
    text, is_text = source.as_type("string"), source.has_type("string")
    parsed = guarded(matches(text, _PLAIN), code("double($)", text, is_partial=True), scalar(0.0))
    other = choice(operator(source.as_dyn(), "==", TRUE), scalar(1.0), scalar(0.0))
    given = code("double($)", source.as_type("number"))
    number = choice(is_text, parsed, choice(source.has_type("number"), given, other))
    is_one_of = any_of(*(operator(number, "==", each) for each in short))
    return number, choice(is_text, operator(size(text), "<=", scalar(_DIGITS)), is_one_of)
