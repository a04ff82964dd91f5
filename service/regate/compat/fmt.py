"""Go's `fmt.Sprintf`: reading a format string, and dealing the arguments out to its verbs.

Misuse never fails. As in Go it shows in the text: `%!d(MISSING)`, `%!(EXTRA int=1)`.
"""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from regate.compat.limits import check_length, check_time, paced
from regate.compat.numbers import number_text, shortest_text
from regate.compat.patterns import lazy_pattern
from regate.compat.strings import quote, string_bytes, unicode_escape, valid_text

Scalar = str | int | float  # to Go: a string, an `int` or a `*big.Int`, or a `float64`

_INTEGER_FORMATS = {"v": "d", "d": "d", "b": "b", "o": "o", "O": "o", "x": "x", "X": "X"}
_ALTERNATE_PREFIXES = {"b": "0b", "o": "0", "x": "0x", "X": "0X"}
_FLOAT_VERBS = frozenset("vbeEfFgGxX")
_LARGEST_WIDTH = 1_000_000
_INDEX = r"\[(?:(?=..)[^\]]*\])?"
_DIRECTIVE = lazy_pattern(
    rf"""%(?P<flags>[-+#0\ ]*)
    (?P<width_index>{_INDEX})? (?P<width>\*|[0-9]+)?
    (?:(?P<dot>\.)(?=.) (?P<precision_index>{_INDEX})? (?P<precision>\*|[0-9]+)?)?""",
    re.DOTALL | re.VERBOSE,
)
_VERB_INDEX = lazy_pattern(_INDEX, re.DOTALL)
_WELL_FORMED_INDEX = lazy_pattern(r"\[0*([0-9]{1,7})\]")


class Spec(Struct, frozen=True):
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
    return "".join(char if char.isascii() else unicode_escape(char) for char in paced(quote(text)))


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


class _Directive(Struct, frozen=True):
    spec: Spec  # its verb is empty if the format ends too soon
    # In order: "width" and "precision" for a `*`, and for an `[n]` the argument's index.
    steps: tuple[str | int, ...]
    misplaced_index: bool


def parse_format(template: str) -> list[str | _Directive]:
    pieces: list[str | _Directive] = []
    position = 0
    while found := _DIRECTIVE.search(template, position):
        check_time()
        pieces.append(template[position : found.start()])
        directive, position = _parse_directive(template, found)
        pieces.append(directive)
    return [*pieces, template[position:]]


def _parse_directive(template: str, found: re.Match[str]) -> tuple[_Directive, int]:
    steps: list[str | int] = []
    sizes: dict[str, int | None] = {"width": None, "precision": None}
    after_index = misplaced = False
    end = found.end()
    for name in ("width", "precision") if found["dot"] else ("width",):
        misplaced |= after_index
        after_index = _note_index(found[f"{name}_index"], steps)
        size = found[name]
        if size == "*":
            steps.append(name)
            after_index = False
        elif size and int(size.lstrip("0")[:-1][:8] or 0) > _LARGEST_WIDTH:
            end = len(template)  # Go gives up on the rest of the format
            break
        elif name == "precision":
            sizes[name] = int((size or "").lstrip("0") or 0)
        elif size:
            sizes[name] = int(size.lstrip("0") or 0)
            misplaced |= after_index
    if not after_index and (index := _VERB_INDEX.match(template, end)):
        _note_index(index[0], steps)
        end = index.end()
    spec = Spec(valid_text(template[end : end + 1]), found["flags"], **sizes)
    return _Directive(spec, tuple(steps), misplaced), min(end + 1, len(template))


def _note_index(text: str | None, steps: list[str | int]) -> bool:
    if text is None:
        return False
    number = _WELL_FORMED_INDEX.fullmatch(text)
    steps.append(int(number[1]) - 1 if number else -1)
    return number is not None


class Printer:
    """Prints one format with these arguments, and remembers which argument comes next."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self._arguments = arguments
        self.length = 0  # of the text so far
        self._next = 0
        self._reordered = False

    def print(self, pieces: Sequence[str | _Directive]) -> str:
        texts = []
        for piece in paced(pieces):
            texts.append(piece if isinstance(piece, str) else self._render(piece))
            self.length += len(texts[-1])
            check_length(self.length)
        if self._reordered or self._next >= len(self._arguments):
            return "".join(texts)
        unused = ", ".join(map(self.with_type, paced(self._arguments[self._next :])))
        return f"{''.join(texts)}%!(EXTRA {unused})"

    def format(self, spec: Spec, argument: Any) -> str:
        return format_value(spec, argument)

    def with_type(self, argument: Any) -> str:
        return f"{go_type(argument)}={format_value(Spec('v'), argument)}"

    def _render(self, directive: _Directive) -> str:
        spec, bad_index, complaints = directive.spec, directive.misplaced_index, ""
        for step in directive.steps:
            if isinstance(step, int):
                self._reordered = True
                if 0 <= step < len(self._arguments):
                    self._next = step
                else:
                    bad_index = True
            elif (size := self._take_size()) is None or (step == "precision" and size < 0):
                complaints += "%!(BADWIDTH)" if step == "width" else "%!(BADPREC)"
            elif step == "precision":
                spec = replace(spec, precision=size)
            else:
                spec = replace(spec, width=abs(size), flags=spec.flags + "-" * (size < 0))
        return complaints + self._render_verb(spec, bad_index)

    def _render_verb(self, spec: Spec, bad_index: bool) -> str:
        if spec.verb in ("", "%"):
            return spec.verb or "%!(NOVERB)"
        if bad_index:
            return f"%!{spec.verb}(BADINDEX)"
        if self._next >= len(self._arguments):
            return f"%!{spec.verb}(MISSING)"
        self._next += 1
        return self.format(spec, self._arguments[self._next - 1])

    def _take_size(self) -> int | None:
        if self._next >= len(self._arguments):
            return None
        size = self._arguments[self._next]
        self._next += 1
        return size if type(size) is int and abs(size) <= _LARGEST_WIDTH else None
