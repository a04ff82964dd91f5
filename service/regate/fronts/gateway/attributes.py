"""Envoy's `AttributeContext` as `input.attributes`.

As in opa-envoy-plugin, keys are the fields' JSON names and unset fields are left out. Numbers,
enums and timestamps keep their protobuf form. Each field's conversion is chosen once, on import.
"""

import math
from base64 import b64encode
from collections.abc import Callable
from typing import Any, TypeAlias

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Struct, Value

from regate.rego.values import parse_number
from regate.v1.envoy.auth_pb2 import AttributeContext

Convert: TypeAlias = Callable[[Any], Any]

# A field's key, and its conversion if it needs one.
_FIELDS: dict[Any, tuple[str, Convert | None]] = {}


def to_document(message: Message) -> dict[str, Any]:
    document = {}
    for field, value in message.ListFields():
        key, convert = _FIELDS[field]
        document[key] = convert(value) if convert else value
    return document


def _learn(message: Descriptor) -> None:
    for field in message.fields:
        _FIELDS[field] = field.json_name, _conversion(field)


def is_repeated(field: FieldDescriptor) -> bool:
    """Protobuf 5 lacks `field.is_repeated`, and 7 lacks `field.label`."""
    return bool(field.default_value == [])


def _conversion(field: Any) -> Convert | None:
    if field.message_type and field.message_type.GetOptions().map_entry:
        # Sorted, because protobuf's order differs from process to process.
        if each := _item_conversion(field.message_type.fields_by_name["value"]):
            return lambda items: {key: each(items[key]) for key in sorted(items)}
        return lambda items: {key: items[key] for key in sorted(items)}
    convert = _item_conversion(field)
    if is_repeated(field):
        return (lambda items: list(map(convert, items))) if convert else list
    return convert


def _item_conversion(field: Any) -> Convert | None:
    if field.message_type is Struct.DESCRIPTOR:
        return _object
    if field.message_type:
        _learn(field.message_type)
        return to_document
    return _base64 if field.type == FieldDescriptor.TYPE_BYTES else None


def _base64(raw: bytes) -> str:
    return b64encode(raw).decode()


def _object(struct: Struct) -> dict[str, Any]:
    fields = struct.fields
    return {key: _value(fields[key]) for key in sorted(fields)}


def _value(value: Value) -> Any:
    match value.WhichOneof("kind"):
        case "string_value":
            return value.string_value
        case "struct_value":
            return _object(value.struct_value)
        case "list_value":
            return list(map(_value, value.list_value.values))
        case "bool_value":
            return value.bool_value
        case "number_value":
            return _number(value.number_value)
    return None


def _number(number: float) -> Any:
    if math.isnan(number):
        return "NaN"
    if math.isinf(number):
        return "Infinity" if number > 0 else "-Infinity"
    return int(number) if number.is_integer() else parse_number(repr(number))


_learn(AttributeContext.DESCRIPTOR)
