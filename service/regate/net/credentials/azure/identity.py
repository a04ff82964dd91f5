"""The token of a managed identity, from the instance metadata service or from App Service."""

from dataclasses import dataclass, field
from os import environ

from regate.net.credentials.tokens import TokenCredentials
from regate.net.services import ServiceError

ENDPOINT = "http://169.254.169.254/metadata/identity/oauth2/token"
STORAGE = "https://storage.azure.com/"


@dataclass(frozen=True, kw_only=True)
class ManagedIdentity(TokenCredentials):
    issuer = "Azure's managed identity endpoint"

    endpoint: str = field(repr=False)
    api_version: str
    resource: str
    selectors: tuple[tuple[str, str], ...] = ()  # such as `client_id`, of a user-assigned identity
    is_app_service: bool = False

    def fetch(self, deadline: float) -> tuple[str, float]:
        from regate.net.credentials.azure.client import request_token

        query = {"api-version": self.api_version, "resource": self.resource, **dict(self.selectors)}
        return request_token(self.endpoint, query, self._headers(), deadline)

    def _headers(self) -> dict[str, str]:
        if not self.is_app_service:
            return {"Metadata": "true"}
        if not (secret := environ.get("IDENTITY_HEADER")):
            raise ServiceError("IDENTITY_HEADER is not set")
        return {"X-Identity-Header": secret}
