"""Turns one file's bytes into a module or values, naming the file in any error."""

import codecs
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from regate.bundles.errors import BundleError, BundleWarning
from regate.cache import ModuleReader
from regate.compat.patterns import lazy_pattern
from regate.rego.errors import RegoError
from regate.rego.syntax.nodes import Module, RegoVersion
from regate.rego.values import Value
from regate.rego.values.invisible import FALSE_SPACE, character_name
from regate.rego.values.json_codec import DecodeError, decode_json
from regate.rego.values.yaml_codec import YamlNode, decode_yaml_documents

Warn: TypeAlias = Callable[[RegoError], object]

_AS_INDENTATION = lazy_pattern(rf"-?({FALSE_SPACE.pattern})")
_AFTER_A_KEY = lazy_pattern(rf"[\w./-]+:({FALSE_SPACE.pattern})")
# Files that were saved with a byte-order mark keep it when they are joined.
_MARK = lazy_pattern("^\ufeff", re.MULTILINE)
_SEPARATOR_WITH_COMMENT = lazy_pattern(r"^---#", re.MULTILINE)
_SPACE = lazy_pattern(r"[ \t\r\n]*")


def parse_rego(
    file: str, content: bytes, version: RegoVersion | None, reader: ModuleReader
) -> Module:
    return reader.parse(file, parse_text(file, content), version)


def parse_text(file: str, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BundleError(file, "the text is not valid UTF-8", line) from None


def parse_data(file: str, content: bytes, warn: Warn | None = None) -> Value:
    return parse_json(file, content) if file.endswith(".json") else parse_yaml(file, content, warn)


def parse_json(file: str, content: bytes) -> Value:
    with decoding(file):
        return decode_json(content)


def parse_yaml(file: str, content: bytes, warn: Warn | None = None) -> Value:
    """The first document that is not empty. `warn` is told of mistakes that OPA lets pass."""
    text = content.decode("utf-8-sig", "replace") if warn and not content.isascii() else ""
    documents = decode_yaml_documents(content, locate=bool(FALSE_SPACE.search(text)))
    with decoding(file):
        first = next(documents, None)
    if warn and first:
        if found := false_space(text, [first]):
            warn(BundleWarning(file, *found))
        if line := _start_of_next(documents):
            complaint = "this YAML document and any after it are not read: only the first counts"
            warn(BundleWarning(file, complaint, line, "give each document a file of its own"))
    return first.value if first else None


def parse_json_or_yaml(file: str, content: bytes, warn: Warn | None = None) -> Value:
    """JSON is tried first: as YAML, some of it is invalid, and its numbers lose their spelling."""
    try:
        return parse_json(file, content)
    except BundleError as not_json:
        try:
            value = parse_yaml(file, content, warn)
        except BundleError as not_yaml:
            raise (not_json if file.endswith(".json") else not_yaml) from None
        # A `//` comment, for one, becomes part of a key, and no rule finds what it reads.
        if warn and file.endswith(".json") and content.strip():
            warn(
                BundleWarning(file, "this is not valid JSON, and is read as YAML, as OPA reads it")
            )
        return value


def read_documents(file: str, content: bytes) -> list[YamlNode]:
    """Splits manifests as kubectl does: YAML documents, loosely read, or JSON values in a row."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", "replace").encode()
    text = _SEPARATOR_WITH_COMMENT.sub("--- #", _MARK.sub("", parse_text(file, content)))
    try:
        documents = list(decode_yaml_documents(text, locate=True))
    except DecodeError as not_yaml:
        try:
            return list(_json_values(text))
        except DecodeError as not_json:
            error = not_json if file.endswith(".json") else not_yaml
            raise BundleError(file, error.message, error.line) from None
    if found := false_space(text, documents):
        raise BundleError(file, *found)
    return documents


def _json_values(text: str) -> Iterator[YamlNode]:
    find_end = json.JSONDecoder(parse_float=str, parse_int=str).raw_decode
    end, line = 0, 1
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", end, start)
        try:
            end = find_end(text, start)[1]
        except (ValueError, RecursionError):
            end = len(text)  # for `decode_json` to say what is wrong
        try:
            yield YamlNode(decode_json(text[start:end]), line)
        except DecodeError as error:
            raise DecodeError(error.message, line + (error.line or 1) - 1) from None
        line += text.count("\n", start, end)


def false_space(text: str, documents: Sequence[YamlNode]) -> tuple[str, int, str] | None:
    """The complaint, line and hint for a look-alike of a space that has changed the structure.

    To YAML it is a letter, so the line that it should indent or divide becomes a key or a string.
    """
    pending = [(node, 0) for node in reversed(documents)] if FALSE_SPACE.search(text) else []
    while pending:
        node, key_line = pending.pop()
        if node.is_plain and node.text:
            found = _AS_INDENTATION.match(node.text)
            if not found and node.line != key_line:
                found = _AFTER_A_KEY.match(node.text)
            if found:
                complaint = f"{character_name(found[1])} stands where YAML needs a space"
                return complaint, node.line, "type a space in its place, or quote the text"
        pending += [(item, 0) for item in reversed(node.items)]
        for key, item in reversed(node.entries):
            pending += [(item, key.line), (key, 0)]
    return None


def _start_of_next(documents: Iterator[YamlNode]) -> int | None:
    try:
        return next((document.line for document in documents), None)
    except DecodeError as error:
        return error.line or 1


@contextmanager
def decoding(file: str) -> Iterator[None]:
    """Reports text that cannot be decoded as a fault of this file."""
    try:
        yield
    except DecodeError as error:
        raise BundleError(file, error.message, error.line) from None
