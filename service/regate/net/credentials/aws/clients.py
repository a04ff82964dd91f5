"""botocore's clients, on Regate's HTTP client, with no credentials but those that are passed in."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from botocore import UNSIGNED
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from botocore.credentials import CredentialResolver
from botocore.exceptions import ClientError
from botocore.parsers import ResponseParserError
from botocore.session import Session

from regate.net.credentials.aws.keys import AccessKey
from regate.net.credentials.failures import silence
from regate.net.credentials.issuers import exchange, granted
from regate.net.services import Reply, ServiceError

silence("botocore")

_ERROR_CODE = re.compile(r"(?:[A-Z]+[a-z]+){1,8}")  # such as AccessDenied


@contextmanager
def isolated_session(deadline: float, config_file: str = os.devnull) -> Iterator[Session]:
    """Inside it, a refusal by AWS is a `ServiceError`."""
    fixed = {
        "profile": None,
        "config_file": config_file,
        "credentials_file": os.devnull,
        "defaults_mode": "legacy",  # `auto` would ask the instance metadata service for a region
        "sts_regional_endpoints": "regional",
    }
    session = Session({name: (None, None, value, None) for name, value in fixed.items()})
    session.register_component("credential_provider", CredentialResolver([]))
    # Downloads and uploads are retried as a whole, with pauses of their own.
    session.set_default_client_config(Config(retries={"mode": "legacy", "total_max_attempts": 1}))
    replies: list[Reply] = []

    def send(**event: Any) -> Any:
        replies.append(_exchange(event["request"], deadline))
        return _response(event["request"], replies[-1])

    session.register("before-send", send)  # its answer takes the place of botocore's own request
    try:
        yield session
    except ClientError as error:
        refusal, code = replies[-1].refusal(), error.response.get("Error", {}).get("Code") or ""
        shown = f" ({code})" if _ERROR_CODE.fullmatch(code) else ""
        raise ServiceError(f"{refusal}{shown}", refusal.retry_after) from None
    except ResponseParserError:
        granted(replies[-1])  # a proxy's refusal is not in AWS's format, yet its status says much
        raise


@contextmanager
def client(
    service: str, region: str, key: AccessKey | None, deadline: float, url: str | None = None
) -> Iterator[Any]:
    """Without a key, its requests are not signed."""
    with isolated_session(deadline) as session:
        if key is not None:
            session.set_credentials(key.id, key.secret, key.session_token)
        config = None if key else Config(signature_version=UNSIGNED)
        yield session.create_client(service, region, endpoint_url=url, config=config)


class MetadataSession:
    """For botocore's metadata fetchers. A refusal raises at once, so they do not pause to retry."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline

    def send(self, request: Any) -> AWSResponse:
        reply = _exchange(request, self._deadline)
        granted(reply)
        return _response(request, reply)


class _Body(BytesIO):
    def stream(self) -> Iterator[bytes]:
        yield self.read()


def _exchange(request: Any, deadline: float) -> Reply:
    headers = {
        name: value.decode() if isinstance(value, bytes) else value
        for name, value in request.headers.items()
    }
    body = request.body.encode() if isinstance(request.body, str) else request.body or b""
    return exchange(request.method, request.url, headers, body, deadline=deadline)


def _response(request: Any, reply: Reply) -> AWSResponse:
    headers: Any = reply.headers
    return AWSResponse(request.url, reply.status, headers, _Body(reply.body))
