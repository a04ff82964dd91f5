"""Access keys in the environment or in a file. They are read for each request, as in OPA."""

from dataclasses import dataclass
from os import environ
from typing import ClassVar

from regate.net.credentials.aws.keys import AccessKey
from regate.net.credentials.failures import silence
from regate.net.services import ServiceError


@dataclass(frozen=True, slots=True, kw_only=True)
class Environment:
    """botocore's `EnvProvider` differs from OPA: it puts AWS_SECURITY_TOKEN first."""

    name: ClassVar[str] = "environment_credentials"

    key_id: str
    region: str

    def access_key(self, deadline: float) -> AccessKey:
        secret = environ.get("AWS_SECRET_ACCESS_KEY")
        if not (self.key_id and secret):
            raise ServiceError("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must both be set")
        token = environ.get("AWS_SESSION_TOKEN") or environ.get("AWS_SECURITY_TOKEN")
        return AccessKey(self.key_id, secret, token, self.region)


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    name: ClassVar[str] = "profile_credentials"

    path: str
    profile: str
    region: str

    def access_key(self, deadline: float) -> AccessKey:
        from botocore.credentials import SharedCredentialProvider

        silence("botocore")
        if (found := SharedCredentialProvider(self.path, self.profile).load()) is None:
            raise ServiceError(f"{self.path} has no access key for the profile {self.profile!r}")
        return AccessKey(found.access_key, found.secret_key, found.token, self.region)
