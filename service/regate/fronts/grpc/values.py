"""JSON values to and from `google.protobuf.Value`, whose only numbers are doubles."""

from typing import Any

from google.protobuf.struct_pb2 import NULL_VALUE, Value

from regate.rego.values.numbers import EXACT_FLOAT_BOUND

# Protobuf parsers stop at 100 nested messages, and each JSON object costs three.
VALUE_DEPTH = 32


class UnfitValueError(ValueError):
    """The message completes a sentence that starts with the value's name."""


def from_value(message: Value, max_depth: int) -> Any:
    depth = min(max_depth, VALUE_DEPTH)
    try:
        return _read(message, depth)
    except RecursionError:
        advice = "; use input_json" if depth < max_depth else ""
        raise UnfitValueError(f"is nested more than {depth} levels deep{advice}") from None


def fill_value(message: Value, plain: Any) -> None:
    try:
        _write(message, plain, VALUE_DEPTH)
    except RecursionError:
        complaint = f"is nested more than {VALUE_DEPTH} levels deep; use input_json"
        raise UnfitValueError(complaint) from None
    except UnicodeError:
        raise UnfitValueError("holds a string that is not UTF-8; use input_json") from None


def _read(message: Value, room: int) -> Any:
    kind = message.WhichOneof("kind")
    if kind == "string_value":
        return message.string_value
    if kind == "struct_value":
        if not room:
            raise RecursionError
        fields = message.struct_value.fields
        # Protobuf's order differs from process to process, which no decision may depend on.
        return {key: _read(fields[key], room - 1) for key in sorted(fields)}
    if kind == "list_value":
        if not room:
            raise RecursionError
        return [_read(item, room - 1) for item in message.list_value.values]
    if kind == "number_value":
        number = _checked(message.number_value)
        return int(number) if number.is_integer() else number
    if kind == "bool_value":
        return message.bool_value
    if kind is None:
        raise UnfitValueError("holds a Value with no kind set")
    return None


def _write(message: Value, plain: Any, room: int) -> None:
    kind = type(plain)
    if kind is bool:
        message.bool_value = plain
    elif kind is str:
        message.string_value = plain
    elif plain is None:
        message.null_value = NULL_VALUE
    elif kind is not dict and kind is not list:
        message.number_value = _checked(plain)
    elif not room:
        raise RecursionError
    elif kind is dict:
        message.struct_value.SetInParent()
        fields = message.struct_value.fields
        for key, item in plain.items():
            _write(fields[key], item, room - 1)
    else:
        message.list_value.SetInParent()
        add = message.list_value.values.add
        for item in plain:
            _write(add(), item, room - 1)


def _checked(number: float) -> float:
    # Past the bound two integers share a double, so the sender may have meant another one.
    if -EXACT_FLOAT_BOUND < number < EXACT_FLOAT_BOUND:
        return float(number)
    if type(number) is float and number - number != 0:
        raise UnfitValueError(f"holds {number}, which is not a JSON number")
    raise UnfitValueError(
        "holds a number of 2^53 or more in size, which a Value cannot carry exactly; use input_json"
    )
