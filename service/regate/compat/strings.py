"""Go's strings, which can hold bytes that are not UTF-8, as `base64.decode` returns them.

Each such byte is held as the lone surrogate that Python's `surrogateescape` gives it.
"""

import re

from regate.compat.limits import LONG_TEXT, before_long_work, in_pieces, paced
from regate.compat.patterns import lazy_pattern

_SURROGATE = lazy_pattern("[\ud800-\udfff]")
_ESCAPED_BYTES = range(0xDC80, 0xDD00)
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
    """The bytes that a string stands for. Whoever asks for many has long work to do on them."""
    if len(text) > LONG_TEXT:
        before_long_work()
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # a caller's own string, with half of a UTF-16 pair
        return valid_text(text).encode()


def bytes_string(raw: bytes) -> str:
    """The string that holds these bytes, UTF-8 or not."""
    return raw.decode("utf-8", "surrogateescape")


def valid_text(text: str) -> str:
    """The string with U+FFFD for each byte that is not UTF-8, as Go reads it."""
    if text.isascii():
        return text
    if len(text) > LONG_TEXT:
        return "".join(map(valid_text, in_pieces(text)))
    return _SURROGATE.sub("\ufffd", text)


def quote(text: str) -> str:
    """A string in double quotes, as Go's `strconv.Quote` writes it."""
    if text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    return f'"{"".join(map(_escape, paced(text)))}"'


def _escape(char: str) -> str:
    if char in _ESCAPES:
        return _ESCAPES[char]
    if char.isprintable():
        return char
    code = ord(char)
    if code < 0x80 or code in _ESCAPED_BYTES:
        return f"\\x{code & 0xFF:02x}"
    return unicode_escape(char)


def unicode_escape(char: str) -> str:
    code = ord(char)
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def escape_with_backslashes(characters: re.Pattern[str], text: str) -> str:
    return "".join([characters.sub(_with_backslash, piece) for piece in in_pieces(text)])


def _with_backslash(found: re.Match[str]) -> str:
    return f"\\{found[0]}"
