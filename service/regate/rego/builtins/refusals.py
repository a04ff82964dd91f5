"""Errors for what OPA can do and Regate cannot.

Each ends the decision. Were the call only undefined, a deny rule would silently stop firing.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from regate.rego.errors import EVAL_LIMIT_ERROR, RegoError, unsupported
from regate.rego.values.json_codec import DecodeError, LimitError
from regate.rego.values.yaml_codec import UnsupportedYamlError


def raise_unless_malformed(error: DecodeError, subject: str) -> None:
    """Returns only if the document is malformed, so that OPA cannot read it either."""
    if isinstance(error, UnsupportedYamlError):
        raise unsupported(f"YAML that OPA may read otherwise: {error}") from None
    if isinstance(error, LimitError):
        reason = str(error).removeprefix("invalid JSON: ")
        raise RegoError(EVAL_LIMIT_ERROR, f"{subject}: {reason}") from None


@contextmanager
def bounded_nesting(subject: str) -> Iterator[None]:
    """For work on an operand that may be nested deeper than Python can follow."""
    try:
        yield
    except RecursionError:
        raise RegoError(EVAL_LIMIT_ERROR, f"{subject} is nested too deeply") from None
