"""Values as Rego text, the form that `print`, `sprintf` and template strings use.

A Rego string can hold bytes that are not UTF-8, as `base64.decode` returns them. Each is held
as the lone surrogate that Python's `surrogateescape` gives it.
"""

import re

from regate.rego.values.model import Array, Value, sorted_items, sorted_members, type_name
from regate.rego.values.numbers import number_text

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_BYTES = range(0xDC80, 0xDD00)
_BETWEEN_STRINGS = '", "'
_ESCAPES = {
    "\a": r"\a",
    "\b": r"\b",
    "\f": r"\f",
    "\n": r"\n",
    "\r": r"\r",
    "\t": r"\t",
    "\v": r"\v",
    '"': r"\"",
    "\\": r"\\",
}


def string_bytes(text: str) -> bytes:
    """The bytes that a Rego string stands for."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # a caller's own string, with half of a UTF-16 pair
        return valid_text(text).encode()


def bytes_string(raw: bytes) -> str:
    """The Rego string that holds these bytes, UTF-8 or not."""
    return raw.decode("utf-8", "surrogateescape")


def valid_text(text: str) -> str:
    """The string with U+FFFD for each byte that is not UTF-8, as Go reads it."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def rego_text(value: Value) -> str:
    kind = type(value)
    if kind is list:
        return f"[{_listed(value)}]"
    if kind is str:
        return quote(value)
    if kind is dict:
        entries = []
        for key, item in sorted_items(value):
            name = quote(key) if type(key) is str else rego_text(key)
            entries.append(f"{name}: {quote(item) if type(item) is str else rego_text(item)}")
        return f"{{{', '.join(entries)}}}"
    if kind is frozenset:
        return f"{{{_listed(sorted_members(value))}}}" if value else "set()"
    if kind is bool:
        return "true" if value else "false"
    return "null" if type_name(value) == "null" else number_text(value)


def _listed(items: Array) -> str:
    for item in items:
        if type(item) is not str:
            return ", ".join(map(rego_text, items))
    letters = "".join(items)  # most often these are names, which need no escapes
    if items and letters.isprintable() and '"' not in letters and "\\" not in letters:
        return f'"{_BETWEEN_STRINGS.join(items)}"'
    return ", ".join(map(quote, items))


def quote(text: str) -> str:
    """A string in double quotes, as Go's `strconv.Quote` writes it."""
    if text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    return f'"{"".join(map(_escape, text))}"'


def _escape(char: str) -> str:
    if char in _ESCAPES:
        return _ESCAPES[char]
    if char.isprintable():
        return char
    code = ord(char)
    if code < 0x80 or code in _ESCAPED_BYTES:
        return f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"
