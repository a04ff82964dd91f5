"""The login to Amazon's container registry, ECR, which takes no signed requests."""

from dataclasses import dataclass
from time import time

from regate.net.credentials.aws.keys import Source, first_key
from regate.net.credentials.tokens import TokenCredentials


@dataclass(frozen=True, kw_only=True)
class EcrLogin(TokenCredentials):
    issuer = "ECR"
    scheme = "Basic"

    sources: tuple[Source, ...]

    def fetch(self, deadline: float) -> tuple[str, float]:
        from regate.net.credentials.aws.clients import client

        key = first_key(self.sources, deadline)
        with client("ecr", key.region, key, deadline) as ecr:
            login = ecr.get_authorization_token()["authorizationData"][0]
        return login["authorizationToken"], login["expiresAt"].timestamp() - time()
