"""One value under one verb of Go's `fmt`."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

from regate.compat.limits import paced
from regate.compat.numbers import number_text, shortest_text
from regate.compat.strings import quote, string_bytes

Scalar = str | int | float  # to Go: a string, an `int` or a `*big.Int`, or a `float64`

_INTEGER_FORMATS = {"v": "d", "d": "d", "b": "b", "o": "o", "O": "o", "x": "x", "X": "X"}
_ALTERNATE_PREFIXES = {"b": "0b", "o": "0", "x": "0x", "X": "0X"}
_FLOAT_VERBS = frozenset("vbeEfFgGxX")


@dataclass(frozen=True, slots=True)
class Spec:
    verb: str
    flags: str = ""
    width: int | None = None
    precision: int | None = None

    @property
    def pads_with_zeros(self) -> bool:
        return "0" in self.flags and "-" not in self.flags

    def pad(self, text: str, *, zeros: bool = True) -> str:
        if not self.width:
            return text
        if "-" in self.flags:
            return text.ljust(self.width)
        return text.rjust(self.width, "0" if zeros and self.pads_with_zeros else " ")

    def sign(self, negative: bool) -> str:
        return "-" if negative else "+" if "+" in self.flags else " " if " " in self.flags else ""

    def without(self, flags: str) -> "Spec":
        if not self.flags:
            return self
        return replace(self, flags="".join(flag for flag in self.flags if flag not in flags))


def go_type(operand: Scalar) -> str:
    if isinstance(operand, int):
        return "int" if -(2**63) <= operand < 2**63 else "*big.Int"
    return "string" if isinstance(operand, str) else "float64"


def format_value(spec: Spec, operand: Scalar) -> str:
    kind = go_type(operand)
    if spec.verb == "T":
        return spec.pad(kind[: spec.precision])
    if isinstance(operand, int) and kind != "int":
        return _big_integer(spec, operand)
    if spec.verb in "vw":  # these read `+` and `#` as asking for Go syntax
        if "#" in spec.flags and isinstance(operand, str):
            operand, spec = quote(operand[: spec.precision]), replace(spec, precision=None)
        spec = spec.without("+#")
    text = _format(spec, operand)
    if text is None:
        return f"%!{spec.verb}({kind}={_format(replace(spec, verb='v'), operand)})"
    return text


def _format(spec: Spec, operand: Scalar) -> str | None:
    """None if the verb does not fit the type."""
    if isinstance(operand, str):
        return _string(spec, operand)
    if isinstance(operand, int):
        return _integer(spec, operand) if spec.verb in _INTEGER_FORMATS else _rune(spec, operand)
    return _float(spec, operand) if spec.verb in _FLOAT_VERBS else None


def _string(spec: Spec, text: str) -> str | None:
    if spec.verb in "vs":
        return spec.pad(text[: spec.precision])
    if spec.verb == "q":
        text = text[: spec.precision]
        if "#" in spec.flags and all(map(_fits_in_backquotes, paced(text))):
            return spec.pad(f"`{text}`")
        return spec.pad(_quote(spec, text))
    if spec.verb not in "xX":
        return None
    pairs = [format(byte, f"02{spec.verb}") for byte in paced(string_bytes(text)[: spec.precision])]
    prefix = _ALTERNATE_PREFIXES[spec.verb] if "#" in spec.flags and pairs else ""
    return spec.pad(prefix + (f" {prefix}" if " " in spec.flags else "").join(pairs))


def _fits_in_backquotes(char: str) -> bool:
    is_text = char >= " " and not "\ud800" <= char <= "\udfff"
    return char == "\t" or (is_text and char not in "`\x7f\ufeff")


def _quote(spec: Spec, text: str) -> str:
    if "+" not in spec.flags:
        return quote(text)
    return "".join(char if char.isascii() else _escape(ord(char)) for char in paced(quote(text)))


def _escape(code: int) -> str:
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def _integer(spec: Spec, number: int) -> str:
    if spec.precision == 0 and number == 0:
        return spec.pad("", zeros=False)
    sign = spec.sign(number < 0)
    digits = format(abs(number), _INTEGER_FORMATS[spec.verb])
    if spec.precision is not None:
        digits = digits.zfill(spec.precision)
    elif spec.pads_with_zeros and spec.width:
        digits = digits.zfill(spec.width - len(sign))
    if "#" in spec.flags and spec.verb in "oO":
        digits = digits if digits[0] == "0" else f"0{digits}"
    elif "#" in spec.flags:
        digits = _ALTERNATE_PREFIXES.get(spec.verb, "") + digits
    return spec.pad(sign + ("0o" if spec.verb == "O" else "") + digits, zeros=False)


def _big_integer(spec: Spec, number: int) -> str:
    style = "d" if spec.verb == "s" else _INTEGER_FORMATS.get(spec.verb)
    if style is None:
        return f"%!{spec.verb}(big.Int={number_text(number)})"
    digits = number_text(abs(number)) if style == "d" else format(abs(number), style)
    prefix = _ALTERNATE_PREFIXES.get(spec.verb, "") if "#" in spec.flags else ""
    lead = spec.sign(number < 0) + ("0o" if spec.verb == "O" else prefix)
    if spec.precision is None and spec.pads_with_zeros and spec.width:
        return lead + digits.zfill(spec.width - len(lead))
    return spec.pad(lead + digits.zfill(spec.precision or 0), zeros=False)


def _rune(spec: Spec, code: int) -> str | None:
    is_character = 0 <= code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF
    char = chr(code) if is_character else "\ufffd"
    if spec.verb == "c":
        return spec.pad(char)
    if spec.verb == "q":
        inner = {"'": r"\'", '"': '"'}.get(char) or _quote(spec, char)[1:-1]
        return spec.pad(f"'{inner}'")
    if spec.verb != "U":
        return None
    shown = f" '{char}'" if "#" in spec.flags and is_character and char.isprintable() else ""
    digits = format(code % 2**64, "X").zfill(max(spec.precision or 0, 4))
    return spec.pad(f"U+{digits}{shown}", zeros=False)


def _float(spec: Spec, number: float) -> str:
    verb = {"v": "g", "F": "f"}.get(spec.verb, spec.verb)
    digits = _float_digits(abs(number), verb.lower(), spec.precision)
    if "#" in spec.flags and verb != "b":
        wanted = 6 if spec.precision is None else spec.precision
        digits = _with_point(digits, wanted if verb in "gGx" else 0)
    if verb.isupper():
        digits = digits.upper()
    sign = spec.sign(math.copysign(1, number) < 0)
    if spec.pads_with_zeros and spec.width:
        return sign + digits.rjust(spec.width - len(sign), "0")
    return spec.pad(sign + digits)


def _float_digits(magnitude: float, style: str, precision: int | None) -> str:
    if style == "b":
        exponent = max(math.frexp(magnitude)[1] - 53, -1074) if magnitude else -1074
        return f"{int(math.ldexp(magnitude, -exponent))}p{exponent:+d}"
    if style == "x":
        return _hexadecimal(magnitude, precision)
    if style == "g" and precision is None:
        return shortest_text(Decimal(repr(magnitude)))
    return format(magnitude, f".{6 if precision is None else precision}{style}")


def _hexadecimal(magnitude: float, precision: int | None) -> str:
    mantissa, exponent = math.frexp(magnitude)
    places = 13 if precision is None else min(precision, 13)
    scaled = round(Fraction(mantissa) * 2 * 16**places)
    if scaled == 2 * 16**places:
        scaled, exponent = scaled // 2, exponent + 1
    digits = format(scaled, "x").zfill(places + 1)
    fraction = digits[1:].rstrip("0") if precision is None else digits[1:].ljust(precision, "0")
    return f"0x{digits[0]}{fraction and '.'}{fraction}p{exponent - 1 if magnitude else 0:+03d}"


def _with_point(text: str, significant: int) -> str:
    """The `#` flag: always a decimal point, and trailing zeros up to the precision."""
    mantissa, marker, exponent = text.partition("p" if "x" in text else "e")
    shown = len(mantissa.replace(".", "").lstrip("0")) or int(mantissa == "0")
    point = "" if "." in mantissa else "."
    return f"{mantissa}{point}{'0' * (significant - shown)}{marker}{exponent}"
