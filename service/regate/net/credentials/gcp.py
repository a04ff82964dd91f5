"""Access tokens and identity tokens from Google Cloud's metadata server.

This calls the client below google-auth's public credentials. Those take no endpoint or path, and
ask for an identity token with more claims than OPA does.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from time import time
from typing import Any, NamedTuple

from regate.net.credentials.failures import silence
from regate.net.credentials.issuers import exchange, granted
from regate.net.credentials.tokens import TokenCredentials

ENDPOINT = "http://metadata.google.internal"
ACCESS_TOKEN_PATH = "/computeMetadata/v1/instance/service-accounts/default/token"
IDENTITY_TOKEN_PATH = "/computeMetadata/v1/instance/service-accounts/default/identity"


class _Response(NamedTuple):
    """As google-auth expects it of a transport."""

    status: int
    headers: Mapping[str, str]
    data: bytes


@dataclass(frozen=True, kw_only=True)
class GcpMetadata(TokenCredentials):
    """An identity token if it has an audience, and otherwise an access token."""

    issuer = "GCP's metadata server"

    url: str = field(repr=False)
    audience: str | None = None
    scopes: tuple[str, ...] = ()

    def fetch(self, deadline: float) -> tuple[str, float]:
        if self.audience is None:
            grant = self._get({"scopes": ",".join(self.scopes)}, "application/json", deadline)
            return grant["access_token"], float(grant.get("expires_in", 0))
        token = self._get({"audience": self.audience}, "text/plain", deadline)
        return token, _lifetime(token)

    def _get(self, query: dict[str, str], media_type: str, deadline: float) -> Any:
        from google.auth.compute_engine import _metadata

        def send(url: str, method: str, headers: Mapping[str, str], **_: object) -> _Response:
            body = granted(exchange(method, url, headers, deadline=deadline))
            # The library parses by the media type, which OPA does not ask a server to get right.
            return _Response(200, {"content-type": media_type}, body)

        silence("google.auth")
        get: Any = _metadata.get
        return get(send, "", root=self.url, params=query)


def _lifetime(identity_token: str) -> float:
    """Zero if the token does not say, so that it is used once."""
    from google.auth import jwt

    decode: Any = jwt.decode
    with suppress(ValueError, KeyError, TypeError):
        return float(decode(identity_token.strip(), verify=False)["exp"]) - time()
    return 0
