"""The access key of an EC2 instance's role, or of a container on ECS or EKS.

botocore's `InstanceMetadataFetcher` is not used. It cannot ask for the role that the configuration
names, as OPA does, and it gives no reason when it fails.
"""

from dataclasses import dataclass
from datetime import datetime
from os import environ
from typing import Any, ClassVar

import msgspec

from regate.net.credentials.aws.keys import AccessKey
from regate.net.credentials.aws.temporary import TemporarySource
from regate.net.credentials.issuers import decoded, exchange, granted
from regate.net.services import ServiceError, read_token

INSTANCE_ENDPOINT = "http://169.254.169.254"


class _Grant(msgspec.Struct, rename="pascal"):
    access_key_id: str
    secret_access_key: str
    token: str
    expiration: datetime

    def key_in(self, region: str) -> tuple[AccessKey, datetime]:
        key = AccessKey(self.access_key_id, self.secret_access_key, self.token, region)
        return key, self.expiration


@dataclass(frozen=True, kw_only=True)
class Instance(TemporarySource):
    """It speaks only version 2 of the instance metadata service, which needs a token."""

    name: ClassVar[str] = "metadata_credentials"

    endpoint: str
    role: str

    def fetch(self, deadline: float) -> tuple[AccessKey, datetime]:
        def ask(method: str, path: str, headers: dict[str, str]) -> bytes:
            url = f"{self.endpoint.rstrip('/')}/latest/{path}"
            return granted(exchange(method, url, headers, deadline=deadline))

        token = ask("PUT", "api/token", {"X-Aws-Ec2-Metadata-Token-Ttl-Seconds": "60"}).decode()
        path = f"meta-data/iam/security-credentials/{self.role}"
        answer = ask("GET", path, {"X-Aws-Ec2-Metadata-Token": token})
        return decoded(answer, _Grant).key_in(self.region)


@dataclass(frozen=True, kw_only=True)
class Container(TemporarySource):
    name: ClassVar[str] = "metadata_credentials"

    def fetch(self, deadline: float) -> tuple[AccessKey, datetime]:
        from botocore.utils import ContainerMetadataFetcher

        from regate.net.credentials.aws.clients import MetadataSession

        session: Any = MetadataSession(deadline)
        fetcher = ContainerMetadataFetcher(session, sleep=lambda _: None)
        if path := environ.get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"):
            answer = fetcher.retrieve_uri(path)
        elif url := environ.get("AWS_CONTAINER_CREDENTIALS_FULL_URI"):
            try:
                answer = fetcher.retrieve_full_uri(url, _container_headers())
            except ValueError:
                raise ServiceError(
                    "AWS_CONTAINER_CREDENTIALS_FULL_URI must be HTTPS, or name loopback or the "
                    "agent of ECS or EKS"
                ) from None
        else:
            raise ServiceError("`iam_role` is not given, and the environment names no container")
        return msgspec.convert(answer, _Grant).key_in(self.region)


def _container_headers() -> dict[str, str]:
    path = environ.get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")
    token = read_token(path) if path else environ.get("AWS_CONTAINER_AUTHORIZATION_TOKEN")
    return {"Authorization": token} if token else {}
