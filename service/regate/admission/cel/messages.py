"""Protocol buffers that pass to and from the CEL library, which ships no classes for them.

Of CEL's syntax tree, only the fields that Regate reads are named. The others pass through.
"""

from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

PACKAGE = "kubernetes"
OPAQUE_TYPES = ("CIDR", "IP", "Quantity", "Semver", "URL")

_SCALARS = ("bool", "double", "int64", "string")
# Each field is `name:number:type`, with `[]` after the type of a list.
_FIELDS = {
    "ParsedExpr": "expr:2:Expr",
    "Expr": "id:2:int64 ident:4:Ident select:5:Select call:6:Call list:7:List struct:8:Struct "
    "loop:9:Loop",
    "Ident": "name:1:string",
    "Select": "operand:1:Expr field:2:string test_only:3:bool",
    "Call": "target:1:Expr function:2:string args:3:Expr[]",
    "List": "elements:1:Expr[]",
    "Struct": "entries:2:Entry[]",
    "Entry": "key:3:Expr value:4:Expr",
    "Loop": "variable:1:string range:2:Expr accumulator:3:string start:4:Expr condition:5:Expr "
    "step:6:Expr result:7:Expr second_variable:8:string",
    **dict.fromkeys(OPAQUE_TYPES, "text:1:string zero:2:double"),
}


def _file() -> FileDescriptorProto:
    file = FileDescriptorProto(name="regate/cel.proto", package=PACKAGE)
    for message, fields in _FIELDS.items():
        described = file.message_type.add(name=message)
        for name, number, written in (each.split(":") for each in fields.split()):
            kind = written.removesuffix("[]")
            field = described.field.add(name=name, number=int(number))
            field.label = field.LABEL_OPTIONAL if kind == written else field.LABEL_REPEATED
            if kind in _SCALARS:
                field.type = FieldDescriptorProto.Type.Value(f"TYPE_{kind.upper()}")
            else:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{PACKAGE}.{kind}"
    return file


POOL = DescriptorPool()
POOL.Add(_file())  # type: ignore[no-untyped-call, unused-ignore]
MESSAGES: dict[str, Any] = {
    name: GetMessageClass(POOL.FindMessageTypeByName(f"{PACKAGE}.{name}")) for name in _FIELDS
}
