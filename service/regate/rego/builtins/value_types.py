"""Testing the type of a value, and converting to a number."""

import math
import re
from fractions import Fraction

from regate.compat.limits import before_reading
from regate.rego.builtins.arithmetic import bounded_number
from regate.rego.builtins.registry import builtin, wrong_type
from regate.rego.errors import BuiltinError
from regate.rego.values import Number, Value, from_ratio, quote, type_name
from regate.rego.values.model import TYPE_NAMES

_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
# What Go's `strconv.ParseFloat` takes as well: `+1`, `007`, `.5`, `1_000`, `0x1p4`.
_DIGITS = "[0-9]+(?:_[0-9]+)*"
_GO_DECIMAL = re.compile(
    rf"([-+]?)(?=\.?[0-9])({_DIGITS})?(?:\.({_DIGITS})?)?([eE][-+]?{_DIGITS})?"
)
_HEX_DIGITS = "[0-9a-f]+(?:_[0-9a-f]+)*"
_GO_HEXADECIMAL = re.compile(
    rf"[-+]?0x(_?{_HEX_DIGITS}(\.({_HEX_DIGITS})?)?|\.{_HEX_DIGITS})p[-+]?{_DIGITS}",
    re.ASCII | re.IGNORECASE,
)


@builtin("type_name")
def name_of_type(value: Value) -> str:
    return type_name(value)


def _declare_type_test(name: str) -> None:
    @builtin(f"is_{name}")
    def has_type(value: Value) -> bool:
        return type_name(value) == name


for _name in set(TYPE_NAMES.values()):
    _declare_type_test(_name)


@builtin("to_number")
def to_number(value: None | bool | Number | str) -> Number:  # noqa: RUF036  (OPA's order)
    if isinstance(value, str):
        if value.isdigit() and value.isascii() and len(value) < 20:
            return int(value)
        try:
            return _parse(value)
        except (ValueError, OverflowError):
            raise BuiltinError(f"parsing {quote(value)}: value out of range") from None
    return int(bool(value)) if value is None or type(value) is bool else value


def _parse(text: str) -> Number:
    before_reading(text)
    if not _JSON_NUMBER.fullmatch(text):
        if _GO_HEXADECIMAL.fullmatch(text):
            return from_ratio(Fraction(float.fromhex(text.replace("_", ""))))
        text = _as_json_number(text)
    if math.isinf(float(text)):
        raise OverflowError
    return bounded_number(text)


def _as_json_number(text: str) -> str:
    if found := _GO_DECIMAL.fullmatch(text):
        sign, whole, fraction, exponent = (part.replace("_", "") for part in found.groups(""))
        return f"{sign.strip('+')}{whole.lstrip('0') or 0}{fraction and '.'}{fraction}{exponent}"
    if text.lstrip("+-").lower() in ("inf", "infinity", "nan"):
        raise wrong_type(1, text, "valid number string")
    raise BuiltinError(f"parsing {quote(text)}: invalid syntax")
