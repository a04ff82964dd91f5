"""What a YAML scalar means to OPA and Kubernetes, which read YAML 1.1 and convert it to JSON."""

import base64
import math
import struct
from decimal import Decimal

from regate.compat.numbers import shortest_text
from regate.compat.patterns import lazy_pattern
from regate.compat.strings import bytes_string, valid_text
from regate.rego.values.model import Value
from regate.rego.values.numbers import Number, parse_number

TAG_PREFIX = "tag:yaml.org,2002:"

_WORDS: dict[str, Value] = {
    spelling: value
    for value, words in [
        (True, ["y", "yes", "true", "on"]),
        (False, ["n", "no", "false", "off"]),
        (None, ["", "~", "null"]),
    ]
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_WORDS |= dict.fromkeys([".nan", ".NaN", ".NAN"], math.nan)
_WORDS |= {
    f"{sign}.{word}": float(f"{sign}inf")
    for sign in ("", "+", "-")
    for word in ("inf", "Inf", "INF")
}
_INTEGER = lazy_pattern(
    r"([-+]?)(?:(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|[1-9][0-9]*)|(0[0-7]*))"
)
_FLOAT = lazy_pattern(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_STRAY_UNDERSCORE = lazy_pattern(r"(?<![0-9])_|_(?![0-9])")
_TAGGED_TYPES = {"bool": bool, "int": int, "float": float, "null": type(None)}
_LONGEST_INTEGER = 400


def resolve_plain(text: str) -> Value:
    """The meaning of an unquoted scalar. A float is still raw: see `json_number`."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    if text[0] == "." and _STRAY_UNDERSCORE.search(text):
        return text
    digits = text.replace("_", "")
    if len(digits) < _LONGEST_INTEGER and (found := _INTEGER.fullmatch(digits)):
        sign, prefixed, octal = found.groups()
        integer = int(sign + prefixed, 0) if prefixed else int(sign + octal, 8)
        if -(2**63) <= integer < (2**63 if sign else 2**64):
            return integer
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


def resolve_tagged(text: str, tag: str) -> Value:
    """The meaning of a scalar with an explicit tag. Raises `ValueError` if it does not fit."""
    name = tag.removeprefix(TAG_PREFIX) if tag.startswith(TAG_PREFIX) else ""
    if name == "binary":
        try:
            raw = base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True)
        except ValueError:
            raise ValueError("!!binary value contains invalid base64 data") from None
        return valid_text(bytes_string(raw))
    if name not in _TAGGED_TYPES:
        return text
    value = resolve_plain(text)
    if name == "float" and type(value) is int:
        return float(value)
    if type(value) is not _TAGGED_TYPES[name]:
        raise ValueError(f"cannot decode `{text}` as a !!{name}")
    return value


def json_number(number: float) -> Number:
    """A float as Go's JSON encoder spells it: `1.0` is `1`."""
    if not math.isfinite(number):
        raise ValueError(f"{key_text(number)} is not a JSON number")
    if number == 0 or 1e-6 <= abs(number) < 1e21:
        return parse_number(format(Decimal(repr(number)), "f").removesuffix(".0"))
    return parse_number(repr(number).replace("e-0", "e-"))


def key_text(key: Value) -> str:
    """A scalar as an object key: `on` is `"true"`, and a float has single precision."""
    if isinstance(key, bool):
        return "true" if key else "false"
    if isinstance(key, str | int):
        return str(key)
    if not isinstance(key, float):
        raise ValueError("invalid map key: it must be a string, a number or a boolean")
    if math.isnan(key):
        return ".nan"
    single = _single_precision(key)
    if math.isinf(single):
        return ".inf" if key > 0 else "-.inf"
    spellings = (f"{single:.{digits}e}" for digits in range(9))
    return shortest_text(
        Decimal(next(s for s in spellings if _single_precision(float(s)) == single))
    )


def _single_precision(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)
