"""Finds the decisions in a log, holding little more than one of them in memory.

A log is lines of JSON, which may be mixed with other messages or carry a prefix, or it is the
arrays that OPA uploads. Either may be indented, and either may be gzipped.
"""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader, TextIOWrapper
from typing import TextIO, TypeAlias

from regate.rego.values.json_codec import decode_json, encode_json
from regate.telemetry.log.records import Record, RecordError, read_record

MAX_RECORD_CHARS = 64 << 20
_CHUNK_CHARS = 1 << 18
_GZIP_MAGIC = b"\x1f"  # no text starts so, and a pipe may have only one byte to show
_OPENING = re.compile(r'\{\s*(?:"|$)')
_PART_OF_A_RECORD = re.compile(r'":|decision_id')
_CUT_SHORT = "the record is cut short, or is not JSON"
_skip_object = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode


@dataclass(frozen=True, slots=True)
class Damage:
    """Text that may have been a decision."""

    complaint: str


Found: TypeAlias = tuple[int, Record | Damage]  # with the line on which it starts


def read_log(stream: BufferedReader) -> Iterator[Found]:
    """Raises only the `OSError` of a stream that cannot be read."""
    source = gzip.GzipFile(fileobj=stream) if stream.peek(1).startswith(_GZIP_MAGIC) else stream
    reader = _Reader(TextIOWrapper(source, encoding="utf-8-sig", errors="replace"))
    try:
        yield from reader.records()
    except (EOFError, zlib.error, gzip.BadGzipFile):
        yield reader.line, Damage("the gzip data is cut short or damaged, so the log ends here")


class _Reader:
    def __init__(self, text: TextIO) -> None:
        self._text = text
        self.line = 1  # of what is read next
        self._start = 1  # the line of what was read last

    def records(self) -> Iterator[Found]:
        while text := self._read(_CHUNK_CHARS):
            if text.startswith('{"'):
                try:
                    if record := _decision_in(text):
                        yield self._start, record
                    continue
                except RecordError:
                    pass
            yield from self._search(text)

    def _read(self, limit: int) -> str:
        """A line, or the next part of a long one."""
        text, self._start = self._text.readline(limit), self.line
        self.line += text.endswith("\n")
        return text

    def _search(self, text: str) -> Iterator[Found]:
        """Every object that starts between here and the end of a line."""
        position = 0
        while text:
            opening, line = _OPENING.search(text, position), self._start
            start = opening.start() if opening else len(text)
            if _PART_OF_A_RECORD.search(text, position, start):
                break
            if not opening:
                text, position = "" if text.endswith("\n") else self._read(_CHUNK_CHARS), 0
                continue
            if opening[0].endswith("\n"):
                whole, text = self._indented(text)
                position = 0
            else:
                try:
                    position = _skip_object(text, start)[1]
                    whole = text[start:position]
                except (ValueError, RecursionError):
                    if not (text := self._extended(text[start:])):
                        yield line, Damage(_CUT_SHORT)
                    position = 0
                    continue
            try:
                if record := _decision_in(whole):
                    yield line, record
            except RecordError as error:
                yield line, Damage(str(error))
        if text:
            yield self._start, Damage(_CUT_SHORT)
            self._skip_line(text)

    def _extended(self, text: str) -> str:
        """The text with more of its line. If there can be no more, nothing."""
        if not text.endswith("\n") and len(text) < MAX_RECORD_CHARS:
            more = self._read(max(_CHUNK_CHARS, len(text)))
            return more and text + more
        self._skip_line(text)
        return ""

    def _skip_line(self, text: str) -> None:
        while text and not text.endswith("\n"):
            text = self._read(_CHUNK_CHARS)

    def _indented(self, first: str) -> tuple[str, str]:
        """The object that opens at the end of this line, and the rest of its last line."""
        closing = first[: len(first) - len(first.lstrip())] + "}"
        lines, size = ["{"], 0
        while size < MAX_RECORD_CHARS and (text := self._read(MAX_RECORD_CHARS)):
            if text.startswith(closing):
                return "".join([*lines, "}"]), text[len(closing) :]
            if text.startswith(("{", "[")):  # the next record, after one that was cut short
                return "".join(lines), text
            lines.append(text)
            size += len(text)
        return "".join(lines), ""


def _decision_in(text: str) -> Record | None:
    if (record := read_record(text)) or '"path"' not in text:
        return record
    fields = decode_json(text, max_depth=len(text))
    if type(fields) is dict and "path" in fields and fields.keys() & {"input", "result"}:
        # A log pipeline may have dropped the fields that mark a decision.
        return read_record(encode_json({"decision_id": "", "labels": {}} | fields))
    return None
