"""Keeps secrets out of errors and logs.

The providers' libraries quote requests and answers in both, so none of their text is passed on.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from regate.net.services import ServiceError


@contextmanager
def step(doing: str) -> Iterator[None]:
    """Any failure inside becomes a `ServiceError` that says what was being done."""
    try:
        yield
    except ServiceError as error:
        raise ServiceError(f"{doing}: {error}", error.retry_after) from None
    except Exception as error:  # a library raises all sorts at an answer that it does not expect
        raise ServiceError(f"{doing}: failed with {type(error).__name__}") from None


def silence(library: str) -> None:
    """Whatever the level of the log, since botocore's debug lines hold whole credentials."""
    logging.getLogger(library).setLevel(logging.CRITICAL + 1)
