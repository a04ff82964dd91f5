"""Values on their way into the CEL library, and out of it."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import copysign
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp
from google.protobuf.wrappers_pb2 import StringValue

from regate.admission.cel.errors import CelLimitError
from regate.admission.cel.messages import MESSAGES
from regate.compat.numbers import INT64
from regate.compat.strings import valid_text


@dataclass(frozen=True)
class Opaque:
    """A value of one of Kubernetes' own types. Two are equal if their texts are."""

    text: str
    # It travels as the sign of a zero, which the library's equality does not see either.
    flag: bool = field(default=False, compare=False)


def to_cel(value: Any) -> Any:
    """JSON as the API server reads it."""
    if type(value) is str:
        text = valid_text(value)
        # The library cuts a plain string short at a NUL, after which anything could hide.
        return StringValue(value=text) if "\0" in text else text
    if type(value) is dict:
        return {_key(key): to_cel(item) for key, item in value.items()}
    if type(value) is list:
        return [to_cel(item) for item in value]
    if isinstance(value, float):
        return float(value)
    if type(value) is int and value not in INT64:
        return float(str(value))  # by way of text, the largest become infinite and raise nothing
    if isinstance(value, Opaque):
        return MESSAGES[type(value).__name__](text=value.text, zero=-0.0 if value.flag else 0.0)
    if isinstance(value, datetime):
        (moment := Timestamp()).FromDatetime(value)
        return moment
    if isinstance(value, timedelta):
        (duration := Duration()).FromTimedelta(value)
        return duration
    return value


def from_cel(value: Any) -> Any:
    if type(value) is list:
        return [from_cel(item) for item in value]
    if not isinstance(value, Message):
        return value
    message: Any = value
    kind = next(each for each in Opaque.__subclasses__() if each.__name__ == type(value).__name__)
    return kind(message.text, copysign(1, message.zero) < 0)


def _key(key: Any) -> Any:
    if type(key) is not str:
        return key
    if "\0" in key:
        raise CelLimitError("CEL cannot be given a key that holds a NUL character")
    return valid_text(key)
