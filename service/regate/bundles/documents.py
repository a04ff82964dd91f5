"""Turns one file's bytes into a module or a value, naming the file in any error."""

from collections.abc import Callable

from regate.bundles.errors import BundleError
from regate.rego import syntax
from regate.rego.syntax.nodes import Module, RegoVersion
from regate.rego.values import Value
from regate.rego.values.json_codec import DecodeError, decode_json
from regate.rego.values.yaml_codec import decode_yaml, decode_yaml_documents


def parse_rego(file: str, content: bytes, version: RegoVersion | None) -> Module:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BundleError(file, "the text is not valid UTF-8", line) from None
    return syntax.parse_module(file, text, version)


def parse_data(file: str, content: bytes) -> Value:
    return (parse_json if file.endswith(".json") else parse_yaml)(file, content)


def parse_json(file: str, content: bytes) -> Value:
    return _parse(decode_json, file, content)


def parse_yaml(file: str, content: bytes) -> Value:
    return _parse(_first_document, file, content)


def _first_document(content: bytes) -> Value:
    if (first := decode_yaml(content)) is not None:
        return first
    return next((document.value for document in decode_yaml_documents(content)), None)


def _parse(decode: Callable[[bytes], Value], file: str, content: bytes) -> Value:
    try:
        return decode(content)
    except DecodeError as error:
        raise BundleError(file, error.message, error.line) from None
