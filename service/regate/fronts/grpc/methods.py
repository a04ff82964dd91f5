"""Calls are routed one method at a time, so a service can span several modules.

A handler takes a request, as bytes, and its `Call`. It answers with a message, or a coroutine that
gives one, or raises `CallError` or `ShuttingDownError`, which become the call's status. Where
requests come as a stream, it is called for each.
"""

from collections.abc import Mapping
from typing import TypeAlias, TypeVar

from google.protobuf import descriptor_pool
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError, Message

from regate.fronts.grpc.calls import Handler as Handler
from regate.fronts.grpc.errors import invalid_request
from regate.fronts.grpc.values import VALUE_DEPTH

Request = TypeVar("Request", bound=Message)
# By `package.Service/Method`. The service's stubs must have been imported.
Methods: TypeAlias = Mapping[str, Handler]


def parse(kind: type[Request], wire: bytes) -> Request:
    try:
        return kind.FromString(wire)
    except DecodeError:
        raise invalid_request(
            f"the request is not a valid {kind.DESCRIPTOR.name}. If it holds a Value nested"
            f" more than {VALUE_DEPTH} levels deep, use input_json"
        ) from None


def descriptor_of(name: str) -> MethodDescriptor | None:
    """None for a method that is routed only to be refused, which reflection does not list."""
    try:
        return descriptor_pool.Default().FindMethodByName(name.replace("/", "."))
    except KeyError:
        return None


def takes_a_stream(name: str) -> bool:
    method = descriptor_of(name)
    return bool(method and method.client_streaming)
