"""The JWT with which a client proves who it is to an OAuth2 server (RFC 7523)."""

import hashlib
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import time
from typing import Protocol, runtime_checkable
from uuid import uuid4

from regate.compat.base64 import to_base64url
from regate.compat.crypto import jws
from regate.rego.values.json_codec import encode_json

_LIFETIME_SECONDS = 600


class LocalKey(Protocol):
    @property
    def algorithm(self) -> str: ...

    def for_signing(self) -> jws.SigningKey: ...


@runtime_checkable
class RemoteKey(Protocol):
    """A key that never leaves the service that keeps it."""

    @property
    def algorithm(self) -> str: ...

    def sign_digest(self, digest: bytes, deadline: float) -> bytes:
        """The signature in the form that JWS uses."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SignedAssertion:
    key: LocalKey | RemoteKey
    claims: bytes = field(default=b"{}", repr=False)  # a JSON object
    has_jti: bool = False
    thumbprint: bytes = b""

    def sign(self, scopes: Sequence[str], deadline: float) -> str:
        algorithm = self.key.algorithm
        header, claims = encode_json(self._header()), encode_json(self._claims(scopes))
        if not isinstance(self.key, RemoteKey):
            return jws.sign(header, claims, self.key.for_signing(), algorithm)
        message = f"{to_base64url(header)}.{to_base64url(claims)}"
        digest = hashlib.new(f"sha{algorithm[2:5]}", message.encode()).digest()
        return f"{message}.{to_base64url(self.key.sign_digest(digest, deadline))}"

    def _header(self) -> dict[str, str]:
        header = {"alg": self.key.algorithm, "typ": "JWT"}
        if self.thumbprint:
            header["x5t"] = urlsafe_b64encode(self.thumbprint).decode()  # padded, as OPA sends it
        return header

    def _claims(self, scopes: Sequence[str]) -> dict[str, object]:
        now = int(time())
        claims: dict[str, object] = {"iat": now, "exp": now + _LIFETIME_SECONDS}
        claims |= jws.json_object(self.claims)
        if scopes:
            claims["scope"] = " ".join(scopes)
        if self.has_jti:
            claims["jti"] = str(uuid4())
        return claims
