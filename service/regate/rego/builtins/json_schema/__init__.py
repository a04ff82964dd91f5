"""`json.match_schema` and `json.verify_schema`."""

from typing import Any

from regate.compat.caches import MIB, cached
from regate.compat.limits import before_reading
from regate.rego.builtins.json_schema.loading import load
from regate.rego.builtins.json_schema.matching import match
from regate.rego.builtins.operands import bounded_nesting, raise_unless_malformed
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.values import Array, Value, to_plain
from regate.rego.values.json_codec import DecodeError, decode_json, encode_json

_SUBJECT = "a JSON schema or its document"


@builtin("json.verify_schema")
def verify_schema(schema: Value) -> Array:
    try:
        with bounded_nesting(_SUBJECT):
            _load(schema)
    except BuiltinError as error:
        return [False, f"jsonschema: {error}"]
    return [True, None]


@builtin("json.match_schema")
def match_schema(document: Value, schema: Value) -> Array:
    with bounded_nesting(_SUBJECT):
        errors = match(_as_json(document), _load(schema))
    return [not errors, errors]


def _as_json(operand: Value) -> Any:
    if type(operand) in (dict, list):
        return to_plain(operand)
    if type(operand) is not str:
        raise BuiltinError("wrong type, expected string or object")
    before_reading(operand)
    try:
        return decode_json(operand)
    except DecodeError as error:
        raise_unless_malformed(error, _SUBJECT)
        raise BuiltinError("invalid JSON string") from None


def _load(schema: Value) -> dict[str, Any]:
    return _load_text(schema if type(schema) is str else encode_json(_as_json(schema)).decode())


@cached(growth=32, max_bytes=64 * MIB)
def _load_text(text: str) -> dict[str, Any]:
    return load(_as_json(text))
