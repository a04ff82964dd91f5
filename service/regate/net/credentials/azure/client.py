"""azure-identity's client of managed identity endpoints, on Regate's HTTP client.

The public `ManagedIdentityCredential` takes no endpoint or API version. It also chooses among
several kinds of identity by the environment, so it could sign in as one that was not configured.
"""

from time import time
from typing import Any

from azure.core.pipeline.transport import HttpResponse, HttpTransport
from azure.core.rest import HttpRequest
from azure.identity._internal.managed_identity_client import ManagedIdentityClient

from regate.net.credentials.failures import silence
from regate.net.credentials.issuers import exchange, granted

silence("azure")
silence("msal")


def request_token(
    endpoint: str, query: dict[str, str], headers: dict[str, str], deadline: float
) -> tuple[str, float]:
    """A token, and its lifetime in seconds."""
    resource = query["resource"]
    client = ManagedIdentityClient(
        lambda *_: HttpRequest("GET", endpoint, params=query, headers=headers),
        transport=_Transport(deadline),
        # The library needs this field of the answer, and OPA does not.
        _content_callback=lambda answer: answer.setdefault("resource", resource),
    )
    token = client.request_token(resource)
    return token.token, token.expires_on - time()


class _Response(HttpResponse):
    def __init__(self, request: Any, content: bytes) -> None:
        super().__init__(request, None)
        self.status_code, self.content_type, self._content = 200, "application/json", content

    def body(self) -> bytes:
        return self._content


class _Transport(HttpTransport[HttpRequest, _Response]):
    def __init__(self, deadline: float) -> None:
        self._deadline = deadline

    def send(self, request: HttpRequest, **_: Any) -> _Response:
        reply = exchange(request.method, request.url, request.headers, deadline=self._deadline)
        return _Response(request, granted(reply))

    def open(self) -> None:
        """Each request has a connection of its own."""

    def close(self) -> None:
        """No connection outlives its request."""

    def __exit__(self, *_: object) -> None:
        self.close()
