"""OAuth2's client credentials grant (RFC 6749) and JWT bearer grant (RFC 7523).

Each is one form, which no provider's library sends to any server with OPA's choice of fields.
"""

from dataclasses import dataclass, field
from urllib.parse import urlencode

import msgspec

from regate.net.credentials.assertions import SignedAssertion
from regate.net.credentials.issuers import decoded, exchange, granted
from regate.net.credentials.tokens import TokenCredentials
from regate.net.services import ServiceError, basic_authorization, read_token

JWT_ASSERTION = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
_JWT_GRANT = "urn:ietf:params:oauth:grant-type:jwt-bearer"


class _Grant(msgspec.Struct):
    access_token: str
    token_type: str = ""
    expires_in: float | None = None


@dataclass(frozen=True, kw_only=True)
class OAuth2(TokenCredentials):
    """It has exactly one of `client_secret`, `assertion`, `assertion_file` and `signed`."""

    issuer = "the OAuth2 server"

    token_url: str = field(repr=False)
    is_jwt_grant: bool = False
    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)
    assertion: str | None = field(default=None, repr=False)
    assertion_file: str | None = None
    assertion_type: str = JWT_ASSERTION
    signed: SignedAssertion | None = None
    scopes: tuple[str, ...] = ()
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    parameters: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    skip_verify: bool = False

    def fetch(self, deadline: float) -> tuple[str, float]:
        headers = {"Content-Type": "application/x-www-form-urlencoded", **dict(self.headers)}
        if self.client_secret is not None:
            headers["Authorization"] = basic_authorization(self.client_id or "", self.client_secret)
        form = {"scope": " ".join(self.scopes)} if self.scopes else {}
        form |= dict(self.parameters) | self._grant(deadline)
        body = urlencode(sorted(form.items())).encode()
        reply = exchange(
            "POST", self.token_url, headers, body, deadline=deadline, skip_verify=self.skip_verify
        )
        grant = decoded(granted(reply), _Grant)
        if grant.token_type.lower() != "bearer":
            raise ServiceError("the token is not a bearer token")
        return grant.access_token, grant.expires_in or 0

    def _grant(self, deadline: float) -> dict[str, str]:
        assertion = self._assertion(deadline)
        if assertion is None:
            return {"grant_type": "client_credentials"}
        if self.is_jwt_grant:
            return {"grant_type": _JWT_GRANT, "assertion": assertion}
        return {
            "grant_type": "client_credentials",
            "client_assertion_type": self.assertion_type,
            "client_assertion": assertion,
        } | ({"client_id": self.client_id} if self.client_id else {})

    def _assertion(self, deadline: float) -> str | None:
        if self.signed:
            return self.signed.sign(self.scopes, deadline)
        return read_token(self.assertion_file) if self.assertion_file else self.assertion
