"""How a failure is told to a gRPC client: as a call's status, or as an item's `error`."""

from typing import Self

from grpc import StatusCode

from regate.filters.errors import FRAGMENT_ERROR, INVALID_MASK_RULE, INVALID_UNKNOWN
from regate.fronts.errors import INVALID_PARAMETER, LIMIT_EXCEEDED
from regate.rego import errors
from regate.rego.errors import RegoError
from regate.v1.policy_pb2 import Error

_STATUS_OF_CODE = {
    errors.PARSE_ERROR: StatusCode.INVALID_ARGUMENT,  # of the path: the policy has been parsed
    errors.TYPE_ERROR: StatusCode.INVALID_ARGUMENT,
    errors.UNSAFE_VAR_ERROR: StatusCode.INVALID_ARGUMENT,
    errors.EVAL_INPUT_ERROR: StatusCode.INVALID_ARGUMENT,
    INVALID_UNKNOWN: StatusCode.INVALID_ARGUMENT,
    INVALID_MASK_RULE: StatusCode.INVALID_ARGUMENT,
    FRAGMENT_ERROR: StatusCode.FAILED_PRECONDITION,
    errors.EVAL_CANCEL_ERROR: StatusCode.DEADLINE_EXCEEDED,
    errors.EVAL_LIMIT_ERROR: StatusCode.RESOURCE_EXHAUSTED,
}
# A status travels in a header, escaped to three times its bytes, and clients refuse 8 KiB.
_MESSAGE_BYTES = 2000


class CallError(Exception):
    """A request that gets no answer."""

    def __init__(self, status: StatusCode, code: str, message: str, decision_id: str = "") -> None:
        super().__init__(status, code, message)
        self.status = status
        self.code = code
        self.message = wire_text(message, _MESSAGE_BYTES)
        self.decision_id = decision_id

    @classmethod
    def of(cls, error: RegoError, decision_id: str, message: str = "") -> Self:
        status = _STATUS_OF_CODE.get(error.code, StatusCode.INTERNAL)
        return cls(status, error.code, message or error.summary(), decision_id)

    def trailers(self) -> tuple[tuple[str, str], ...]:
        fields = {"regate-error-code": self.code, "regate-decision-id": self.decision_id}
        return tuple((name, text) for name, text in fields.items() if text)

    def as_message(self) -> Error:
        return Error(code=self.code, message=self.message, grpc_status=self.status.value[0])


def invalid_request(message: str) -> CallError:
    return CallError(StatusCode.INVALID_ARGUMENT, INVALID_PARAMETER, message)


def past_limit(message: str) -> CallError:
    return CallError(StatusCode.RESOURCE_EXHAUSTED, LIMIT_EXCEEDED, message)


def wire_text(text: str, max_bytes: int = 1 << 16) -> str:
    """Text as valid UTF-8, which a file name or a policy's string need not be, and not too long."""
    encoded = text.encode(errors="backslashreplace")
    ending = "..." if len(encoded) > max_bytes else ""
    return encoded[:max_bytes].decode(errors="ignore") + ending
