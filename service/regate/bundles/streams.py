"""Splits a file of manifests into documents as kubectl does, which takes more than YAML allows."""

import codecs
import json
import re
from collections.abc import Iterator

from regate.bundles.documents import false_space, parse_text
from regate.bundles.errors import BundleError
from regate.rego.values.json_codec import DecodeError, decode_json
from regate.rego.values.yaml_codec import YamlNode, decode_yaml_documents

# Files that were saved with a byte-order mark keep it when they are joined.
_MARK = re.compile("^\ufeff", re.MULTILINE)
_SEPARATOR_WITH_COMMENT = re.compile(r"^---#", re.MULTILINE)
_SPACE = re.compile(r"[ \t\r\n]*")


def read_documents(file: str, content: bytes) -> list[YamlNode]:
    """YAML documents, or JSON values in a row. Raises `BundleError`."""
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
