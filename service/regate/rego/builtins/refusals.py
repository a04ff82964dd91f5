"""Errors for what OPA can do and Regate cannot.

Each ends the decision. Were the call only undefined, a deny rule would silently stop firing.
"""

from regate.rego.errors import EVAL_BUILTIN_ERROR, EVAL_LIMIT_ERROR, RegoError
from regate.rego.values.json_codec import DecodeError, LimitError


def unsupported(message: str, hint: str | None = None) -> RegoError:
    return RegoError(EVAL_BUILTIN_ERROR, message, hint=hint)


def raise_if_limit(error: DecodeError, subject: str) -> None:
    """Returns only if the document is malformed, so that OPA cannot read it either."""
    if isinstance(error, LimitError) or error.message.endswith("number too big"):
        reason = str(error).removeprefix("invalid JSON: ")
        raise RegoError(EVAL_LIMIT_ERROR, f"{subject}: {reason}") from None
