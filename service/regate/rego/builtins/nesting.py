"""What becomes of a built-in whose operand is nested deeper than Python can follow."""

from collections.abc import Iterator
from contextlib import contextmanager

from regate.rego.errors import EVAL_LIMIT_ERROR, RegoError


@contextmanager
def bounded_nesting(subject: str) -> Iterator[None]:
    """Fail the decision. Were the call only undefined, depth could switch a deny rule off."""
    try:
        yield
    except RecursionError:
        raise RegoError(EVAL_LIMIT_ERROR, f"{subject} is nested too deeply") from None
