"""The input of a request, which is a protobuf `Value` or JSON text."""

from regate.fronts.grpc.errors import invalid_request
from regate.fronts.grpc.values import UnfitValueError, from_value
from regate.rego.values import UNDEFINED, Value
from regate.rego.values.json_codec import DecodeError, decode_json
from regate.v1.policy_pb2 import DecideRequest, FilterRequest

# A protobuf Value takes longer to read than JSON of its size.
VALUE_FACTOR = 2


def input_size(request: DecideRequest | FilterRequest, wire_size: int) -> int:
    return wire_size if request.HasField("input_json") else wire_size * VALUE_FACTOR


def read_input(request: DecideRequest | FilterRequest, max_depth: int) -> Value:
    as_json = request.HasField("input_json")
    try:
        if not request.HasField("input"):
            return decode_json(request.input_json, max_depth=max_depth) if as_json else UNDEFINED
        if as_json:
            raise invalid_request("set input or input_json, not both")
        return from_value(request.input, max_depth)
    except DecodeError as error:
        raise invalid_request(f"input_json: {error}") from None
    except UnfitValueError as error:
        raise invalid_request(f"input {error}") from None
