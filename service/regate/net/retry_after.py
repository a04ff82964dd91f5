"""`Retry-After`, by which a busy server says when to ask again."""

from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from time import time

_LONGEST_SECONDS = 3600.0  # a mistaken header must not keep a revocation away for days


def retry_after(status: int, header: str | None) -> float | None:
    """The seconds to wait, if the answer is one that asks for a wait."""
    is_busy = status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
    if not (is_busy and header):
        return None
    with suppress(ValueError):
        is_count = header.strip().isdecimal()
        seconds = float(header) if is_count else parsedate_to_datetime(header).timestamp() - time()
        return min(max(seconds, 0), _LONGEST_SECONDS)
    return None
