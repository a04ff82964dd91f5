"""Decodes a large JSON text a piece at a time, since a decoder holds the GIL until it is done.

The patterns only find where to cut. Every byte between the cuts goes through the decoder.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from regate.compat.patterns import lazy_pattern

PIECE_BYTES = 128 << 10

Decode: TypeAlias = Callable[[bytes, int], Any]  # takes a depth, and raises `ValueError`

_NO_BRACKETS = bytes(byte for byte in range(256) if byte not in b"[]{}")
_GUESSES = 500
_PIECE_DEPTH = 8  # a deeper item is taken apart, like a long one
_STRING_BODY = rb'[^"\\]*+(?:\\.[^"\\]*+)*+'
_STRING = b'"%b"' % _STRING_BODY


def _container(depth: int) -> bytes:
    inner = b"|" + _container(depth - 1) if depth > 1 else b""
    return rb'[\[{][^"\[\]{}]*+(?:(?:%b%b)[^"\[\]{}]*+)*+[\]}]' % (_STRING, inner)


_ITEM = rb'(?:[^"\[\]{},]++|%b|%b)++(?=[,\]}])' % (_STRING, _container(_PIECE_DEPTH))
_ITEMS = lazy_pattern(rb"%b(?:,%b)*+" % (_ITEM, _ITEM))
_MORE_STRING = lazy_pattern(_STRING_BODY)
_SCALAR = lazy_pattern(rb"[^,\]}]*+")
_SPACE = lazy_pattern(rb"[ \t\r\n]*+")


def decode_in_pieces(text: bytes, decode: Decode, max_depth: int) -> Any:
    """Raises `ValueError`, with no word on where the fault is."""
    reader = _Reader(text, decode)
    value = reader.value(max_depth)
    if reader.peek():
        raise ValueError
    return value


def _level(text: bytes) -> int:
    brackets = text.translate(None, _NO_BRACKETS)
    return 2 * (brackets.count(b"[") + brackets.count(b"{")) - len(brackets)


class _Reader:
    def __init__(self, text: bytes, decode: Decode) -> None:
        self._text, self._decode, self._at = text, decode, 0

    def peek(self) -> bytes:
        """The next byte that is not white space."""
        self._at = self._end_of(_SPACE, self._at, len(self._text))
        return self._text[self._at : self._at + 1]

    def value(self, room: int) -> Any:
        first, start = self.peek(), self._at
        if first in (b"[", b"{"):
            return self._container(b"[]" if first == b"[" else b"{}", room - 1)
        if first == b'"':
            end = start + 1
            while (further := self._end_of(_MORE_STRING, end, end + PIECE_BYTES)) > end:
                end = further
            self._at = end + 1
        else:
            self._at = self._end_of(_SCALAR, start, len(self._text))
        return self._decode(self._text[start : self._at], 0)

    def _container(self, brackets: bytes, room: int) -> Any:
        if room < 0:
            raise ValueError
        whole, closing = self._decode(brackets, 1), brackets[1:]
        separator = self._take()
        if self.peek() == closing:
            separator = self._take()
        while separator != closing:
            piece = self._guessed_items(brackets, room) or self._matched_items(brackets, room)
            if not piece:
                piece = [self.value(room)] if brackets == b"[]" else self._pair(room)
            (whole.extend if brackets == b"[]" else whole.update)(piece)
            if (separator := self._take()) not in (b",", closing):
                raise ValueError
        return whole

    def _guessed_items(self, brackets: bytes, room: int) -> Any:
        """Up to a comma before which the brackets balance. Those in strings can mislead."""
        text, start = self._text, self._at
        end, level = start + PIECE_BYTES, _level(text[start : start + PIECE_BYTES])
        for _ in range(_GUESSES if level >= 0 else 0):
            if (comma := text.rfind(b",", start, end)) < 0:
                break
            end, level = comma, level - _level(text[comma:end])
            if level == 0:
                with suppress(ValueError):
                    return self._items(brackets, end, room)
                break
        return None

    def _matched_items(self, brackets: bytes, room: int) -> Any:
        """Several times slower, but sure."""
        self.peek()
        return self._items(brackets, self._end_of(_ITEMS, self._at, self._at + PIECE_BYTES), room)

    def _items(self, brackets: bytes, end: int, room: int) -> Any:
        items = self._decode(brackets[:1] + self._text[self._at : end] + brackets[1:], room + 1)
        self._at = end
        return items

    def _pair(self, room: int) -> dict[str, Any]:
        key = self.value(0)
        if type(key) is not str or self._take() != b":":
            raise ValueError
        return {key: self.value(room)}

    def _take(self) -> bytes:
        byte = self.peek()
        self._at += 1
        return byte

    def _end_of(self, pattern: re.Pattern[bytes], start: int, limit: int) -> int:
        found = pattern.match(self._text, start, limit)
        return found.end() if found else start
