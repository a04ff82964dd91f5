"""What the client and `LivePolicy` both give to an application. It imports neither."""

from dataclasses import dataclass
from typing import Any

from regate.rego.values import UNDEFINED


class ClientError(Exception):
    """No decision was made. `code` is the server's, if any, such as `eval_conflict_error`."""

    def __init__(self, message: str, code: str = "", decision_id: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.decision_id = decision_id


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """True only if `allowed`, so that `if client.decide(...)` cannot let a denial through."""

    result: Any  # a JSON value, or UNDEFINED
    decision_id: str
    revision: str
    error: ClientError | None = None  # only for an item of a batch, whose result is then UNDEFINED

    @property
    def defined(self) -> bool:
        return self.result is not UNDEFINED

    @property
    def allowed(self) -> bool:
        """Whether the result is exactly `true`."""
        return self.result is True

    def __bool__(self) -> bool:
        return self.allowed
