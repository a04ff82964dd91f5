"""One request to a server that issues credentials.

The providers' libraries send theirs through here too. So each has a deadline and a size limit,
obeys the same proxy settings, and follows no redirect, which would carry a secret elsewhere.
"""

from collections.abc import Mapping
from contextlib import closing, suppress
from time import monotonic
from typing import TypeVar

import msgspec

from regate.net.errors import HttpError
from regate.net.services import Reply, ServiceError, parse_target, reply_of

Answer = TypeVar("Answer")

_MAX_SECONDS = 10.0
_MAX_BYTES = 1 << 20
# Those of RFC 6749. Any other text in an answer might repeat a secret.
_ERROR_CODES = (
    *("invalid_request", "invalid_client", "invalid_grant", "invalid_scope"),
    *("unauthorized_client", "unsupported_grant_type", "access_denied"),
)


class _Refusal(msgspec.Struct):
    error: str


def exchange(
    method: str,
    url: str,
    headers: Mapping[str, str],
    body: bytes = b"",
    *,
    deadline: float,
    skip_verify: bool = False,
) -> Reply:
    """The answer with its body, whatever its status. Raises `ServiceError`."""
    from regate.net.client import Client
    from regate.net.messages import Request
    from regate.net.tls import TlsSettings

    request = Request(
        method=method,
        url=parse_target(url),
        headers={name.title(): text for name, text in headers.items()},
        body=body,
        tls=TlsSettings(skip_verify=skip_verify),
    )
    seconds = min(deadline - monotonic(), _MAX_SECONDS)
    try:
        with closing(Client()) as client, client.send(request, seconds) as response:
            content = response.read(_MAX_BYTES)
    except HttpError as error:
        raise ServiceError(str(error)) from None
    return reply_of(response, content)


def granted(reply: Reply) -> bytes:
    """The body of a successful answer. Any other raises `ServiceError`."""
    if reply.status == 200:
        return reply.body
    refusal = reply.refusal()
    with suppress(ServiceError):
        if (code := decoded(reply.body, _Refusal).error) in _ERROR_CODES:
            refusal = ServiceError(f"{refusal} ({code})", refusal.retry_after)
    raise refusal


def decoded(body: bytes, kind: type[Answer]) -> Answer:
    try:
        return msgspec.json.decode(body, type=kind, strict=False)  # some issuers quote numbers
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise ServiceError("the answer is not the JSON that was expected") from None
