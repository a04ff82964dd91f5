"""Routes calls to their handlers, one method at a time, so a service can span several modules.

A handler is `async (request, call)`. It gets its request as bytes and reads it with `parse`,
because gRPC would blame the server for a request that does not parse. It answers with messages,
or raises `CallError` or `ShuttingDownError`, which become the call's status.
"""

from collections.abc import Awaitable, Callable, Mapping
from operator import methodcaller
from typing import Any, TypeAlias, TypeVar

import grpc
from google.protobuf import descriptor_pool
from google.protobuf.message import DecodeError, Message

from regate.fronts.grpc.errors import Call, CallError, invalid_request
from regate.fronts.grpc.values import VALUE_DEPTH
from regate.fronts.lifecycle import ShuttingDownError

Request = TypeVar("Request", bound=Message)
Handler: TypeAlias = Callable[[Any, Call], Awaitable[Any]]
# By `package.Service/Method`. The service's stubs must have been imported.
Methods: TypeAlias = Mapping[str, Handler]

_HANDLER_BY_STREAMING: dict[tuple[bool, bool], Callable[..., Any]] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}
_serialize = methodcaller("SerializeToString")


def parse(kind: type[Request], wire: bytes) -> Request:
    try:
        return kind.FromString(wire)
    except DecodeError:
        raise invalid_request(
            f"the request is not a valid {kind.DESCRIPTOR.name}. If it holds a Value nested"
            f" more than {VALUE_DEPTH} levels deep, use input_json"
        ) from None


class Router(grpc.GenericRpcHandler):
    def __init__(self, methods: Methods) -> None:
        self._handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {}
        for name, handler in methods.items():
            method = descriptor_pool.Default().FindMethodByName(name.replace("/", "."))
            wrap = _HANDLER_BY_STREAMING[method.client_streaming, method.server_streaming]
            self._handlers[f"/{name}"] = wrap(_with_statuses(handler), None, _serialize)

    def service(
        self, handler_call_details: grpc.HandlerCallDetails
    ) -> "grpc.RpcMethodHandler[Any, Any] | None":
        return self._handlers.get(handler_call_details.method)


def _with_statuses(handler: Handler) -> Handler:
    async def handle(request: Any, call: Call) -> Any:
        try:
            return await handler(request, call)
        except CallError as error:
            failure = error.status, error.message, error.trailers()
        except ShuttingDownError:
            failure = grpc.StatusCode.UNAVAILABLE, "the server is shutting down", ()
        # gRPC keeps its exception, and so this frame, in a cycle. A request can be 16 MiB.
        del request
        return await call.abort(*failure)

    return handle
