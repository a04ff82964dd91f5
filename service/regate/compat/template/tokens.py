"""A Go template as tokens: text, and the words of each action between `open` and `close`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from regate.compat.errors import GoError

SPACE = " \t\r\n"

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
        text = text.lstrip(SPACE) if trim else text
        text = text.rstrip(SPACE) if opening and opening[1] else text
        if text:
            yield Token("text", text, offset)
        if opening is None:
            yield Token("end of template", "", len(source))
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
