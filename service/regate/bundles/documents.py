"""Turns one file's bytes into a module or a value, naming the file in any error."""

from collections.abc import Callable

from regate.bundles.errors import BundleError
from regate.rego.syntax import parse_module
from regate.rego.syntax.nodes import Module, RegoVersion
from regate.rego.values import Value
from regate.rego.values.json_codec import DecodeError, decode_json
from regate.rego.values.yaml_codec import decode_yaml, decode_yaml_documents


def parse_rego(file: str, content: bytes, version: RegoVersion | None) -> Module:
    return parse_module(file, parse_text(file, content), version)


def parse_text(file: str, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BundleError(file, "the text is not valid UTF-8", line) from None


def parse_data(file: str, content: bytes) -> Value:
    return (parse_json if file.endswith(".json") else parse_yaml)(file, content)


def parse_json(file: str, content: bytes) -> Value:
    return _parse(decode_json, file, content)


def parse_yaml(file: str, content: bytes) -> Value:
    return _parse(_first_document, file, content)


def parse_json_or_yaml(file: str, content: bytes) -> Value:
    """JSON is tried first: as YAML, some of it is invalid, and its numbers lose their spelling."""
    try:
        return parse_json(file, content)
    except BundleError as not_json:
        try:
            return parse_yaml(file, content)
        except BundleError as not_yaml:
            raise (not_json if file.endswith(".json") else not_yaml) from None


def _first_document(content: bytes) -> Value:
    if (first := decode_yaml(content)) is not None:
        return first
    return next((document.value for document in decode_yaml_documents(content)), None)


def _parse(decode: Callable[[bytes], Value], file: str, content: bytes) -> Value:
    try:
        return decode(content)
    except DecodeError as error:
        raise BundleError(file, error.message, error.line) from None
