"""The tokens of a Go template, and the values of its literals.

The tokens are text, and the words of each action between `open` and `close`. A function that reads
a literal raises `ValueError` if it is malformed.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from regate.compat.errors import GoError, UnsupportedError
from regate.compat.numbers import INT64
from regate.compat.strings import bytes_string, string_bytes

END = "end of template"  # the kind of the last token
_SPACE = " \t\r\n"

_OPEN = re.compile(r"\{\{(-[ \t\r\n])?")
_CLOSE = re.compile(r"([ \t\r\n]-)?\}\}")
_WORD = re.compile(
    r"""
      (?P<close>[ \t\r\n]+-\}\}|\}\})
    | (?P<space>[ \t\r\n]+)
    | (?P<string>"(?:[^"\\\n]|\\.)*+"|`[^`]*`)
    | (?P<char>'(?:[^'\\\n]|\\.)*+')
    | (?P<number>(?:[+-]\.?|\.)?[0-9](?:[eEpP][+-]|[\w.])*+(?:[+-][-+\w.]+i)?)
    | (?P<mark>:=|[=|(),])
    | (?:(?P<field>\.\w++)|(?P<dot>\.)|(?P<variable>\$\w*+)|(?P<name>\w++))(?=[ \t\r\n.,|:()]|\}\})
    """,
    re.VERBOSE,
)
_ESCAPE = re.compile(
    rb"\\(?:([0-3][0-7]{2})|x([0-9a-fA-F]{2})|(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(.))", re.DOTALL
)
_CONTROLS = dict(zip(b"abfnrtv\\", b"\a\b\f\n\r\t\v\\", strict=True))
_OCTAL = re.compile(r"[+-]?0[0-9_]+")


class Token(NamedTuple):
    kind: str
    text: str
    offset: int


def fault(source: str, offset: int, message: str) -> GoError:
    line = source.count("\n", 0, offset) + 1
    return GoError(f"template: template:{line}: {message}")


def tokenize(source: str) -> Iterator[Token]:
    offset, trim = 0, False
    while True:
        opening = _OPEN.search(source, offset)
        text = source[offset : opening.start() if opening else None]
        text = text.lstrip(_SPACE) if trim else text
        text = text.rstrip(_SPACE) if opening and opening[1] else text
        if text:
            yield Token("text", text, offset)
        if opening is None:
            yield Token(END, "", len(source))
            return
        offset = opening.end()
        if source.startswith("/*", offset):
            end = source.find("*/", offset + 2)
            closing = _CLOSE.match(source, end + 2) if end >= 0 else None
            if closing is None:
                raise fault(source, offset, "a comment must end just before the closing delimiter")
            offset, trim = closing.end(), bool(closing[1])
            continue
        yield Token("open", "{{", offset)
        kind = ""
        while kind != "close":
            word = _WORD.match(source, offset)
            if word is None:
                rest = source[offset : offset + 10]
                raise fault(source, offset, f"unexpected {rest!r}" if rest else "unclosed action")
            kind = word[0] if word.lastgroup == "mark" else str(word.lastgroup)
            yield Token(kind, word[0], offset)
            offset, trim = word.end(), "-" in word[0]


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
    if whole not in INT64:
        raise ValueError(literal)
    return whole
