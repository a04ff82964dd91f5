"""Signs with a key in Azure Key Vault.

This is one request. azure-keyvault-keys would let the vault's challenge choose the resource of the
token, and knows only the API versions of its own release.
"""

from dataclasses import dataclass

import msgspec

from regate.compat.base64 import from_base64url, to_base64url
from regate.net.credentials.azure.identity import ManagedIdentity
from regate.net.credentials.failures import step
from regate.net.credentials.issuers import decoded, exchange, granted

ALGORITHMS = (
    *(family + bits for family in ("ES", "PS", "RS") for bits in ("256", "384", "512")),
    "ES256K",
)
VAULT_URL = "https://{name}.vault.azure.net"


class _Signature(msgspec.Struct):
    value: str


@dataclass(frozen=True, slots=True, kw_only=True)
class VaultKey:
    url: str  # of the key, or of one version of it
    algorithm: str
    api_version: str
    identity: ManagedIdentity

    def sign_digest(self, digest: bytes, deadline: float) -> bytes:
        token = self.identity.token(deadline)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        body = msgspec.json.encode({"alg": self.algorithm, "value": to_base64url(digest)})
        url = f"{self.url}/sign?api-version={self.api_version}"
        with step("signing with Azure Key Vault"):
            reply = exchange("POST", url, headers, body, deadline=deadline)
            if reply.status == 401:
                self.identity.forget()
            return from_base64url(decoded(granted(reply), _Signature).value.encode())
