"""The type of the input that `inputs` makes, for `regate check --gateway`."""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.struct_pb2 import Struct

from regate.fronts.gateway.attributes import is_repeated
from regate.rego.typecheck.types import ANY, NUMBER, SCALARS, ArrayOf, ObjectOf, Record, Type
from regate.v1.envoy.auth_pb2 import AttributeContext

_STRING, _BOOLEAN = SCALARS["string"], SCALARS["boolean"]
_NOT_NUMBERS = {FieldDescriptor.CPPTYPE_STRING: _STRING, FieldDescriptor.CPPTYPE_BOOL: _BOOLEAN}


def input_type() -> Type:
    return _record(
        attributes=_message(AttributeContext.DESCRIPTOR),
        parsed_body=ANY,
        parsed_path=ArrayOf(_STRING),
        parsed_query=ObjectOf(_STRING, ArrayOf(_STRING)),
        source_principal=_STRING,
        truncated_body=_BOOLEAN,
        version=_record(encoding=_STRING, ext_authz=_STRING),
    )


def _record(**fields: Type) -> Type:
    return Record(fields, is_partial=True)


def _message(message: Any) -> Type:
    if message is Struct.DESCRIPTOR:
        return ObjectOf(_STRING, ANY)
    return _record(**{field.json_name: _field(field) for field in message.fields})


def _field(field: Any) -> Type:
    message = field.message_type
    if message and message.GetOptions().map_entry:
        return ObjectOf(_STRING, _field(message.fields_by_name["value"]))
    item = _message(message) if message else _NOT_NUMBERS.get(field.cpp_type, NUMBER)
    return ArrayOf(item) if is_repeated(field) else item
