"""The body of a gRPC call as `parsed_body`, given the descriptors of its service."""

from collections.abc import Sequence
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message, message_factory

from regate.fronts.errors import StartError
from regate.fronts.gateway.errors import RefusedError
from regate.rego.values import Value
from regate.rego.values.json_codec import decode_json

_FRAME_BYTES = 5


class Descriptors:
    def __init__(self, file: str) -> None:
        self._pool = descriptor_pool.DescriptorPool()
        try:
            for each in descriptor_pb2.FileDescriptorSet.FromString(Path(file).read_bytes()).file:
                self._pool.Add(each)
        except OSError as error:
            raise StartError(f"{file}: {error.strerror}") from None
        except (message.DecodeError, TypeError):
            raise StartError(
                f"{file}: expected what `protoc --include_imports -o` writes"
            ) from None

    def parse(self, body: bytes, path: Sequence[Value]) -> tuple[Value, bool]:
        """The first message and whether it is cut short. As in the plugin, one that is compressed,
        unknown or part of a stream gives null.
        """
        if len(path) != 2 or len(body) < _FRAME_BYTES:
            raise RefusedError("the request is not the gRPC call that its content type says")
        if body[0]:
            return None, False
        if (end := _FRAME_BYTES + int.from_bytes(body[1:_FRAME_BYTES])) > len(body):
            return None, True
        try:
            method = self._pool.FindServiceByName(path[0]).methods_by_name[path[1]]
        except KeyError:
            return None, False
        if method.client_streaming:
            return None, False
        try:
            request = message_factory.GetMessageClass(method.input_type).FromString(
                body[_FRAME_BYTES:end]
            )
            return decode_json(
                json_format.MessageToJson(request, descriptor_pool=self._pool)
            ), False
        except (message.DecodeError, json_format.Error, ValueError, TypeError):
            raise RefusedError(f"the body is not a valid {method.input_type.full_name}") from None
