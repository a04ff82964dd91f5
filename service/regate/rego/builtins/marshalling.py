"""Values to and from JSON and YAML text."""

import re
from collections.abc import Callable

from regate.compat.limits import before_reading, check_length
from regate.rego.builtins.operands import is_valid_text, raise_unless_malformed
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError, OperandError
from regate.rego.values import Value, rego_text, sorted_items, type_name
from regate.rego.values.json_codec import DecodeError, decode_json, decode_json_verbatim
from regate.rego.values.json_text import json_text
from regate.rego.values.yaml_codec import UnsupportedYamlError, decode_yaml, encode_yaml

_NEGATIVE_ZERO = re.compile(r"-0(?![^\s,\]}])")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|\[\]|\{\}|[\[\]{},:]')
_OPTION_TYPES = {"pretty": "boolean", "indent": "string", "prefix": "string"}


@builtin("json.marshal")
def json_marshal(value: Value) -> str:
    text = json_text(value)
    check_length(len(text))
    return text


@builtin("json.marshal_with_options")
def json_marshal_with_options(value: Value, options: dict[str, Value]) -> str:
    for name, setting in sorted_items(options):
        if type(name) is not str or name not in _OPTION_TYPES:
            raise OperandError(2, f"object contained unknown key {rego_text(name)}")
        if type_name(setting) != _OPTION_TYPES[name]:
            raise OperandError(2, f"key {rego_text(name)} failed cast to {_OPTION_TYPES[name]}")
    text = json_marshal(value)
    if not options.get("pretty", bool(options)):
        return text
    return _indented(text, options.get("prefix", ""), options.get("indent", "\t"))


def _indented(compact: str, prefix: str, indent: str) -> str:
    depth = 0
    length = len(compact)

    def space_out(found: re.Match[str]) -> str:
        nonlocal depth, length
        token = found[0]
        if len(token) > 1 or token == ":":
            return ": " if token == ":" else token
        depth += (token in "[{") - (token in "]}")
        length += len(prefix) + len(indent) * depth
        check_length(length)
        line_break = f"\n{prefix}{indent * depth}"
        return line_break + token if token in "]}" else token + line_break

    return prefix + _JSON_TOKEN.sub(space_out, compact)


@builtin("json.unmarshal")
def json_unmarshal(text: str) -> Value:
    return _decode(decode_json_as_go, text)


def decode_json_as_go(text: str) -> Value:
    """JSON text, with no byte-order mark. `-0` keeps its sign."""
    before_reading(text)
    if text.startswith("\ufeff"):
        raise DecodeError("invalid JSON: it starts with a byte-order mark")
    return decode_json_verbatim(text) if _NEGATIVE_ZERO.search(text) else decode_json(text)


@builtin("json.is_valid")
def json_is_valid(text: Value) -> bool:
    return is_valid_text(json_unmarshal, text)


@builtin("yaml.marshal")
def yaml_marshal(value: Value) -> str:
    text = encode_yaml(value)
    check_length(len(text))
    return text


@builtin("yaml.unmarshal")
def yaml_unmarshal(text: str) -> Value:
    try:
        return _decode(decode_yaml_as_go, text)
    except BuiltinError as error:
        raise BuiltinError(f"yaml: {error}") from None


def decode_yaml_as_go(text: str) -> Value:
    if text.find("\ufeff", 1) > 0:  # what OPA makes of it depends on where its buffer ends
        raise UnsupportedYamlError("a byte-order mark is not at the start")
    return decode_yaml(text)


@builtin("yaml.is_valid")
def yaml_is_valid(text: Value) -> bool:
    return is_valid_text(yaml_unmarshal, text)


def _decode(decode: Callable[[str], Value], text: str) -> Value:
    try:
        return decode(text)
    except DecodeError as error:
        raise_unless_malformed(error, "a document to unmarshal")
        place = f"line {error.line}: " if error.line else ""
        raise BuiltinError(place + error.message.removeprefix("invalid YAML: ")) from None
