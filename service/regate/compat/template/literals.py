"""The values of Go's string, character and number literals. Each raises `ValueError` if bad."""

import math
import re

from regate.compat.errors import UnsupportedError
from regate.compat.strings import bytes_string, string_bytes

_ESCAPE = re.compile(
    rb"\\(?:([0-3][0-7]{2})|x([0-9a-fA-F]{2})|(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(.))", re.DOTALL
)
_CONTROLS = dict(zip(b"abfnrtv\\", b"\a\b\f\n\r\t\v\\", strict=True))
_OCTAL = re.compile(r"[+-]?0[0-9_]+")


def string_value(literal: str) -> str:
    quote, body = literal[0], literal[1:-1]
    if quote == "`":
        return body.replace("\r", "")

    def unescape(found: re.Match[bytes]) -> bytes:
        octal, hexadecimal, unicode, other = found.groups()
        if unicode:
            return chr(min(int(unicode[1:], 16), 0x110000)).encode()
        if other is None:
            return bytes([int(octal, 8) if octal else int(hexadecimal, 16)])
        if other[0] not in (*_CONTROLS, ord(quote)):
            raise ValueError(literal)
        return bytes([_CONTROLS.get(other[0], other[0])])

    return bytes_string(_ESCAPE.sub(unescape, string_bytes(body)))


def char_value(literal: str) -> int:
    (char,) = list(string_value(literal))
    encoded = string_bytes(char)
    return encoded[0] if len(encoded) == 1 else ord(char)


def number_value(literal: str) -> int | float:
    lowered = literal.lower()
    hexadecimal = "x" in lowered
    if not literal.isascii():
        raise ValueError(literal)
    if literal.endswith("i"):
        raise UnsupportedError(f"strings.render_template: {literal} is a complex number")
    if any(mark in lowered for mark in (".p" if hexadecimal else ".e")):
        try:
            real = float.fromhex(literal.replace("_", "")) if hexadecimal else float(literal)
        except OverflowError:
            real = math.inf
        if math.isinf(real):
            raise ValueError(literal)
        return real
    whole = int(literal, 8 if _OCTAL.fullmatch(literal) else 0)
    if 2**63 <= whole < 2**64:  # Go fails on it only if it is evaluated
        raise UnsupportedError(f"strings.render_template: {literal} overflows int")
    if not -(2**63) <= whole < 2**63:
        raise ValueError(literal)
    return whole
